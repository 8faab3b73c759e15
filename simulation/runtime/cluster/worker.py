"""An actor with one copy of an agent. Each request carries its lesson, so a restart loses nothing."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from attrs import frozen
from ray import cloudpickle, method

from agents import Choice, Lesson, Place, Trial, Turn, Usage
from domains.stimuli import Integers
from simulation.runtime.context import Resources
from simulation.runtime.log import logging_to
from simulation.study.conditions import plain
from simulation.study.plugins import blaming

RETRIES = 3


@frozen(eq=False)
class Request:
    """Trials of one lesson, by index: (phase, position, stimulus, history as (stimulus, label) pairs)."""

    place: Place
    labels: tuple[str, ...]
    taught: Integers
    words: Integers
    trials: list[tuple[str, int, int, list[tuple[int, str]]]]
    batched: bool


class WorkerContext(Resources):
    """An `agents.Context` whose notes travel back with the answers."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: dict[str, Any] = {}

    def record(self, name: str, value: Any) -> None:
        self.notes[name] = plain(value)

    async def begin_call(self, trial: Trial | None, expected: Usage) -> int:
        raise RuntimeError("An agent that books calls must set paid = True, which keeps it on the driver.")

    def end_call(self, call: int, outcome: str, usage: Usage | None = None) -> None:
        """No call is ever open here."""


class Worker:
    def __init__(self, import_path: Sequence[str], parcel: bytes) -> None:
        # The parcel is opened only now that a user's module can be found.
        sys.path += [folder for folder in import_path if folder not in sys.path]
        self._agent, self._preflight = cloudpickle.loads(parcel)
        self._context = WorkerContext()
        self._started: asyncio.Task[None] | None = None
        self._lessons: dict[Place, asyncio.Task[tuple[Lesson, AsyncExitStack]]] = {}

    async def ready(self) -> None:
        self._started = self._started or asyncio.create_task(self._start())
        await self._started

    async def _start(self) -> None:
        with logging_to(None), blaming(type(self._agent)):
            await self._agent.prepare(self._preflight)
            await self._context.enter_async_context(self._agent.running(self._context))

    async def _begin(self, request: Request) -> tuple[Lesson, AsyncExitStack]:
        lesson = Lesson(request.place, self._preflight.stimuli, request.labels, request.taught, request.words)
        stack = AsyncExitStack()
        await stack.enter_async_context(self._agent.learning(lesson))
        return lesson, stack

    @method(max_task_retries=RETRIES)
    async def answer(self, request: Request) -> tuple[Sequence[Choice], dict[str, Any]]:
        await self.ready()
        agent, items = self._agent, self._preflight.stimuli.items
        with logging_to(None), blaming(type(agent)):
            if request.place not in self._lessons:
                self._lessons[request.place] = asyncio.create_task(self._begin(request))
            lesson, _ = await self._lessons[request.place]
            trials = [
                lesson.trial(phase, position, stimulus, tuple(Turn(items[s], label) for s, label in history))
                for phase, position, stimulus, history in request.trials
            ]
            choices = await agent.choose_batch(trials) if request.batched else [await agent.choose(trials[0])]
        notes, self._context.notes = self._context.notes, {}
        return choices, notes

    async def end(self, place: Place) -> None:
        if begun := self._lessons.pop(place, None):
            await (await begun)[1].aclose()
