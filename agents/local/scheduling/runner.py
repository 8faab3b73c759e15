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
from agents.local.fast_path.steps import Step
from agents.local.fast_path.tuning import KernelChoice
from agents.local.loading import hardware
from agents.local.loading.checkpoint import Checkpoint
from agents.local.loading.hub import one_line
from agents.local.scheduling.budget import CacheBudget
from agents.local.scheduling.thread import ModelThread, drop_locals
from agents.local.scoring.checks import CheckedPath, Pausing, check_fast_path
from agents.local.scoring.model import LoadedModel
from agents.local.scoring.prefix_cache import PrefixCache
from agents.trials import Trial
from domains import InputError, Picture
from domains.stimuli import Floats

# A row with logits takes about as much memory in a pass as this many rows without.
_WANTED_ROW_SIZE = 8


@define(eq=False)
class _Job:
    """A request under way. Its `steps` wait for a pass, and their `scores` for its `work` to go on.

    Jobs with the same `owner` use the same cache, and so run one after another. `finish` hands over the
    result or the error, and is called on the event loop.
    """

    owner: Hashable
    work: Generator[Any, Any, Any]
    future: asyncio.Future[Any]
    steps: list[Step] = Factory(list)
    scores: list[list[Floats]] | None = None
    finish: Callable[[], None] | None = None


class ModelRunner:
    """Runs requests a pass at a time, so that a cancelled one ends within a pass."""

    def __init__(self, thread: ModelThread, loaded: LoadedModel, device: str) -> None:
        self.thread, self.loaded = thread, loaded
        limits = hardware.limits_of(device)
        self.budget = CacheBudget(limits.learners)
        self.spare_bytes = hardware.memory_for_caches({weight.device for weight in loaded.model.parameters()})
        self._rows = self._most_rows = limits.shared_rows
        self._paths: dict[bool, CheckedPath] = {}
        self._jobs: list[_Job] = []
        self._serving: asyncio.Task[None] | None = None

    @classmethod
    @asynccontextmanager
    async def open(
        cls, name: str, revision: str, dtype: str, device: str, kernels: KernelChoice | None
    ) -> AsyncIterator["ModelRunner"]:
        hardware.require_device(device)
        thread = ModelThread()
        try:
            loaded = await thread.call(
                partial(LoadedModel, Checkpoint(name, revision), dtype, device, kernels)
            )
            async with aclosing(cls(thread, loaded, device)) as runner:
                yield runner
        finally:
            thread.close()
            gc.collect()
            torch.cuda.empty_cache()

    async def aclose(self) -> None:
        """Wait out the pass under way, then let go of the weights, whoever still holds the runner."""
        for job in self._jobs:
            job.future.cancel()
        if self._serving:
            await asyncio.wait([self._serving])
        self.loaded.release()

    async def path(self, with_pictures: bool) -> CheckedPath:
        """The path that prompts with, or without, pictures take. It is checked when first asked for."""

        def check() -> Pausing[CheckedPath]:
            if with_pictures not in self._paths:
                self._paths[with_pictures] = yield from check_fast_path(self.loaded, with_pictures)
            return self._paths[with_pictures]

        return self._paths.get(with_pictures) or await self._submit(self, check())

    async def score(self, cache: PrefixCache, trials: Sequence[Trial]) -> list[Floats]:
        """The label scores (k,) of trials that `PrefixCache.score` can take together."""
        stimuli = [trial.stimulus for trial in trials]
        stimuli += [turn.stimulus for turn in (*trials[0].examples, *trials[0].history)]
        has_pictures = any(isinstance(stimulus.shown, Picture) for stimulus in stimuli)
        path = await self.path(has_pictures and self.loaded.checkpoint.takes_images)
        return await self._submit(cache, cache.score(self.loaded, path.name, trials))

    async def _submit(self, owner: Hashable, work: Generator[Any, Any, Any]) -> Any:
        job = _Job(owner, work, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return await job.future

    async def _serve(self) -> None:
        while jobs := self._next_jobs():
            await self.thread.call(partial(self._advance, jobs))
            for job in jobs:
                if job.finish and not job.future.done():
                    job.finish()
            # Let the chains just answered ask again, in time to share the next pass.
            await asyncio.sleep(0)

    def _next_jobs(self) -> list[_Job]:
        """The oldest job or, where passes are shared, the oldest of each cache."""
        self._jobs = [job for job in self._jobs if not job.future.done()]
        if not self._most_rows:
            return self._jobs[:1]
        oldest: dict[Hashable, _Job] = {}
        for job in self._jobs:
            oldest.setdefault(job.owner, job)
        return list(oldest.values())

    def _advance(self, jobs: Sequence[_Job]) -> None:
        """On the thread: take the jobs to their next steps, and make one pass of those that fit."""
        for job in jobs:
            if not job.steps:
                self._resume(job)
                if not job.steps and not job.finish:
                    # It made a pass of its own: on a picture, or off the fast path.
                    return
        waiting = [(job, step) for job in jobs for step in job.steps]
        sizes = list(
            accumulate(len(step.tree) + _WANTED_ROW_SIZE * len(step.tree.wanted) for _, step in waiting)
        )
        waiting = waiting[: max(sum(size <= self._rows for size in sizes), 1)]
        if not waiting:
            return
        try:
            scores = self.loaded.run_steps([step for _, step in waiting])
        except Exception as error:
            if len(waiting) > 1 and hardware.is_out_of_memory(error):
                self._rows = sizes[len(waiting) - 1] // 2
                return
            for job, _ in waiting:
                self._fail(job, error)
            return
        # A shortage of memory may pass, so try a little more each time.
        self._rows = min(self._rows + self._rows // 64 + 1, self._most_rows)
        for (job, step), score in zip(waiting, scores, strict=True):
            job.steps.remove(step)
            job.scores = [*(job.scores or []), score]
            if not job.steps and step.tree.prompts[0].labels:
                # This is most often the job's last pass, and its answer should not wait for another's.
                self._resume(job)

    def _resume(self, job: _Job) -> None:
        scores, job.scores = job.scores, None
        try:
            job.steps = list(job.work.send(scores) or ())
        except StopIteration as done:
            job.finish = partial(job.future.set_result, done.value)
        except Exception as error:
            self._fail(job, error)

    def _fail(self, job: _Job, error: Exception) -> None:
        drop_locals(error)
        if not isinstance(error, AgentStopped | InputError):
            cause, name = error, self.loaded.checkpoint.name
            advice = "Set a lower cache_gb, or use a smaller dtype or a shorter window."
            what = f"ran out of memory. {advice}" if hardware.is_out_of_memory(error) else "failed."
            error = AgentStopped(f"{name} {what} {one_line(cause)}")
            error.__cause__ = cause
        job.steps, job.finish = [], partial(job.future.set_exception, error)
