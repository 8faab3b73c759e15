"""One model's thread, and the order in which the requests of all its chains get their passes."""

import asyncio
import gc
from collections.abc import AsyncIterator, Callable, Generator, Hashable, Sequence
from contextlib import aclosing, asynccontextmanager
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from attrs import Factory, define

from agents.errors import AgentStopped
from agents.local import hardware
from agents.local.checkpoint import Checkpoint
from agents.local.gate import Gate
from agents.local.hub import brief
from agents.local.network import Network
from agents.local.probe import fault_of
from agents.local.steps import Step
from agents.local.thread import Thread, drop_locals
from agents.local.workspace import Workspace
from agents.trials import Trial
from domains import InputError, Picture
from domains.stimuli import Floats


@define(eq=False)
class _Job:
    """A request under way. `steps` await a pass, after which `scores` await the request."""

    owner: Hashable
    work: Generator[Any, Any, Any]
    future: asyncio.Future[Any]
    steps: list[Step] = Factory(list)
    scores: list[Floats] | None = None
    settle: Callable[[], None] | None = None


class Worker:
    """Runs requests a pass at a time, so that a cancelled one ends within a pass."""

    def __init__(self, thread: Thread, network: Network, device: str) -> None:
        self.thread, self.network = thread, network
        pace = hardware.pace_of(device)
        self.gate = Gate(pace.generations)
        self._tokens = self._most_tokens = pace.tokens
        self._faults: dict[bool, str | None] = {}
        self._jobs: list[_Job] = []
        self._pump: asyncio.Task[None] | None = None

    @property
    def _shares(self) -> bool:
        return self._most_tokens > 0

    @classmethod
    @asynccontextmanager
    async def open(cls, name: str, revision: str, dtype: str, device: str) -> AsyncIterator["Worker"]:
        hardware.require_device(device)
        thread = Thread()
        try:
            network = await thread.call(partial(Network, Checkpoint(name, revision), dtype, device))
            async with aclosing(cls(thread, network, device)) as worker:
                yield worker
        finally:
            thread.close()
            gc.collect()
            torch.cuda.empty_cache()

    async def aclose(self) -> None:
        """Wait out the pass under way, then let go of the weights, whoever still holds the worker."""
        for job in self._jobs:
            job.future.cancel()
        if self._pump:
            await asyncio.wait([self._pump])
        self.network.features.clear()
        del self.network.model

    async def fault(self, pictures: bool) -> str | None:
        """Why prompts with, or without, pictures take the plain path; None if they take the fast one."""

        def check() -> Generator[None, None, str | None]:
            if pictures not in self._faults:
                self._faults[pictures] = yield from fault_of(self.network, pictures)
            return self._faults[pictures]

        return self._faults[pictures] if pictures in self._faults else await self._submit(self, check())

    async def score(self, workspace: Workspace, trials: Sequence[Trial]) -> list[Floats]:
        stimuli = [trial.stimulus for trial in trials]
        stimuli += [turn.stimulus for turn in (*trials[0].examples, *trials[0].history)]
        pictures = self.network.checkpoint.sees and any(isinstance(s.shown, Picture) for s in stimuli)
        path = workspace.plain if await self.fault(pictures) else workspace.fast
        return await self._submit(workspace, path(self.network, trials))

    async def _submit(self, owner: Hashable, work: Generator[Any, Any, Any]) -> Any:
        job = _Job(owner, work, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._serve())
        return await job.future

    async def _serve(self) -> None:
        while jobs := self._next():
            await self.thread.call(partial(self._advance, jobs))
            for job in jobs:
                if job.settle and not job.future.done():
                    job.settle()
            # Let the chains just answered ask again, in time to share the next pass.
            await asyncio.sleep(0)

    def _next(self) -> list[_Job]:
        """The oldest job or, where passes are shared, the oldest of each cache."""
        self._jobs = [job for job in self._jobs if not job.future.done()]
        oldest: dict[Hashable, _Job] = {}
        for job in self._jobs:
            oldest.setdefault(job.owner, job)
        return list(oldest.values())[: None if self._shares else 1]

    def _advance(self, jobs: Sequence[_Job]) -> None:
        """On the thread: take the jobs to their next steps, and make one pass of those that fit."""
        for job in jobs:
            if not job.steps:
                self._resume(job)
                if not job.steps and not job.settle:
                    # It made a pass of its own, on an image or on the plain path.
                    return
        waiting = [(job, step) for job in jobs for step in job.steps]
        if self._shares:
            fit = sum(rows <= self._tokens for rows in accumulate(len(step.tokens) for _, step in waiting))
            waiting = waiting[: max(fit, 1)]
        if not waiting:
            return
        try:
            scores = self.network.run([step for _, step in waiting])
        except Exception as error:
            if self._shares and len(waiting) > 1 and hardware.is_out_of_memory(error):
                self._tokens = sum(len(step.tokens) for _, step in waiting) // 2
                return
            for job, _ in waiting:
                self._fail(job, error)
            return
        # A shortage of memory may pass, so try a little more each time.
        self._tokens = min(self._tokens + self._tokens // 64 + 1, self._most_tokens)
        for (job, step), score in zip(waiting, scores, strict=True):
            job.steps.remove(step)
            job.scores = [*(job.scores or []), score]
            if not job.steps and step.prompt.labels:
                # This is most often the job's last pass, and its answer should not wait for another's.
                self._resume(job)

    def _resume(self, job: _Job) -> None:
        scores, job.scores = job.scores, None
        try:
            job.steps = list(job.work.send(scores) or ())
        except StopIteration as done:
            job.settle = partial(job.future.set_result, done.value)
        except Exception as error:
            self._fail(job, error)

    def _fail(self, job: _Job, error: Exception) -> None:
        drop_locals(error)
        if not isinstance(error, AgentStopped | InputError):
            cause, name = error, self.network.checkpoint.name
            advice = "Lower cache_gb, or use a smaller dtype or a shorter window."
            what = f"ran out of memory. {advice}" if hardware.is_out_of_memory(error) else "failed."
            error = AgentStopped(f"{name} {what} {brief(cause)}")
            error.__cause__ = cause
        job.steps, job.settle = [], partial(job.future.set_exception, error)
