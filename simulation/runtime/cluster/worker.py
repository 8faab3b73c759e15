"""An actor with one copy of an agent. Each request carries its lesson, so a restart loses nothing."""

import asyncio
import io
import os
import pickle
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from ray import cloudpickle, method

from agents import Choice, Learner, Lesson, Place, Trial, Usage
from agents.interface import learner_to_ask
from agents.learner import offers
from domains import Stimuli, Stimulus
from simulation.runtime.context import Resources
from simulation.runtime.log import logging_to
from simulation.study.blame import blaming, entering
from simulation.study.values import to_json_value

RETRIES = 3
_ALL_STIMULI = -1


def wrap(records: Any) -> bytes:
    """Lessons and trials in the form that Ray sends objects, but with each stimulus as its index alone."""

    class Wrapper(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if isinstance(value, Stimuli):
                return _ALL_STIMULI
            return value.index if isinstance(value, Stimulus) else None

    buffer = io.BytesIO()
    Wrapper(buffer).dump(records)
    return buffer.getvalue()


def unwrap(parcel: bytes, stimuli: Stimuli) -> Any:
    """The records that `wrap` was given, on the worker's own copy of the `stimuli`."""

    class Unwrapper(pickle.Unpickler):
        def persistent_load(self, index: int) -> Stimuli | Stimulus:
            return stimuli if index == _ALL_STIMULI else stimuli.items[index]

    return Unwrapper(io.BytesIO(parcel)).load()


class WorkerContext(Resources):
    """An `agents.Context` whose notes travel back with the answers."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: dict[str, Any] = {}

    def record(self, name: str, value: Any) -> None:
        self.notes[name] = to_json_value(value)

    async def begin_call(self, trial: Trial | None, expected: Usage) -> int:
        raise RuntimeError("An agent that books calls must set paid = True, which keeps it on the driver.")

    def end_call(self, call: int, outcome: str, usage: Usage | None = None) -> None:
        """No call is ever open here."""


class Worker:
    def __init__(self, import_path: Sequence[str], parcel: bytes, has_gpus: bool) -> None:
        if not has_gpus:
            # Ray leaves all the machine's GPUs visible to an actor that asked for none.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        # The parcel is opened only now that a user's module can be found.
        sys.path += [folder for folder in import_path if folder not in sys.path]
        self._agent, self._preflight = cloudpickle.loads(parcel)
        self._context = WorkerContext()
        self._started: asyncio.Task[None] | None = None
        self._learners: dict[tuple[Place, int], asyncio.Task[tuple[Learner, AsyncExitStack]]] = {}

    async def ready(self) -> None:
        self._started = self._started or asyncio.create_task(self._start())
        await self._started

    async def _start(self) -> None:
        with logging_to(None), blaming(type(self._agent)):
            await self._agent.prepare(self._preflight)
            await self._context.enter_async_context(self._agent.running(self._context))

    async def _learn(self, lesson: Lesson) -> tuple[Learner, AsyncExitStack]:
        stack, agent = AsyncExitStack(), self._agent
        first_seat = self._learners.get((lesson.place, 0))
        if lesson.seat and first_seat and (await first_seat)[0] is agent:
            return agent, stack  # it answers for itself, so it learns once for both seats
        yielded = await stack.enter_async_context(entering(type(agent), partial(agent.learning, lesson)))
        return learner_to_ask(agent, yielded), stack

    @method(max_task_retries=RETRIES)
    async def answer(self, parcel: bytes, is_batch: bool) -> tuple[Sequence[Choice], int, dict[str, Any]]:
        """Answer some trials. Also return the learner's batch size, and what the agent has recorded.

        With the trials come the lessons of the generation's seats on this worker, up to the one that is
        asked. After a restart they are learned again in that order, or the two could wait for each other.
        """
        await self.ready()
        lessons, trials = unwrap(parcel, self._preflight.stimuli)
        with logging_to(None), blaming(type(self._agent)):
            for lesson in lessons:
                if (key := (lesson.place, lesson.seat)) not in self._learners:
                    self._learners[key] = asyncio.create_task(self._learn(lesson))
                learner, _ = await self._learners[key]
            takes_batches = offers(learner, "choose_batch")
            if is_batch and takes_batches:
                choices = await learner.choose_batch(trials)
            else:
                choices = [await learner.choose(trial) for trial in trials]
        notes, self._context.notes = self._context.notes, {}
        return choices, learner.batch_size if takes_batches else 1, notes

    async def end(self, place: Place, seat: int) -> None:
        if learning := self._learners.pop((place, seat), None):
            _, stack = await learning
            await stack.aclose()
