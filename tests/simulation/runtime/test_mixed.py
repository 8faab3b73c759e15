"""Chains whose generations are learned by different agents."""

import re

import pytest

from agents import ExemplarAgent, MixedAgent, NearestNeighborAgent, Prices, SlidingWindow, Wording
from domains import InputError
from simulation import Budget, Sweep, plan
from tests.agents.hosted.rig import gemini_agent
from tests.fakes import KEY, FakeGemini
from tests.learners import Heavy, Reader, Spy, Wanderer, quick, small_study


def test_learners_and_partners_take_their_generations_in_turn(tmp_path):
    a, b, c = Spy(memory=SlidingWindow(1)), Spy(), Spy()
    agents = {"a": a, "b": b, "c": c, "relay": MixedAgent(["a", "b"], partners=["c", "c", "a"])}
    study = small_study(agents, generations=4, interactions=2, stop_on_collapse=False)
    results = quick(study, tmp_path, agents=["relay"])

    def generations(spy, phase, position=0):
        return {t.place.generation for t in spy.trials if (t.phase, t.position) == (phase, position)}

    assert [generations(spy, "production") for spy in (a, b, c)] == [{1, 3}, {2, 4}, set()]
    assert [generations(spy, "speaking", 1) for spy in (a, b, c)] == [{3}, set(), {1, 2, 4}]
    assert [max(len(trial.history) for trial in spy.trials) for spy in (a, b)] == [1, 10]
    assert list(results.generations.learner[1:5]) == ["a", "b", "a", "b"]
    assert plan(study, agents=["relay"]).forecasts[0].calls == sum(len(spy.trials) for spy in (a, b, c))


def test_the_manifest_has_the_settings_of_every_member(tmp_path):
    agents = {"near": ExemplarAgent(c=5), "far": ExemplarAgent(c=1), "relay": MixedAgent(["near", "far"])}
    relay, *members = quick(small_study(agents), tmp_path, agents=["relay"]).manifest["conditions"]
    settings = {member["id"]: member["identity"]["settings"] for member in members}
    assert [settings[id_]["c"] for id_ in relay["learners"]] == [5, 1]


def test_a_mixed_chain_of_one_agent_is_that_agents_chain(tmp_path):
    agents = {"ex": Sweep(ExemplarAgent, {"c": [1, 2]}), "same": MixedAgent(["ex[c=2]"])}
    trials = quick(small_study(agents, interactions=5), tmp_path).trials.set_index("agent")
    assert trials.loc["same"].reset_index(drop=True).equals(trials.loc["ex[c=2]"].reset_index(drop=True))


def test_each_generation_has_the_prompts_prices_and_served_version_of_its_learner(tmp_path, monkeypatch):
    monkeypatch.setenv("FAKE_KEY", KEY)
    with FakeGemini(version="cheap-1") as cheap, FakeGemini(version="dear-1") as dear:
        agents = {
            "cheap": gemini_agent(cheap, prices=Prices(input=1, output=0)),
            "dear": gemini_agent(dear, prices=Prices(input=100, output=0), wording=Wording(hint="x=")),
            "nn": NearestNeighborAgent(),
            "relay": MixedAgent(["cheap", "dear", "nn"]),
        }
        design = {"vocabulary_sizes": [2], "replicates": 1, "stop_on_collapse": False}
        study = small_study(agents, study={"budget": Budget(max_cost=1000)}, **design)
        [forecast] = plan(study, agents=["relay"]).forecasts
        results = quick(study, tmp_path, agents=["relay"])
    [status] = results.status
    bill = sum(call.tokens for call in cheap.calls) + 100 * sum(call.tokens for call in dear.calls)
    assert (status.agent, status.calls, status.cost) == ("relay", 48, pytest.approx(bill / 1e6))
    assert forecast.cost == pytest.approx(status.cost, rel=0.25)
    seen = {
        (row["generation"], row["answered_by"], row["model_version"], "x=" in row["messages"][0].text)
        for row in results.prompts()
    }
    assert seen == {(1, "cheap", "cheap-1", False), (2, "dear", "dear-1", True)}


def test_two_models_take_turns_and_load_once_a_generation(tmp_path):
    events = []

    def run(folder, generations, make=lambda model: Heavy(model, events)):
        agents = {"x": make("x"), "y": make("y"), "relay": MixedAgent(["x", "x", "y"])}
        return quick(small_study(agents, replicates=5, generations=generations), folder, agents=["relay"])

    run(tmp_path / "turns", 4)
    assert events == ["+x", "-x", "+y", "-y", "+x", "-x"]
    events.clear()
    extended = run(tmp_path / "turns", 6)
    assert events == ["+x", "-x", "+y", "-y"]
    assert extended.trials.equals(run(tmp_path / "together", 6, lambda _: Wanderer()).trials)


def test_a_change_to_a_member_is_refused_though_only_the_mixed_chain_has_run(tmp_path):
    def run(window, learners):
        agents = {"lm": Reader(memory=SlidingWindow(window)), "w": Wanderer(), "relay": MixedAgent(learners)}
        return quick(small_study(agents), tmp_path, agents=["relay"])

    run(3, ["lm", "w"])
    assert run(3, ["lm", "w"]).finished
    with pytest.raises(InputError, match=r"(?s)'relay/lm'.*memory.window: 3 -> 4"):
        run(4, ["lm", "w"])
    with pytest.raises(InputError, match="learners: "):
        run(3, ["w", "lm"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('learners = ["nnn"]', "Did you mean 'nn'?"),
        ("learners = []", "at least one other agent"),
        ('learners = "nn"', "must be a list"),
        ('learners = ["relay"]', "which is mixed too"),
        ('learners = ["ex"]', "one condition of 'ex': ex[c=1], ex[c=2]"),
        ('learners = ["nn"]\nwindow = 3', "no window or stride of its own"),
        ('learners = ["nn"]\npartners = ["nn"]', "Set chains.interactions"),
    ],
)
def test_a_bad_mixed_agent_is_refused_by_name(study_file, settings, message):
    others = (
        '[agents.nn]\nkind = "nearest-neighbor"\n[agents.ex]\nkind = "exemplar"\nsweep = { c = [1, 2] }\n'
    )
    with pytest.raises(InputError, match=re.escape(message)):
        plan(study_file(f'{others}[agents.relay]\nkind = "mixed"\n{settings}'))
