"""Calibrated answers against a plain computation from uncached passes, under the real engine."""

import asyncio
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from attrs import evolve

import simulation
from agents import LogProbAgent, SlidingWindow, Wording
from domains import InputError
from simulation import Naming, Study
from simulation.reporting.text.departures import departures
from simulation.store.replay import Replay
from tests.agents.local.oracle import Oracle
from tests.fakes.vllm import FakeVllm
from tests.learners import Line, quick, small_study

pytestmark = pytest.mark.slow

WORDING = Wording(question="{stimulus} -> ", listening="{label}: {candidates} -> ", decimals=0)


def _agent(model, window=0, cls=LogProbAgent, **settings):
    usual = {"calibrate": True, "wording": WORDING, "temperature": 0.05, "top_p": 1, "dtype": "float32"}
    return cls(model, memory=SlidingWindow(window), **usual | settings)


def _check_against_plain_passes(results, model, wording, temperature):
    """Return the phases that were checked."""
    oracle, run = Oracle(model), results.stored
    [chain] = run.chains
    asked = [(trial, label) for _, trial, _, label in Replay(run).trials(chain)]
    first = asked[0][0]
    stimuli = [turn.stimulus for turn in first.examples] or [trial.stimulus for trial, _ in asked]
    bias = np.mean([oracle.log_probs(evolve(first, stimulus=each), wording) for each in stimuli], axis=0)
    assert np.ptp(bias) > 0.1
    details = run.details(chain)
    for trial, label in asked:
        plain = oracle.log_probs(trial, wording)
        scores = (plain if trial.utterance else plain - bias) / temperature
        expected = np.exp(scores - np.logaddexp.reduce(scores))
        stored = details[1, trial.phase.code, trial.position]
        assert list(stored.log_probs.values()) == pytest.approx(plain, abs=1e-3)
        assert list(stored.probabilities.values()) == pytest.approx(expected, abs=5e-3)
        assert label == trial.labels[np.searchsorted(expected.cumsum(), trial.rng.random())]
    return {str(trial.phase) for trial, _ in asked}


@pytest.mark.parametrize(
    ("window", "chains"),
    [
        (0, {"sampling": "need", "examples_per_word": 5}),
        (2, {}),
        (0, {"interactions": 3, "candidates": 2, "listener": "ask", "feedback": "all"}),
        (0, {"interactions": 3, "candidates": 2, "comprehension_check": False}),
    ],
)
def test_a_calibrated_generation_equals_a_plain_computation(tiny, tmp_path, window, chains):
    agents = {"tiny": _agent(tiny("llama"), window)}
    study = small_study(agents, Line(8), vocabulary_sizes=[2], replicates=1, generations=1, **chains)
    results = quick(study, tmp_path)
    phases = _check_against_plain_passes(results, tiny("llama"), WORDING, 0.05)
    assert ("listening" in phases) == ("interactions" in chains)
    assert any("calibrated" in sentence for sentence in departures(results))


def test_a_served_model_is_calibrated_alike(tiny, tmp_path):
    with FakeVllm(tiny("llama")) as server:
        agent = _agent(tiny("llama"), 1, dtype="auto", server="vllm", base_url=server.url)
        study = small_study({"tiny": agent}, Line(8), vocabulary_sizes=[2], replicates=1, generations=1)
        _check_against_plain_passes(quick(study, tmp_path), tiny("llama"), WORDING, 0.05)


def test_in_naming_the_mean_is_over_all_stimuli(tiny, tmp_path):
    wording = Wording(naming="{stimulus} is ")
    agents = {"tiny": _agent(tiny("llama"), wording=wording)}
    results = quick(Study(domain=Line(8), agents=agents, naming=Naming(labels=["Low", "High"])), tmp_path)
    assert _check_against_plain_passes(results, tiny("llama"), wording, 0.05) == {"production"}


def test_calibration_cannot_be_switched_on_in_the_middle_of_a_run(tiny, tmp_path):
    def study(calibrate):
        agents = {"tiny": _agent(tiny("llama"), calibrate=calibrate)}
        return small_study(agents, Line(8), vocabulary_sizes=[2], replicates=1, generations=1)

    quick(study(False), tmp_path)
    with pytest.raises(InputError, match="calibrate: False -> True"):
        quick(study(True), tmp_path)


@pytest.mark.parametrize("window", [0, 2])
def test_a_pilots_calibrated_figure_is_that_of_a_calibrated_agent(tiny, tmp_path, window):
    agents = {"plain": _agent(tiny("llama"), window, calibrate=False), "set": _agent(tiny("llama"), window)}
    pilot = simulation.pilot(small_study(agents, Line(24), vocabulary_sizes=[3]), tmp_path, progress=False)
    table = pilot.table.set_index("agent")
    assert list(table.index) == ["plain", "set"]
    assert table.held_out["plain"] != table.held_out["set"]
    assert table.held_out_calibrated["plain"] == table.held_out["set"] == table.held_out_calibrated["set"]
    assert len(pilot.status) == (3 if window else 2)
    assert all(forecast.is_measured and forecast.seconds > 0 for forecast in pilot.plan.forecasts)


class Mortal(LogProbAgent):
    async def choose(self, trial):
        if os.environ.get("FATAL") == f"{trial.place.generation} {trial.phase} {trial.position}":
            await asyncio.sleep(1.5)  # by now the answers so far are committed
            os.kill(os.getpid(), signal.SIGKILL)
        return await super().choose(trial)


def run_mortal(model, folder):
    agents = {"tiny": _agent(model, 2, Mortal)}
    chains = {"vocabulary_sizes": [3], "replicates": 1, "generations": 2, "interactions": 4}
    return quick(small_study(agents, Line(12), stop_on_collapse=False, **chains), folder)


def test_a_run_killed_in_mid_generation_resumes_to_the_same_answers(tiny, tmp_path):
    script = f"import sys, {__name__} as test; test.run_mortal(*sys.argv[1:])"
    command = [sys.executable, "-c", script, tiny("llama"), tmp_path / "killed"]
    killed = subprocess.run(command, env=os.environ | {"FATAL": "2 production 5"}, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert simulation.Results(tmp_path / "killed").status[0].remaining == 7
    resumed, whole = (run_mortal(tiny("llama"), tmp_path / name) for name in ("killed", "whole"))
    assert resumed.trials.equals(whole.trials)
    assert resumed.stored.details(resumed.stored.chains[0]) == whole.stored.details(whole.stored.chains[0])
