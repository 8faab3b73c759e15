"""Which conditions run at the same time, on which event loop, and how each is brought to a stop."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from itertools import groupby

import structlog
from attrs import Factory, define, evolve

from simulation.experiment.procedure import Procedure
from simulation.runtime.agenda import Assignment, Member
from simulation.runtime.budget import Ledger
from simulation.runtime.chains import ChainRunner
from simulation.runtime.concurrency import on_new_loop
from simulation.runtime.context import Resources, RunContext
from simulation.runtime.progress import ProgressDisplay
from simulation.runtime.stopping import ConditionState, LaunchState
from simulation.runtime.stopwatch import TIMING_NOTE, Stopwatch
from simulation.store import Writer
from simulation.study.blame import entering

POLL_SECONDS = 0.05


def _exclusive_keys(members: Sequence[Member]) -> frozenset[Hashable]:
    return frozenset(member.agent.exclusive for member in members) - {None}


def _lanes(agenda: Sequence[Assignment]) -> list[list[Assignment]]:
    """The conditions for each event loop: users' paid agents, the rest that may block, weights, and servers.

    A user's paid agent comes first, because its client may belong to the caller's loop.
    """
    weights = [each for each in agenda if _exclusive_keys(each.members)]
    servers = [
        each
        for each in agenda
        if any(m.agent.never_blocks and m.agent.exclusive is None for m in each.members)
    ]
    apart = {*weights, *servers}
    paid = [each for each in agenda if each not in apart and any(m.agent.paid for m in each.members)]
    placed = {*apart, *paid}
    others = [each for each in agenda if each not in placed]
    if set(weights) & set(servers):  # a mixed condition shares a limiter with some, and weights with others
        weights, servers = [each for each in agenda if each in apart], []
    return [lane for lane in (paid, others, weights, servers) if lane]


@define(eq=False)
class Scheduler:
    """Runs the conditions of one launch."""

    procedure: Procedure
    state: LaunchState
    writer: Writer
    ledger: Ledger
    display: ProgressDisplay
    _contexts: list[RunContext] = Factory(list)

    @property
    def calls_in_flight(self) -> int:
        return sum(len(context.open_calls) for context in self._contexts)

    async def run(self, agenda: Sequence[Assignment]) -> None:
        """The first lane stays on the caller's loop, and each of the others gets its own."""
        if self.procedure.is_pilot:  # its conditions are timed, so none may slow another
            for assignment in agenda:
                await self._run_lane([assignment])
            return
        lanes = _lanes(agenda)
        await asyncio.gather(*map(self._run_lane_apart, lanes[1:]), *map(self._run_lane, lanes[:1]))

    async def _run_lane_apart(self, agenda: Sequence[Assignment]) -> None:
        with self._failing_in_order():
            await asyncio.wrap_future(on_new_loop(self._run_lane(agenda)))

    @contextmanager
    def _failing_in_order(self) -> Iterator[None]:
        """Let an error stop the launch. If it were raised, the store would close on the calls in flight."""
        try:
            yield
        except Exception as error:
            self.state.fail(error)

    @asynccontextmanager
    async def _resources(self) -> AsyncIterator[Resources]:
        with self._failing_in_order():
            async with Resources() as resources:
                yield resources

    async def _run_lane(self, agenda: Sequence[Assignment]) -> None:
        """Conditions with different weights take turns, and all the others run beside them."""
        groups: defaultdict[frozenset[Hashable], list[Assignment]] = defaultdict(list)
        for assignment in agenda:
            groups[_exclusive_keys(assignment.members)].append(assignment)
        light = groups.pop(frozenset(), [])
        async with self._resources() as lasting:

            async def in_turn() -> None:
                for keys, group in groups.items():
                    # Conditions that swap their models would each hold a different one, so they take turns.
                    for together in [group] if len(keys) == 1 else [[each] for each in group]:
                        async with self._resources() as weights:
                            await asyncio.gather(
                                *(self._supervise(each, lasting, weights) for each in together)
                            )

            await asyncio.gather(in_turn(), *(self._supervise(each, lasting, lasting) for each in light))

    async def _supervise(self, assignment: Assignment, lasting: Resources, weights: Resources) -> None:
        """Run a condition. Once it is to stop, wait for the calls that are paid for, then cancel the rest."""
        state = ConditionState(assignment.name, self.state, partial(self._keep_reason, assignment.own))
        if state.is_stopping:
            return
        chain_ids = {(chain.size, chain.replicate): chain.id for chain in assignment.chains}
        contexts = {}
        for member in assignment.members:
            resources = lasting if member.agent.exclusive is None else weights
            contexts[member] = RunContext(member, state, self.writer, self.ledger, resources, chain_ids)
        self._contexts += contexts.values()
        advance = partial(self.display.advance, assignment.name)
        runner = ChainRunner(self.procedure, assignment, state, self.writer, contexts, advance)
        task = asyncio.create_task(self._run_condition(runner))
        while not task.done():
            await asyncio.wait([task], timeout=POLL_SECONDS)
            is_owed_answers = any(context.is_owed_answers for context in contexts.values())
            if state.is_stopping and (self.state.is_abandoned or not is_owed_answers):
                task.cancel()
                await asyncio.wait([task])

    async def _run_condition(self, runner: ChainRunner) -> None:
        structlog.contextvars.bind_contextvars(agent=runner.assignment.name)
        try:
            if len(_exclusive_keys(runner.assignment.members)) > 1:
                await self._run_with_models_in_turn(runner)
            else:
                async with _running(list(runner.contexts.values())):
                    if self.procedure.is_pilot:
                        await _run_timed(runner)
                    else:
                        await runner.run_until(self.procedure.generations)
        except Exception as error:
            runner.state.halt(error)

    async def _run_with_models_in_turn(self, runner: ChainRunner) -> None:
        """Take a mixed condition's chains through each generation together, with only its models loaded."""
        assignment = runner.assignment

        def models_of(generation: int) -> set[Member]:
            return {member for member in assignment.seated(generation) if member.agent.exclusive is not None}

        others = [context for member, context in runner.contexts.items() if member.agent.exclusive is None]
        async with _running(others):
            for models, generations in groupby(range(1, self.procedure.generations + 1), models_of):
                last = max(generations)
                has_work = any(chain.progress.generation < last for chain in assignment.open_chains)
                if has_work and not runner.state.is_stopping:
                    async with Resources() as weights:
                        for member in models:
                            runner.contexts[member].resources = weights
                        async with _running([runner.contexts[member] for member in models]):
                            await runner.run_until(last)

    def _keep_reason(self, own: Member, reason: str) -> None:
        own.record = evolve(own.record, stopped=reason)
        self.writer.put("conditions", own.record.row)


async def _run_timed(runner: ChainRunner) -> None:
    """Run a pilot's condition, whose model has been loaded, and record how long its trials took."""
    own = runner.assignment.own
    runner.stopwatch = Stopwatch(own.record.notes.get(TIMING_NOTE, []))
    try:
        await runner.run_until(runner.procedure.generations)
    finally:
        runner.contexts[own].record(TIMING_NOTE, runner.stopwatch.rows)


@asynccontextmanager
async def _running(contexts: Sequence[RunContext]) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        for context in contexts:
            hook = partial(context.member.agent.running, context)
            await stack.enter_async_context(entering(type(context.member.condition.agent), hook))
        yield
