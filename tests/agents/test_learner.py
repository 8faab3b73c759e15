"""Whichever way an agent offers to answer, a subclass's own code is never passed over."""

from contextlib import asynccontextmanager

import pytest

from agents import Agent, Choice, ExemplarAgent, Learner, LogProbAgent, NearestNeighborAgent, SlidingWindow
from domains import InputError
from tests.learners import quick, small_study


class Noisy(NearestNeighborAgent):
    def __init__(self, noise):
        super().__init__()
        self.noise = noise

    async def choose(self, trial):
        if trial.rng.random() < self.noise:
            return Choice(trial.labels[trial.rng.integers(len(trial.labels))])
        return await super().choose(trial)


def labels_of(agents, folder, **chains):
    trials = quick(small_study(agents, stop_on_collapse=False, **chains), folder).trials
    return {name: list(rows.label) for name, rows in trials.query("phase == 'production'").groupby("agent")}


def test_noise_in_a_baselines_choose_changes_that_share_of_its_labels(tmp_path):
    agents = {"plain": NearestNeighborAgent(), "0": Noisy(0), "0.5": Noisy(0.5), "1": Noisy(1)}
    labels = labels_of(agents, tmp_path, vocabulary_sizes=[2], replicates=20, generations=1)
    for noise in ("0", "0.5", "1"):
        changed = sum(a != b for a, b in zip(labels["plain"], labels[noise], strict=True)) / len(
            labels[noise]
        )
        assert changed == pytest.approx(float(noise) / 2, abs=0.08 if float(noise) else 0)


def test_a_subclass_that_only_hands_choose_on_gives_its_baselines_answers(tmp_path):
    class Handing(ExemplarAgent):
        async def choose(self, trial):
            return await super().choose(trial)

    labels = labels_of({"base": ExemplarAgent(c=0.3), "sub": Handing(c=0.3)}, tmp_path)
    assert labels["base"] == labels["sub"]


@pytest.mark.parametrize("shortcut", ["label_phase", "choose_batch"])
def test_an_overridden_shortcut_is_taken_in_place_of_a_faster_one(tmp_path, shortcut):
    async def choose_batch(self, trials):
        return [Choice(trial.labels[0]) for trial in trials]

    def label_phase(self, lesson, phase, stimuli):
        return stimuli * 0

    cls = type("First", (NearestNeighborAgent,), {shortcut: locals()[shortcut]})
    labels = labels_of({"a": cls(memory=SlidingWindow(0))}, tmp_path, vocabulary_sizes=[3], replicates=1)
    assert len(set(labels["a"])) == 1


class Refusing(LogProbAgent):
    async def choose(self, trial):
        raise RuntimeError("asked through choose")


@pytest.mark.slow
def test_a_local_models_subclass_is_asked_through_choose_without_history(tmp_path):
    pytest.importorskip("tests.agents.local.families").build("llama", tmp_path)
    study = small_study({"a": Refusing(tmp_path, memory=SlidingWindow(0))}, replicates=1, generations=1)
    with pytest.raises(InputError, match="asked through choose"):
        quick(study, tmp_path / ".out")


class Constant(Learner):
    def __init__(self, word):
        self.word = word

    async def choose(self, trial):
        return Choice(trial.labels[self.word])


class Yielding(Agent):
    @asynccontextmanager
    async def learning(self, lesson):
        yield Constant(lesson.place.generation % 2)


class Contrary(Yielding):
    async def choose(self, trial):
        label = (await super().choose(trial)).label
        return Choice(trial.labels[1 - trial.labels.index(label)])


def test_each_generation_has_its_own_learner_which_a_subclass_can_wrap(tmp_path):
    agents = {"plain": Yielding(), "contrary": Contrary()}
    labels = labels_of(agents, tmp_path, vocabulary_sizes=[2], replicates=1, generations=2)
    first, second = labels["plain"][:20], labels["plain"][20:]
    assert len(set(first)) == len(set(second)) == 1
    assert first != second
    assert labels["contrary"] == second + first
