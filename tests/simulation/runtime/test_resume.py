"""Running the same study again: resuming, extending, and refusing."""

import pytest
from attrs import evolve

from agents import Choice, ExemplarAgent, NearestNeighborAgent, Prices, SlidingWindow, Wording
from domains import InputError, Transform
from simulation import Budget, Results, Scoring
from tests.learners import Line, Monotone, Paid, Reader, Spy, Wanderer, quick, small_study


def test_a_finished_run_calls_no_agent(tmp_path):
    class Untouchable(Spy):
        def __getattribute__(self, name):
            async def called(*_):
                pytest.fail(f"{name} was called")

            assert not (finished and name in ("running", "learning"))
            is_work = name in ("prepare", "choose", "choose_batch")
            return called if finished and is_work else super().__getattribute__(name)

    finished = False
    first = quick(small_study({"a": Untouchable()}), tmp_path).trials
    finished = True
    assert quick(small_study({"a": Untouchable()}), tmp_path).trials.equals(first)


def test_more_replicates_generations_sizes_and_agents_extend_a_run(tmp_path):
    before, after, whole = Spy(), Spy(), Spy()
    quick(small_study({"a": before}, vocabulary_sizes=[3], replicates=1, generations=2), tmp_path / "grown")
    grown = quick(small_study({"a": after, "nn": NearestNeighborAgent()}), tmp_path / "grown")
    direct = quick(small_study({"a": whole, "nn": NearestNeighborAgent()}), tmp_path / "direct")
    assert grown.trials.equals(direct.trials)
    assert len(before.trials) + len(after.trials) == len(whole.trials)


def test_a_smaller_study_deletes_nothing(tmp_path):
    full = quick(small_study({"a": Wanderer(), "b": Wanderer()}), tmp_path).generations
    smaller = quick(small_study({"b": Wanderer()}, replicates=1, generations=1), tmp_path)
    assert smaller.finished
    assert smaller.generations.equals(full)


def shifted():
    domain = Line()
    domain.coordinates = domain.coordinates + 0.5
    return domain


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"study": {"seed": 2}}, "seed: 1 -> 2"),
        ({"examples_per_word": 3}, "examples_per_word: 2 -> 3"),
        ({"comprehension_check": False}, "comprehension_check: True -> False"),
        ({"labels": ["a", "b", "c"]}, "labels: None -> "),
        ({"domain": Line(21)}, "stimulus ids"),
        ({"domain": shifted()}, "stimuli.shown"),
        ({"agents": {"a": Reader(memory=SlidingWindow(5))}}, "memory.window: 10 -> 5"),
        ({"agents": {"a": Reader(wording=Wording(hint="rgb="))}}, "wording.hint: '' -> 'rgb='"),
        ({"agents": {"a": Reader(transform=Transform(scale=2))}}, "transform"),
        ({"agents": {"a": Wanderer()}}, "kind: 'tests.learners:Reader' -> 'tests.learners:Wanderer'"),
    ],
)
def test_a_change_that_affects_answers_is_refused_and_shown(tmp_path, change, difference):
    quick(small_study({"a": Reader()}, generations=1), tmp_path)
    before = (tmp_path / "run.sqlite").read_bytes()
    with pytest.raises(InputError, match=difference):
        quick(small_study(**{"agents": {"a": Reader()}} | change), tmp_path)
    assert (tmp_path / "run.sqlite").read_bytes() == before


def test_a_plug_ins_settings_are_part_of_its_identity(tmp_path):
    exemplar = ExemplarAgent(c=1)
    quick(small_study({"a": Wanderer(flavor=1), "b": exemplar}), tmp_path)
    assert quick(small_study({"a": Wanderer(flavor=1, pause=0.001)}), tmp_path).finished
    with pytest.raises(InputError, match="flavor: 1 -> 2"):
        quick(small_study({"a": Wanderer(flavor=2)}), tmp_path)
    exemplar.c = 3
    with pytest.raises(InputError, match="c: 1 -> 3"):
        quick(small_study({"b": exemplar}), tmp_path)
    assert set(quick(small_study({"c": exemplar}), tmp_path).generations.agent) == {"a", "b", "c"}


