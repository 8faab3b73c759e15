"""The methods text tells what the run did, and only that."""

from agents import ExemplarAgent, NearestNeighborAgent, SlidingWindow, Wording
from domains import Description, Transform, WCSColors
from simulation import Chains, Results, Scoring, Sweep, run
from simulation.reporting import methods_of
from simulation.reporting.text.design import TIMES, generation_sentences
from simulation.reporting.text.design_departures import design_departures
from simulation.study.design import Design


def cited(methods):
    return {source.partition(",")[0] for source in methods.sources} - {"iicll"}


def test_the_papers_design_has_only_the_departures_that_cannot_be_helped(make_run, public_data):
    methods = methods_of(make_run(domain=WCSColors(), chains=Chains()))
    unavoidable = [
        "Munsell",
        "random, balanced",
        "nonsense words",
        "Ties",
        "human colour chains",
        "weights stimuli",
        "substitute",
    ]
    assert len(methods.departures) == len(unavoidable)
    assert all(words in sentence for words, sentence in zip(unavoidable, methods.departures, strict=True))
    for words in (
        "k = 2, 3, 4, 5, 6, 14",
        "4 chains of 13 generations",
        f"6 {TIMES} k stimuli, drawn from the whole domain",
        "sigma = 8",
        "substitute",
    ):
        assert words in methods.paragraph
    assert cited(methods) == {"Imel", "Zaslavsky", "Xu", "Kay", "Cook", "Marjieh"}


def test_rescoring_changes_the_text(color_chains):
    changes = Scoring(need="uniform", sigma=5, fit="zaslavsky2018", references=[])
    methods = methods_of(Results(color_chains.folder, changes))
    departures = "\n".join(methods.departures)
    for words in (
        "need is uniform",
        "sigma = 5",
        "minimising before",
        "no comparison with the WCS",
        "are 4, 6;",
    ):
        assert words in departures
    assert "marjieh" not in (departures + methods.paragraph).lower()
    assert cited(methods) == {"Imel", "Zaslavsky", "Xu", "Kay"}


def test_each_change_is_listed_under_the_agents_that_have_it(make_run, reader):
    odd = reader(
        memory=SlidingWindow(4, 3),
        wording=Wording(hint="rgb=", instruction="Learn.", naming="Unused {stimulus}"),
        transform=Transform(rotate=30),
    )
    agents = {
        "odd": odd,
        "plain": reader(),
        "near": NearestNeighborAgent(space="coordinates"),
        "gcm": ExemplarAgent(c=2),
    }
    design = Chains(
        vocabulary_sizes=[2],
        replicates=1,
        generations=1,
        examples_per_word=2,
        comprehension_check=False,
        stop_on_collapse=False,
        labels=["Ki", "Bo"],
    )
    methods = methods_of(make_run(agents, chains=design))
    departures = "\n".join(methods.departures)
    for words in (
        *("odd: Memory holds 4", "odd: Turns leave memory 3", "odd: The prompt's hint is 'rgb='"),
        *("odd: The prompt's instruction", "rotate = 30", "odd, plain: The learner", "odd, plain: It reads"),
        *(
            "near: Distances",
            "gcm: The learner",
            "size: 1;",
            "Generations: 1;",
            "word: 2;",
            "check is left out",
        ),
        *("Chains go on", "Ki, Bo", "not one of the paper's two"),
    ):
        assert words in departures
    assert "Unused" not in departures
    assert "\nplain:" not in departures
    assert "(space = features, c = 2)" in methods.paragraph
    assert "as a check" not in methods.paragraph
    assert cited(methods) == {"Imel", "Zaslavsky", "Xu", "Nosofsky"}


def test_a_naming_study_is_not_told_as_chains(naming):
    methods = methods_of(naming)
    assert "no examples and no history" in methods.paragraph
    assert "revision = step200" in methods.paragraph
    assert any("The prompt's naming is" in sentence for sentence in methods.departures)
    assert not any("Memory" in sentence or "Generations" in sentence for sentence in methods.departures)
    assert "Xu" not in cited(methods)


def test_an_agent_and_a_domain_describe_themselves(make_run, tiles):
    class Told(NearestNeighborAgent):
        def describe(self):
            return Description("guessed", ["It guesses."], ["Doe, J. (2020). Guessing."])

    class Named(tiles):
        def describe(self):
            return Description("bathroom tiles", ["These are tiles."], ["Roe, R. (2021). Tiles."])

    methods = methods_of(Results(make_run({"a": Told()}, domain=Named()).folder))
    assert "16 bathroom tiles" in methods.paragraph
    assert "The agent a guessed" in methods.paragraph
    assert {"a: It guesses.", "These are tiles."} < set(methods.departures)
    assert {"Doe", "Roe"} < cited(methods)


