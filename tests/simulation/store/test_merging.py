"""A merged run is the run that its agents would have made together."""

import shutil
from pathlib import Path

import pytest

from agents import ExemplarAgent, NearestNeighborAgent
from domains import InputError
from simulation import Budget, Results, Sweep
from simulation.analysis.results import TABLES
from simulation.store import schema
from simulation.store.merging import CHAIN_TABLES, merge_stores
from tests.learners import Line, Paid, Wanderer, quick, small_study
from tests.watching import answers, wait_until


def merged(tmp_path, names, agents=()):
    merge_stores([tmp_path / name for name in names], tmp_path / "merged", agents)
    return Results(tmp_path / "merged")


@pytest.mark.slow
def test_a_merge_of_two_runs_equals_one_run_of_both_and_resumes(tmp_path, cli):
    laptop = {"nn": NearestNeighborAgent(), "gcm": Sweep(ExemplarAgent, {"c": [1, 2]})}
    server = {"paid": Paid()}
    for name, agents in (("laptop", laptop), ("server", server), ("both", laptop | server)):
        quick(small_study(agents), tmp_path / name)
    before = {
        path: path.read_bytes() for name in ("laptop", "server") for path in (tmp_path / name).iterdir()
    }
    cli("merge", "laptop", "server", "--output", "merged", "--no-report")
    assert before == {p: p.read_bytes() for name in ("laptop", "server") for p in (tmp_path / name).iterdir()}
    for name in TABLES:
        assert (tmp_path / f"merged/{name}.csv").read_text() == (tmp_path / f"both/{name}.csv").read_text()
    longer = small_study(laptop | server, generations=4, replicates=3)
    extended, expected = (quick(longer, tmp_path / name) for name in ("merged", "both"))
    assert extended.trials.equals(expected.trials)
    assert extended.status == expected.status


def test_chosen_agents_alone_are_kept_and_a_dropped_name_is_free_again(tmp_path):
    agents = {"botched": Paid(), "gcm": Sweep(ExemplarAgent, {"c": [1, 2]}), "nn": NearestNeighborAgent()}
    whole = quick(small_study(agents), tmp_path / "a")
    with pytest.raises(InputError, match="Did you mean 'gcm'"):
        merged(tmp_path, "a", ["gmc"])
    results = merged(tmp_path, "a", ["gcm"])
    assert results.trials.equals(whole.trials[whole.trials.agent.str[:3] == "gcm"].reset_index(drop=True))
    assert results.finished
    assert not any(status.calls for status in results.status)
    assert quick(small_study({"botched": Wanderer(flavor=1)}), results.folder).finished


def test_an_unfinished_input_stays_unfinished_and_loses_no_answer(tmp_path):
    cut = quick(small_study({"paid": Paid()}, study={"budget": Budget(max_calls=37)}), tmp_path / "a")
    quick(small_study({"nn": NearestNeighborAgent()}), tmp_path / "b")
    results = merged(tmp_path, "ab")
    assert not results.finished
    assert results.status[0] == cut.status[0]
    [paid, _] = quick(small_study({"paid": Paid()}), results.folder).status
    assert paid.calls == paid.answered


def test_an_agent_that_two_runs_hold_is_kept_once_at_its_furthest(tmp_path):
    quick(small_study({"paid": Paid()}, generations=1), tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    longer = quick(small_study({"paid": Paid()}, generations=2), tmp_path / "b")
    results = merged(tmp_path, "ab")
    assert results.trials.equals(longer.trials)
    assert results.status == longer.status


def test_namesakes_that_answered_differently_are_refused(tmp_path):
    class Moody(Wanderer):
        async def choose(self, trial):
            return type(await super().choose(trial))(trial.labels[(tmp_path / "b").exists()])

    for name in "ab":
        quick(small_study({"x": Moody()}), tmp_path / name)
    with pytest.raises(InputError, match="both have an agent 'x', and their answers differ"):
        merged(tmp_path, "ab")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"study": {"seed": 2}}, "seed: 1 against 2"),
        ({"examples_per_word": 3}, "examples_per_word: 2 against 3"),
        ({"domain": Line(21)}, "coordinates"),
        ({"agents": {"gcm": ExemplarAgent(c=2)}}, "both have an agent 'gcm', and they differ in c"),
    ],
)
def test_runs_that_are_not_one_study_are_refused(tmp_path, change, message):
    quick(small_study({"gcm": ExemplarAgent(c=1)}), tmp_path / "a")
    quick(small_study(**{"agents": {"nn": NearestNeighborAgent()}} | change), tmp_path / "b")
    with pytest.raises(InputError, match=message):
        merged(tmp_path, "ab")
    assert not (tmp_path / "merged/run.sqlite").exists()
    with pytest.raises(InputError, match="already holds a run"):
        merge_stores([tmp_path / "a"], tmp_path / "a")


def test_a_run_of_an_earlier_format_is_copied_whole(tmp_path):
    source = shutil.copytree(Path(__file__).parents[2] / "stored/format-1-hosted", tmp_path / "a")
    before = (source / "run.sqlite").read_bytes()
    results = merged(tmp_path, "a")
    assert list(results.prompts()) == list(Results(source).prompts())
    assert results.status == Results(source).status
    assert (source / "run.sqlite").read_bytes() == before


@pytest.mark.slow
def test_a_live_run_is_copied_whole_and_the_copy_resumes(tmp_path, study_file, launch):
    path = study_file('[agents.w]\nkind = "tests.learners:Held"\nrelease = "go"\nfirst = 2')
    running = launch("run", path, "--output", "a", "--no-report")
    wait_until(lambda: answers(tmp_path / "a"), running)
    assert not merged(tmp_path, "a").finished
    (tmp_path / "go").touch()
    resumed = quick(path, tmp_path / "merged")
    assert running.wait(60) == 0
    assert resumed.trials.equals(Results(tmp_path / "a").trials)


def test_every_table_of_the_store_is_merged():
    others = {"settings", "snapshots", "launches", "displays", "conditions", "chains", "calls"}
    assert set(schema.TABLES) == others | set(CHAIN_TABLES)