def test_an_argument_counts_even_if_the_agent_wraps_it_and_a_key_is_never_stored(tmp_path):
    class Wrapper(Wanderer):
        def __init__(self, model, api_key):
            super().__init__()
            self.model, self.api_key = Line(len(model)), api_key

    quick(small_study({"a": Wrapper("small", "sk-first")}), tmp_path)
    assert quick(small_study({"a": Wrapper("small", "sk-second")}), tmp_path).finished
    with pytest.raises(InputError, match="model: 'small' -> 'large'"):
        quick(small_study({"a": Wrapper("large", "sk-first")}), tmp_path)
    assert not any(b"sk-" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_new_agent_cannot_bring_new_stimuli_under_an_old_ones_scores(tmp_path):
    quick(small_study({"old": NearestNeighborAgent(transform=Transform(scale=(2.0,)))}), tmp_path)
    assert quick(small_study({"same": NearestNeighborAgent()}), tmp_path).finished
    with pytest.raises(InputError, match="another output folder"):
        quick(small_study({"new": NearestNeighborAgent()}, shifted()), tmp_path)


def test_one_agent_object_can_serve_under_two_names(tmp_path):
    agent = Paid()
    assert [status.calls for status in quick(small_study({"a": agent, "b": agent}), tmp_path).status] == [
        300,
        300,
    ]


def test_a_fact_found_at_run_time_binds_like_a_setting(tmp_path):
    class Resolving(Wanderer):
        commit = "aaa"

        async def prepare(self, preflight):
            return {"revision": self.commit}

    quick(small_study({"a": Resolving()}, generations=1), tmp_path)
    Resolving.commit = "bbb"
    with pytest.raises(InputError, match="revision: 'aaa' -> 'bbb'"):
        quick(small_study({"a": Resolving()}), tmp_path)


def test_nothing_binds_before_the_first_answer(tmp_path):
    stopped = quick(small_study({"a": Paid(flavor=1)}, study={"budget": Budget(max_calls=0)}), tmp_path / "x")
    assert not stopped.finished
    study = small_study({"a": Paid(flavor=2)}, study={"seed": 5}, generations=1)
    assert quick(study, tmp_path / "x").trials.equals(quick(study, tmp_path / "y").trials)


def test_scoring_changes_freely(tmp_path):
    study = small_study({"a": Spy()})
    narrow = quick(study, tmp_path).generations
    spy = Spy()
    wide = quick(evolve(study, agents={"a": spy}, scoring=Scoring(sigma=3)), tmp_path).generations
    assert not spy.trials
    assert set(wide.sigma) == {3}
    assert (wide.accuracy < narrow.accuracy).all()
    assert Results(tmp_path, Scoring(sigma=1.0)).generations.equals(narrow)


def test_max_calls_holds_across_resumes_and_every_call_is_an_answer(tmp_path):
    for limit in (7, 7, 60, 131):
        results = quick(
            small_study({"a": Paid(0.001)}, study={"budget": Budget(max_calls=limit)}), tmp_path / "x"
        )
        status = results.status[0]
        assert (results.finished, status.calls, status.answered) == (False, limit, limit)
        assert "budget" in status.stops[0]
    results = quick(small_study({"a": Paid()}), tmp_path / "x")
    assert results.status[0].calls == results.status[0].answered == 300
    assert results.trials.equals(quick(small_study({"a": Wanderer()}), tmp_path / "y").trials)


def test_max_cost_needs_prices_and_is_not_passed(tmp_path):
    agent = Paid()
    study = small_study({"a": agent}, study={"budget": Budget(max_cost=5)})
    with pytest.raises(InputError, match="needs prices"):
        quick(study, tmp_path)
    agent.prices = Prices(input=1000, output=5000)  # 0.1 a call, and 0.105 expected
    for _ in range(2):
        status = quick(study, tmp_path).status[0]
        assert status.cost == pytest.approx(0.1 * status.calls)
        assert 4.6 < status.cost <= 5


class FirstChainCollapses(Wanderer):
    async def choose(self, trial):
        return Choice(trial.labels[0]) if trial.place.replicate == 0 else await super().choose(trial)


@pytest.mark.parametrize(
    "less", [{"generations": 3}, {"generations": 1}, {"generations": 3, "replicates": 1}], ids=str
)
def test_asking_for_less_changes_no_table_though_a_chain_has_collapsed(tmp_path, less):
    def tables(**chains):
        quick(small_study({"a": FirstChainCollapses()}, vocabulary_sizes=[3], **chains), tmp_path)
        return {path.name: path.read_bytes() for path in tmp_path.glob("*.csv")}

    full = tables(generations=6)
    assert Results(tmp_path).summary.share_collapsed.iloc[-1] == 0.5
    assert tables(**less) == full
    assert tables(generations=6) == full


def test_asking_for_less_changes_no_table_when_every_chain_has_collapsed(tmp_path):
    full = quick(small_study({"a": Monotone(), "b": Wanderer()}, generations=6), tmp_path).summary
    assert quick(small_study({"a": Monotone(), "b": Wanderer()}, generations=3), tmp_path).summary.equals(
        full
    )


PERSIAN = "سبز\u200cآبی"


def last_questions(results):
    return [row["messages"][-1].text for row in results.prompts()]


def test_labels_are_listed_as_they_are_spelled(tmp_path):
    labels = [PERSIAN, "back\\slash", "it's"]
    results = quick(small_study({"a": Reader()}, labels=labels, vocabulary_sizes=[3]), tmp_path)
    assert all(label in question for question in last_questions(results) for label in labels)


def test_a_stored_run_keeps_the_label_list_that_it_began_with(tmp_path):
    chains = {"labels": [PERSIAN, "b"], "vocabulary_sizes": [2], "replicates": 1}
    quick(small_study({"a": Reader(wording=Wording(version=1))}, generations=1, **chains), tmp_path)
    reader = Reader()
    results = quick(small_study({"a": reader}, generations=2, **chains), tmp_path)
    sent = [messages[-1].text for messages in reader.sent.values()]
    assert sent
    assert all("\\u200c" in question for question in (*sent, *last_questions(results)))
