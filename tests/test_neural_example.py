"""The example of a learner that is trained in each generation."""

import asyncio
import runpy
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

from agents import AgentStopped, Lesson, Place
from simulation import load_study
from tests.learners import Line, quick, small_study

EXAMPLES = Path(__file__).parents[1] / "runs" / "examples"
EXAMPLE = runpy.run_path(str(EXAMPLES / "neural.py"))


@pytest.mark.slow
def test_its_chains_lower_the_efficiency_loss(tmp_path):
    study = load_study(EXAMPLES / "neural.toml")
    rows = quick(evolve(study, agents={"network": study.agents["network"]}), tmp_path).generations
    loss = rows.groupby("generation").efficiency_loss.mean()
    assert loss[8] < 0.6 * loss[0]
    assert rows.query("generation == 8").complexity.mean() > 0.5  # and not by losing every word but one


class Stopping(EXAMPLE["Neural"]):
    free_settings = ("stop_at",)

    def __init__(self, stop_at=None):
        super().__init__(epochs=5)
        self.stop_at = stop_at

    async def choose(self, trial):
        if (trial.place.generation, trial.phase, trial.position) == self.stop_at:
            raise AgentStopped("Enough.")
        return await super().choose(trial)


@pytest.mark.parametrize(("phase", "interactions"), [("production", 0), ("speaking", 30), ("production", 30)])
def test_it_resumes_in_mid_generation_to_the_same_answers(tmp_path, phase, interactions):
    def attempt(folder, stop_at=None):
        study = small_study({"a": Stopping(stop_at)}, replicates=1, interactions=interactions)
        return quick(study, tmp_path / folder)

    assert not attempt("broken", (2, phase, 15)).finished
    resumed, whole = attempt("broken"), attempt("whole")
    assert resumed.trials.equals(whole.trials)


def test_its_state_follows_from_the_examples_whichever_trials_it_was_asked():
    def first_lesson():
        return Lesson(Place(1), Line().stimuli(), ("a", "b"), np.array([0, 19]), np.array([0, 1]))

    def chances(network, lesson):
        return asyncio.run(network.choose(lesson.trial("production", 0, 9))).probabilities

    throughout, resumed = (EXAMPLE["Network"](first_lesson(), 8, 5, 0.1) for _ in range(2))
    lesson = first_lesson()
    before = chances(throughout, lesson)
    for stimulus in (8, 9, 10):
        lesson = lesson.with_examples(np.append(lesson.taught, stimulus), np.append(lesson.words, 1))
        after = chances(throughout, lesson)
    assert after["b"] > before["b"]
    assert chances(resumed, lesson) == after
