"""An agent's stand-in on the driver: it keeps each generation with one actor, which holds its prefix."""

import asyncio
import math
import sys
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from agents import Agent, AgentStopped, Choice, Context, Learner, Lesson, Place, Preflight, Trial
from domains import InputError
from simulation.runtime.cluster.worker import RETRIES, Worker, wrap

# Ray queues an actor's calls past this many, and a queued call may be the one that frees a prefix.
CALLS_AT_ONCE = 10_000


class RemoteAgent(Agent):
    """Asks for as many actors as the cluster can hold, up to one a chain, and uses each once it is up."""

    def __init__(self, agent: Agent, preflight: Preflight, chains: int) -> None:
        self._agent, self._preflight = agent, preflight
        have, self._gpus = ray.cluster_resources(), agent.gpus
        if not agent.gpus and agent.prefers_gpu and have.get("GPU"):
            self._gpus = 1
        asked = {"CPU": agent.cpus, "GPU": self._gpus}
        room = min((int(have.get(name, 0) / count) for name, count in asked.items() if count > 0), default=0)
        if not room or min(asked.values()) < 0:
            raise InputError(
                f"{type(agent).__name__} asks for cpus = {agent.cpus:g} and gpus = {self._gpus:g} a worker, "
                f"and the cluster has {have.get('CPU', 0):g} and {have.get('GPU', 0):g}."
            )
        if not any(all(node["Resources"].get(n, 0) >= c for n, c in asked.items()) for node in ray.nodes()):
            raise InputError(f"No one machine has the cpus and gpus that {type(agent).__name__} asks for.")
        self._workers = min(room, chains)
        self._places_each = math.ceil(chains / self._workers)
        self._placed: dict[Place, tuple[Any, Lesson]] = {}

    @property
    def exclusive(self) -> Hashable | None:
        return self._agent.exclusive

    @asynccontextmanager
    async def running(self, context: Context) -> AsyncIterator[None]:
        agent, self._context = self._agent, context
        kind = ray.remote(Worker).options(
            num_cpus=agent.cpus,
            num_gpus=self._gpus,
            max_restarts=-1,
            max_concurrency=CALLS_AT_ONCE,
        )
        parcel = ray.cloudpickle.dumps((agent, self._preflight))
        actors: list[Any] = [kind.remote(sys.path, parcel, self._gpus > 0) for _ in range(self._workers)]
        self._places: asyncio.Queue[Any] = asyncio.Queue()
        starts = [asyncio.create_task(self._offer_places(actor)) for actor in actors]
        try:
            yield
        finally:
            for start, actor in zip(starts, actors, strict=True):
                start.cancel()
                ray.kill(actor)

    async def _offer_places(self, actor: Any) -> None:
        # If it could not start, the first request that it gets reports why.
        await asyncio.gather(actor.ready.remote(), return_exceptions=True)
        for _ in range(self._places_each):
            self._places.put_nowait(actor)

    @asynccontextmanager
    async def learning(self, lesson: Lesson) -> AsyncIterator[Learner]:
        # A generation's second learner joins its first, or both could wait for a place for ever.
        if lesson.seat and lesson.place in self._placed:
            actor, first_lesson = self._placed[lesson.place]
            lessons, is_first = [first_lesson, lesson], False
        else:
            actor, lessons, is_first = await self._places.get(), [lesson], True
            self._placed[lesson.place] = actor, lesson
        learner = RemoteLearner(actor, lessons, self._context)
        try:
            await learner.start()
            yield learner
        finally:
            actor.end.remote(lesson.place, lesson.seat)
            if is_first:
                del self._placed[lesson.place]
                self._places.put_nowait(actor)


class RemoteLearner(Learner):
    """One generation's learner, which lives on `actor`. `lessons` are as in `Worker.answer`."""

    def __init__(self, actor: Any, lessons: Sequence[Lesson], context: Context) -> None:
        self._actor, self._lessons, self._context = actor, lessons, context
        self._batch_size = 1

    async def start(self) -> None:
        """Have the actor make the learner, which decides the size of its batches."""
        await self._ask([], is_batch=False)

    @property
    def batch_size(self) -> int:
        return self._batch_size

    async def choose(self, trial: Trial) -> Choice:
        return (await self._ask([trial], is_batch=False))[0]

    async def choose_batch(self, trials: Sequence[Trial]) -> Sequence[Choice]:
        return await self._ask(trials, is_batch=True)

    async def _ask(self, trials: Sequence[Trial], is_batch: bool) -> Sequence[Choice]:
        try:
            reply = await self._actor.answer.remote(wrap((self._lessons, trials)), is_batch)
        except RayTaskError as error:
            raise error.cause from None
        except RayError as error:
            raise AgentStopped(f"A worker failed, and {RETRIES} restarts did not help: {error}") from error
        choices, self._batch_size, notes = reply
        for name, value in notes.items():
            self._context.record(name, value)
        return choices
