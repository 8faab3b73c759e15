"""A worker that loses its state. There is no cluster here: the actor is an object in this process."""

import asyncio
from types import SimpleNamespace

import pytest
from attrs import evolve

from tests.agents.local.harness import Context, comprehension, lesson_of, preflight_of
from tests.learners import Parking


class ActorInProcess:
    """Stands for the class that Ray makes of `kind`, and for its one actor."""

    def __init__(self, kind):
        self._kind = kind

    def options(self, **_):
        return self

    def remote(self, import_path, parcel, has_gpus):
        self._arguments = (import_path, parcel, True)  # a worker without GPUs would hide this process's
        self.restart()
        return self

    def restart(self):
        self._worker = self._kind(*self._arguments)

    def __getattr__(self, name):
        method = getattr(self._worker, name)
        return SimpleNamespace(remote=lambda *arguments: asyncio.create_task(method(*arguments)))


async def test_a_restarted_worker_seats_the_learner_before_its_partner(monkeypatch):
    ray = pytest.importorskip("ray")
    from simulation.runtime.cluster.remote import RemoteAgent, Worker

    actor, machine = ActorInProcess(Worker), {"CPU": 1}
    monkeypatch.setattr(ray, "remote", lambda kind: actor)
    monkeypatch.setattr(ray, "kill", lambda actor: None)
    monkeypatch.setattr(ray, "cluster_resources", lambda: machine)
    monkeypatch.setattr(ray, "nodes", lambda: [{"Resources": machine}])
    agent, lesson = Parking(), lesson_of()
    stand_in, trial = RemoteAgent(agent, preflight_of(agent, lesson), chains=1), comprehension(lesson)[0]
    async with (
        stand_in.running(Context()),
        stand_in.learning(lesson) as learner,
        stand_in.learning(evolve(lesson, seat=1)) as partner,
    ):
        before = [await partner.choose(trial), await learner.choose(trial)]
        actor.restart()
        assert [await partner.choose(trial), await learner.choose(trial)] == before
