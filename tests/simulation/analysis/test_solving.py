"""A large domain's bound is solved during the trials. Here a line of 20 points counts as large."""

import asyncio
import threading
import time

import pytest

import metrics
from agents import Agent, Choice
from metrics.solver import cache
from simulation import Results, run, run_async
from simulation.analysis import solving
from tests.learners import Wanderer, quick, small_study


@pytest.fixture(autouse=True)
def _every_domain_is_large(monkeypatch, tmp_path):
    monkeypatch.setenv("IICLL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(metrics, "LARGE_DOMAIN", 1)
    monkeypatch.setattr(solving, "SECONDS_BETWEEN_LINES", 0)


class WaitsForTheBound(Agent):
    free_settings = ("cache",)

    def __init__(self, cache):
        self.cache = cache

    async def choose(self, trial):
        async with asyncio.timeout(30):
            while not list(self.cache.glob("bound-*.npz")):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        return Choice(trial.labels[trial.stimulus.index % 2])


def test_the_bound_is_solved_while_trials_run_and_is_not_read_again(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cache, "_read", lambda *_: pytest.fail("The bound was in memory."))
        results = quick(small_study({"a": WaitsForTheBound(tmp_path / "cache")}), tmp_path / "out")
    assert results.generations.equals(Results(tmp_path / "out").generations)


@pytest.mark.parametrize("progress", [True, False])
def test_a_run_shows_the_progress_of_its_bound_if_asked(tmp_path, capsys, progress):
    run(small_study({"a": Wanderer()}), tmp_path / "out", progress=progress, report=False)
    lines = capsys.readouterr().err.count("Solving the bound for 20 stimuli")
    assert 10 < lines <= 21 if progress else lines == 0


def test_rescoring_shows_progress_too_and_a_cached_bound_shows_none(tmp_path, capsys):
    quick(small_study({"a": Wanderer()}), tmp_path / "out")
    Results(tmp_path / "out").write_tables()
    assert "Solving" not in capsys.readouterr().err
    next((tmp_path / "cache").iterdir()).unlink()
    Results(tmp_path / "out").write_tables()
    assert "Solving" in capsys.readouterr().err


async def test_a_stopped_run_does_not_wait_for_its_bound_and_the_solver_stops(tmp_path, monkeypatch):
    started, released, ended = threading.Event(), threading.Event(), threading.Event()

    def endless(meanings, need, betas, progress):
        started.set()
        released.wait(30)
        try:
            for _ in range(3000):
                progress(0.5)
                time.sleep(0.01)
        finally:
            ended.set()

    monkeypatch.setattr(cache, "solve_bound", endless)
    study = small_study({"a": Wanderer(pause=60)})
    task = asyncio.create_task(run_async(study, tmp_path / "out", progress=False))
    assert await asyncio.to_thread(started.wait, 30)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not ended.is_set()
    released.set()
    assert await asyncio.to_thread(ended.wait, 5)