def test_an_accepted_change_of_code_is_a_departure(study_file, tmp_path):
    path = study_file('[agents.a]\nkind = "edited_agent:Mine"')
    for generations in (3, 4):
        code = f"import agents\nclass Mine(agents.NearestNeighborAgent):\n    edition = {generations}"
        (tmp_path / "edited_agent.py").write_text(code)
        path.write_text(path.read_text().replace("generations = 3", f"generations = {generations}"))
        results = run(path, tmp_path / "out", report=False, accept_code_change=True)
    [sentence] = [each for each in methods_of(results).departures if "code was changed" in each]
    assert "after 300 answers" in sentence


def test_each_setting_of_a_design_is_told():
    assert not list(design_departures(Design()))
    design = Design(examples=24, sampling="need", noise=0.1, interactions=120)
    text = " ".join(generation_sentences([design, Design()]))
    for words in (f"24 or 6 {TIMES} k stimuli", "by need", "probability 0.1 or 0", "120 or 0 turns"):
        assert words in text
    assert len(list(design_departures(design))) == 4


def test_a_game_is_told_as_each_agent_played_it(game):
    methods = methods_of(game)
    for words in (
        *("0 or 6 turns", "among 3 candidates", "who inferred (gcm)", "who was asked (lm)", "each failure"),
        "learned by gcm and lm in turn, playing with lm",
    ):
        assert words in methods.paragraph
    assert methods.paragraph.count("The agent gcm") == methods.paragraph.count("The agent lm") == 1
    departures = "\n".join(methods.departures)
    for words in (
        'gcm: It reads no prompts, so as a listener it infers although listener = "ask".',
        f"lm: A listener is asked {Wording().listening!r}",
        "ends in ' (not understood)'",
        "relay: Its chains mix agents",
        "gcm[interactions=6], lm[interactions=6], relay[interactions=6]: Each generation plays 6 turns",
    ):
        assert words in departures


def test_the_start_is_named(make_run, tiles, tmp_path):
    def text_with(**start):
        methods = methods_of(make_run(chains=Chains(replicates=2, generations=1, examples=4, **start)))
        return methods.paragraph, "\n".join(methods.departures)

    rows = [f"{id_},{'ab'[index // 8]}" for index, id_ in enumerate(tiles.ids)]
    (tmp_path / "halves.csv").write_text("\n".join(["stimulus,label", *rows]))
    assert all("the mode map of halves.csv" in text for text in text_with(start=tmp_path / "halves.csv"))
    earlier = make_run(folder=tmp_path / "earlier").folder
    paragraph, departures = text_with(start=earlier, start_system="nn")
    assert "chain of the agent nn with the same k and replicate in the run earlier" in paragraph
    assert "keeps the words" in departures
    assert str(tmp_path) not in paragraph + departures


def test_software_is_what_the_run_used(chains):
    methods = methods_of(chains)
    software = methods.paragraph.partition("Software: ")[2]
    assert [each.split()[0] for each in software.split(", ")] == ["python", "iicll", "numpy", "scipy"]
    assert any(source.startswith("iicll, version") for source in methods.sources)


def test_agents_that_share_no_chain_are_not_called_equal(make_run, tmp_path):
    for name, size in (("a", 2), ("b", 3)):
        design = Chains(vocabulary_sizes=[size], replicates=size, generations=1, examples_per_word=3)
        paragraph = methods_of(make_run({name: NearestNeighborAgent()}, tmp_path, chains=design)).paragraph
    assert "a had 2 chains of 1 generation for k = 2; b had 3 chains of 1 generation for k = 3" in paragraph
    assert "same start" not in paragraph


def test_no_python_dict_is_printed(make_run, reader):
    wordings = [Wording(instruction="Learn."), Wording(instruction="Guess.")]
    swept = Sweep(
        lambda wording: reader(wording=wording, transform=Transform(rotate=30)), {"wording": wordings}
    )
    methods = methods_of(make_run({"m": swept}))
    assert "{" not in methods.paragraph
    assert "transform = (rotate = 30" in methods.paragraph
    assert any(
        each.startswith("m[wording=#2]: The prompt's instruction is 'Guess.'") for each in methods.departures
    )


def test_the_variance_is_said_to_be_within_sizes_only_where_it_can_be(make_run):
    for replicates, is_within in [(1, False), (2, True)]:
        design = Chains(vocabulary_sizes=[2, 3], replicates=replicates, generations=1, examples=4)
        paragraph = methods_of(make_run(chains=design)).paragraph
        assert "95% t intervals" in paragraph
        assert ("within vocabulary sizes" in paragraph) == is_within
