"""Another program's half-read query locks the store, and must cost no answer."""

import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from domains import InputError
from simulation import Budget, Results
from simulation.store import writer
from tests.learners import Paid, Wanderer, quick, small_study
from tests.watching import LONG, agent, answers, asked, wait_until


@contextmanager
def half_read_query(folder):
    with closing(sqlite3.connect(folder / "run.sqlite", check_same_thread=False)) as db:
        rows = db.execute("SELECT * FROM sqlite_master")
        rows.fetchone()
        yield
        rows.close()


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "stop"), [("Wanderer", "terminate"), ("Paid", "kill")])
def test_a_run_goes_on_saving_while_a_query_is_open(launch, cli, study_file, tmp_path, kind, stop):
    out = tmp_path / "out"
    process = launch("run", study_file(agent(kind, 0.02), LONG), "--output", "out", "--no-report")
    wait_until(lambda: answers(out), process)
    with half_read_query(out):
        wait_until((out / "run.pending.sqlite").exists, process)
        so_far = asked(tmp_path)
        wait_until(lambda: len(answers(out)) > so_far + 100, process)
        getattr(process, stop)()
        assert "another program is holding a query" in process.communicate(timeout=30)[0]
        saved = answers(out)
        assert len(saved) >= asked(tmp_path) - 20  # at most 20 trials are ever under way
        assert f"{len(saved):,}" in cli("status", "out")
    quick(study_file(agent(kind), "replicates = 2\ngenerations = 1\nstop_on_collapse = false"), out)
    assert not (out / "run.pending.sqlite").exists()
    assert answers(out) >= saved


class Locking(Paid):
    """Opens a query on its own run in generation 2, and closes it in generation `until`."""

    free_settings = ("folder", "until")

    def __init__(self, folder, until=None):
        super().__init__()
        self.query, self.until = half_read_query(folder), until

    def learning(self, lesson):
        if lesson.place.generation == 2:
            self.query.__enter__()
        elif lesson.place.generation == self.until:
            self.release()
        return super().learning(lesson)

    def release(self):
        self.query.__exit__(None, None, None)


def one_chain(learner, **study):
    return small_study({"a": learner}, vocabulary_sizes=[2], replicates=1, study=study)


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(writer, "RUN_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(writer, "START_WAIT_SECONDS", 0.5)


def test_rows_move_into_the_store_once_the_query_is_closed(tmp_path):
    results = quick(one_chain(Locking(tmp_path / "x", until=3)), tmp_path / "x")
    assert "another program" in (tmp_path / "x" / "events.jsonl").read_text()
    assert not (tmp_path / "x" / "run.pending.sqlite").exists()
    assert results.trials.equals(quick(one_chain(Wanderer()), tmp_path / "y").trials)


def test_a_launch_that_meets_an_open_query_spends_nothing_and_names_the_cause(tmp_path):
    locking = Locking(tmp_path)
    assert quick(one_chain(locking, budget=Budget(max_calls=50)), tmp_path).status[0].answered == 50
    with pytest.raises(InputError, match="Another program has a query open"):
        quick(one_chain(Locking(tmp_path)), tmp_path)
    assert Results(tmp_path).status[0].calls == 50
    locking.release()
    status = quick(one_chain(Locking(tmp_path)), tmp_path).status[0]
    assert status.calls == status.answered == 72


@pytest.mark.parametrize("store", ["deleted", "replaced"])
def test_pending_rows_never_join_another_store(tmp_path, store):
    folder, locking = tmp_path / "x", Locking(tmp_path / "x")
    quick(one_chain(locking), folder)
    locking.release()
    (folder / "run.sqlite").unlink()
    if store == "replaced":
        quick(small_study({"b": Wanderer()}), tmp_path / "y")
        shutil.copy(tmp_path / "y" / "run.sqlite", folder)
    with pytest.raises(InputError, match=r"run\.pending\.sqlite holds the last answers"):
        quick(one_chain(Wanderer(), seed=2), folder)
