"""A phase that the engine has never heard of."""

import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from agents import NearestNeighborAgent
from domains import InputError
from simulation import Results, plan
from simulation.experiment.phases import PHASES
from tests.learners import Doomed, Reader, Wanderer, quick, small_study
from tests.toy_phase import ASKED_AGAIN, Retest, retested
from tests.watching import asked

ROOT = Path(__file__).parents[3]
TRIALS = 3 * (4 + 20 + ASKED_AGAIN)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(PHASES, Retest.name, Retest())


def test_it_runs_last_and_leaves_the_other_phases_as_they_were(tmp_path):
    agents = {"a": Wanderer(), "nn": NearestNeighborAgent()}
    trials = quick(retested(agents), tmp_path / "with").trials
    phases = trials.query("agent == 'nn' and generation == 2").phase
    assert list(phases.unique()) == ["training", "comprehension", "production", "retest"]
    assert (trials.phase == "retest").sum() == 2 * 3 * ASKED_AGAIN
    without = quick(small_study(agents, vocabulary_sizes=[2], replicates=1), tmp_path / "without").trials
    assert trials.query("phase != 'retest'").reset_index(drop=True).equals(without)


def test_it_resumes_after_sigkill_and_no_answer_is_bought_twice(tmp_path):
    killed = subprocess.run([sys.executable, "-m", "tests.toy_phase", tmp_path], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL
    assert Results(tmp_path).status[0].answered == asked(tmp_path) == 32 + 24 + 5
    resumed = quick(retested({"a": Doomed(tmp_path / "asked.txt")}), tmp_path)
    assert asked(tmp_path) == TRIALS
    assert resumed.trials.equals(quick(retested({"a": Wanderer()}), tmp_path / "unbroken").trials)


def test_it_is_planned_and_exported(tmp_path):
    reader = Reader()
    assert plan(retested({"a": reader})).forecasts[0].calls == TRIALS
    results = quick(retested({"a": reader}), tmp_path)
    exported = {(2, 0, p["generation"], p["phase"], p["position"]): p["messages"] for p in results.prompts()}
    assert exported == reader.sent
    assert len(exported) == TRIALS
    results.export(prompts=True)
    assert (pd.read_csv(tmp_path / "trials.csv").phase == "retest").sum() == 3 * ASKED_AGAIN


def test_its_answers_and_scores_are_read_without_its_code(tmp_path, monkeypatch):
    results = quick(retested({"a": Wanderer()}), tmp_path)
    monkeypatch.delitem(PHASES, Retest.name)
    assert Results(tmp_path).trials.equals(results.trials)
    assert Results(tmp_path).generations.equals(results.generations)


def test_a_code_that_another_phase_has_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(Retest, "code", 3)
    with pytest.raises(InputError, match="code 3"):
        quick(retested({"a": Wanderer()}), tmp_path)
