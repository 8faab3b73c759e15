"""The methods text tells what the run did, and only that."""

import pytest

from agents import ExemplarAgent, NearestNeighborAgent, SlidingWindow, Wording
from domains import Transform, WCSColors
from simulation import Chains, Results, Scoring
from simulation.reporting import methods_of
from simulation.reporting.text.departures import _of_agent


def cited(methods):
    return {source.partition(",")[0] for source in methods.sources}


def test_the_papers_design_has_only_the_departures_that_cannot_be_helped(make_run, public_data):
    methods = methods_of(make_run(domain=WCSColors(), chains=Chains()))
    unavoidable = [
        "Munsell",
        "random, balanced",
        "nonsense words",
        "Ties",
        "substitute",
        "human colour chains",
        "weights stimuli",
    ]
    assert len(methods.departures) == len(unavoidable)
    assert all(words in sentence for words, sentence in zip(unavoidable, methods.departures, strict=True))
    for words in (
        "k = 2, 3, 4, 5, 6, 14",
        "4 chains of 13 generations",
        "6 stimuli for each",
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
        temperature=1.0,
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
        *("odd: The prompt's instruction", "rotate = 30", "odd: temperature is 1.0", "odd, plain: It reads"),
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


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kind": "LogProbAgent", "temperature": 0.6, "top_p": 1.0}, ["whole labels", "top_p is 1.0"]),
        ({"kind": "GeminiAgent", "temperature": None, "top_p": None}, []),
        (
            {"kind": "GeminiAgent", "thinking_budget": 0, "show": "lab"},
            ["shown as lab", "thinking_budget is 0"],
        ),
        ({"kind": "OpenAIAgent", "send_sampling": False, "top_p": 0.5}, ["not one of", "left to the server"]),
    ],
)
def test_the_sampling_of_each_back_end(settings, words):
    identity = {"show": "srgb", "transform": None, "memory": {"window": 10, "stride": 1}} | settings
    sentences = _of_agent({"identity": identity, "wording": None, "caveat": ""}, "wcs", is_naming=False)
    assert all(some in sentence for some, sentence in zip(words, sentences, strict=True))
