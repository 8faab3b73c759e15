"""A failure is put down to whoever caused it, and never passes for success."""

import asyncio
import sys
from contextlib import asynccontextmanager

import pytest

from agents import NearestNeighborAgent, VectorAgent
from domains import InputError
from simulation import Results
from simulation.store import Writer
from tests.learners import Wanderer, quick, small_study


class Quitter(Wanderer):
    """Calls `sys.exit` in the hook that `where` names."""

    def __init__(self, where):
        super().__init__()
        self.where = where

    def reach(self, hook):
        if hook == self.where:
            sys.exit()

    async def prepare(self, preflight):
        self.reach("prepare")
        return {}

    @asynccontextmanager
    async def running(self, context):
        self.reach("running")
        yield

    @asynccontextmanager
    async def learning(self, lesson):
        self.reach("learning")
        yield
        self.reach("the end of learning")

    async def choose(self, trial):
        async def task():
            self.reach("a task")

        if trial.place.generation == 2:
            self.reach("choose")
            await asyncio.create_task(task())
        return await super().choose(trial)


class QuittingInBulk(VectorAgent):
    async def choose(self, trial):
        sys.exit()

    def label_phase(self, lesson, phase, stimuli):
        sys.exit()


HOOKS = ["prepare", "running", "learning", "the end of learning", "choose", "a task"]


@pytest.mark.parametrize("agent", [*map(Quitter, HOOKS), QuittingInBulk()], ids=[*HOOKS, "label_phase"])
def test_sys_exit_in_a_plug_in_is_an_error_that_keeps_the_answers(tmp_path, agent):
    with pytest.raises(InputError, match=r"called sys\.exit"):
        quick(small_study({"a": agent}, replicates=1, vocabulary_sizes=[2]), tmp_path)
    if getattr(agent, "where", "") in ("choose", "a task"):
        assert Results(tmp_path).status[0].answered == 24


@pytest.mark.parametrize("agent", [Quitter("nowhere"), NearestNeighborAgent()], ids=["plug-in", "baseline"])
def test_a_fault_of_ours_is_not_put_down_to_the_agent(tmp_path, monkeypatch, agent):
    monkeypatch.setattr(Writer, "put_phase", lambda *arguments: {}[arguments[3]] if arguments[3] else None)
    with pytest.raises(KeyError) as caught:
        quick(small_study({"a": agent}), tmp_path)
    assert "fault in iicll itself" in caught.value.__notes__[0]


def test_a_fault_within_a_built_in_agent_is_ours(tmp_path, monkeypatch):
    monkeypatch.setattr("agents.baselines._distances", None)
    with pytest.raises(TypeError) as caught:
        quick(small_study({"a": NearestNeighborAgent()}), tmp_path)
    assert "fault in iicll itself" in caught.value.__notes__[0]
