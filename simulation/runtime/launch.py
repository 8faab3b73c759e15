"""One launch of a run: check everything, run the conditions, and stop without losing an answer."""

import asyncio
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import structlog
from filelock import FileLock, Timeout

from agents import Agent, AgentStopped, Preflight, VectorAgent
from domains import InputError
from simulation.analysis.scorer import Scorer
from simulation.cli.terminal import Meter
from simulation.experiment.procedure import Procedure
from simulation.runtime.context import Ledger, Resources, RunContext
from simulation.runtime.engine import Transmission
from simulation.runtime.log import logging_to
from simulation.runtime.resume import Manifest
from simulation.store import StoredRun, StoreError, Writer
from simulation.store.schema import FILE_NAME
from simulation.study.conditions import Condition, conditions_of
from simulation.study.objects import Study
from simulation.study.plugins import blame

log = structlog.get_logger()

POLL_SECONDS = 0.05
INTERRUPT_GRACE_SECONDS = 3.0


def check_budget(study: Study, conditions: Sequence[Condition]) -> None:
    for condition in conditions:
        if study.budget.max_cost is not None and condition.agent.paid and condition.prices is None:
            raise InputError(f"budget.max_cost needs prices for the agent {condition.name!r}.")


class Launch(ExitStack):
    """Building one checks the study and locks its folder; leaving it frees the folder."""

    def __init__(
        self, study: Study, folder: Path, only: Sequence[str], cluster: str | None, progress: bool
    ) -> None:
        super().__init__()
        self._study, self.folder = study, folder
        self._procedure = Procedure.of(study)
        self._conditions = conditions_of(study, self._procedure, only)
        check_budget(study, self._conditions)
        self._scorer = Scorer.of_domain(study.domain, study.scoring)
        self._meter = Meter(progress)
        self._contexts: list[RunContext] = []
        self._interrupted: float | None = None
        self._stand_in: Callable[[Agent, Preflight, int], Agent] | None = None
        self.failure: InputError | None = None
        with ExitStack() as stack:
            stack.enter_context(_lock(folder))
            self._stored = StoredRun.open(folder, missing_ok=True)
            self._manifest = Manifest(self._stored, study.domain, self._procedure, self._conditions)
            if cluster:
                from simulation.runtime.cluster import connect

                self._stand_in = stack.enter_context(connect(cluster))
            self.push(stack.pop_all())

    def interrupt(self) -> None:
        """Ask for a stop within seconds. Any thread may call this."""
        self._interrupted = self._interrupted or time.monotonic()
        self._stop_all()

    def _stop_all(self) -> None:
        for context in self._contexts:
            context.stopping = True

    def _fail(self, error: InputError) -> None:
        self.failure = self.failure or error
        self._stop_all()

    async def run(self) -> None:
        """Run until all is done or stopped. An error met on the way is left in `failure`."""
        with logging_to(self.folder / "events.jsonl", echo=self._meter.visible):
            ready = await self._prepare()
            if self._interrupted:
                return
            writer = Writer(self.folder / FILE_NAME, self._fail)
            self._manifest.write(writer, self._study, self._scorer)
            ledger = self._ledger()
            del self._stored
            lanes: defaultdict[Hashable, list[tuple[Condition, Agent]]] = defaultdict(list)
            for condition, agent in ready:
                lanes[agent.exclusive].append((condition, agent))
            together = partial(self._run_together, writer, ledger)

            async def in_turn(groups: Sequence[list[tuple[Condition, Agent]]]) -> None:
                for group in groups:
                    await together(group)

            log.info("run started", agents=[condition.name for condition, _ in ready])
            try:
                with self._meter:
                    await asyncio.gather(together(lanes.pop(None, [])), in_turn(list(lanes.values())))
            finally:
                writer.close()
            log.info(
                "run ended", interrupted=bool(self._interrupted), error=self.failure and str(self.failure)
            )

    def _ledger(self) -> Ledger:
        """What earlier launches spent, at today's prices."""
        ledger = Ledger(self._study.budget)
        for old, outcomes, usage in self._stored.spending():
            prices = self._manifest.records.get(old.name, old).prices
            ledger.calls += sum(outcomes.values())
            ledger.cost += prices.cost(usage) if prices else 0.0
        return ledger

    async def _prepare(self) -> list[tuple[Condition, Agent]]:
        """The conditions that have work and can do it, each with the agent that is to answer for it."""
        ready, reasons = [], []
        for condition in self._conditions:
            agent, record = condition.agent, self._manifest.records[condition.name]
            chains = self._manifest.unfinished[condition.name]
            if not chains or self._interrupted:
                continue
            preflight = condition.preflight(self._procedure, recorded=record.facts | record.notes)
            try:
                self._manifest.settle(condition.name, await condition.prepare(preflight))
            except AgentStopped as reason:
                record.stopped = str(reason)
                reasons.append(f"{condition.name}: {reason}")
                continue
            if self._stand_in and not (agent.paid or isinstance(agent, VectorAgent)):
                preflight.recorded = record.facts | record.notes
                agent = self._stand_in(agent, preflight, len(chains))
            ready.append((condition, agent))
            trials = self._procedure.trials
            left = sum(
                (c.generations - done.generation) * trials(c.size) - done.answered for c, done in chains
            )
            self._meter.add(condition.name, left, condition.agent.caveat)
        if len(reasons) == len(self._conditions):
            raise InputError("\n".join(reasons))
        return ready

    async def _run_together(
        self, writer: Writer, ledger: Ledger, group: Sequence[tuple[Condition, Agent]]
    ) -> None:
        async with Resources() as resources:
            runs = []
            for condition, agent in group:
                chains = self._manifest.unfinished[condition.name]
                record = self._manifest.records[condition.name]
                context = RunContext(record, writer, ledger, resources, [chain for chain, _ in chains])
                self._contexts.append(context)
                halt, advance = (
                    partial(self._halt, condition, context),
                    partial(self._meter.advance, condition.name),
                )
                runs.append(Transmission(self._procedure, condition, agent, context, chains, halt, advance))
            if not (self._interrupted or self.failure):
                await asyncio.gather(*map(self._supervise, runs))

    def _halt(self, condition: Condition, context: RunContext, error: Exception) -> None:
        """A stopped agent stops its own chains; any other error stops the run."""
        if not isinstance(error, AgentStopped | InputError):
            error = blame(error, type(condition.agent))
            log.error("agent failed", traceback="".join(traceback.format_exception(error)))
        if isinstance(error, InputError):
            named = InputError(f"{condition.name}: {error}")
            named.__cause__ = error.__cause__
            self._fail(error if isinstance(error, StoreError) else named)
        elif context.stopping:
            return
        context.stopping = True
        if not context.condition.stopped:
            context.condition.stopped = str(error)
            context.writer.put("conditions", context.condition.row)
            log.error("agent stopped", reason=str(error))

    async def _supervise(self, transmission: Transmission) -> None:
        """Run a condition. Once it is to stop, wait for the calls that are paid for, then cancel the rest."""
        context = transmission.context

        async def work() -> None:
            structlog.contextvars.bind_contextvars(agent=transmission.condition.name)
            try:
                async with transmission.agent.running(context):
                    await transmission.run()
            except Exception as error:
                transmission.halt(error)

        task = asyncio.create_task(work())
        while not task.done():
            await asyncio.wait([task], timeout=POLL_SECONDS)
            out_of_time = self._interrupted and time.monotonic() - self._interrupted > INTERRUPT_GRACE_SECONDS
            if context.stopping and (out_of_time or not context.has_open_calls):
                task.cancel()
                await asyncio.wait([task])


def _lock(folder: Path) -> Any:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / "run.lock", thread_local=False).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another process is running in {folder}. `status` can read it meanwhile.") from None
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another output folder."
        ) from error
