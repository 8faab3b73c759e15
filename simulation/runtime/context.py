"""What a run lends to an agent while it works: shared resources, its record, and the budget."""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

from attrs import Factory, astuple, define, evolve

from agents import AgentStopped, Trial, Usage
from agents.randomness import code_of
from simulation.runtime.agenda import Member
from simulation.runtime.budget import Ledger
from simulation.runtime.stopping import ConditionState
from simulation.store import CallRecord, Writer
from simulation.store.records import MOST_STORED_TOKENS, NOT_SENT
from simulation.study.blame import entering
from simulation.study.values import to_json_value

T = TypeVar("T")
TrialKey = tuple[int | None, ...]  # the chain's id, the generation, the phase's code and the position


class Resources(AsyncExitStack):
    """Weights, clients and limiters, each opened once for all the conditions that run together."""

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, asyncio.Lock] = {}

    async def share(self, key: Hashable, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._open:
                self._open[key] = await self.enter_async_context(open())
                self.callback(self._open.pop, key)
            return self._open[key]


@define(eq=False)
class RunContext:
    """One member's `agents.Context`. `chain_ids` are its condition's, by vocabulary size and replicate."""

    member: Member
    state: ConditionState
    writer: Writer
    ledger: Ledger
    resources: Resources
    chain_ids: Mapping[tuple[int, int], int] = Factory(dict)
    open_calls: dict[int, CallRecord] = Factory(dict)
    # The paid trials that are being asked, and whether a call has brought each its answer.
    _is_answered: dict[TrialKey, bool] = Factory(dict)

    @property
    def is_owed_answers(self) -> bool:
        """Whether to cancel its trials now would lose something that is paid for."""
        return bool(self.open_calls) or any(self._is_answered.values())

    @contextmanager
    def asking(self, trials: Sequence[Trial]) -> Iterator[None]:
        """Mark a paid agent's `trials` as under way, since it may await more after it has ended a call."""
        keys = [self._key_of(trial) for trial in trials]
        self._is_answered |= dict.fromkeys(keys, False)
        try:
            yield
        finally:
            for key in keys:
                del self._is_answered[key]

    async def share(self, key: Hashable, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        return await self.resources.share(key, partial(entering, type(self.member.condition.agent), open))

    def record(self, name: str, value: Any) -> None:
        record = self.member.record
        self.member.record = evolve(record, notes=record.notes | {name: to_json_value(value)})
        self.writer.put("conditions", self.member.record.row)

    async def begin_call(self, trial: Trial | None, expected: Usage) -> int:
        if self.state.is_stopping:
            raise AgentStopped("The run is stopping.")
        number = await self.ledger.reserve(self._cost(expected))
        if self.state.is_stopping:  # it may have waited for a long time
            self.ledger.settle(number, 0.0, was_sent=False)
            raise AgentStopped("The run is stopping.")
        call = CallRecord(
            id=number,
            condition=self.member.record.id,
            time=time.time(),
            outcome="open",
            is_estimated=True,
            usage=expected,
        )
        if trial:
            chain, generation, phase, position = self._key_of(trial)
            call = evolve(call, chain=chain, generation=generation, phase=phase, position=position)
        self.open_calls[call.id] = call
        self.writer.put("calls", call.row)
        try:
            await self.writer.durable()
        except BaseException:
            self.end_call(call.id, NOT_SENT, Usage())
            raise
        return call.id

    def end_call(self, call: int, outcome: str, usage: Usage | None = None) -> None:
        booked = self.open_calls.pop(call)
        if usage and not all(0 <= count <= MOST_STORED_TOKENS for count in astuple(usage)):
            usage = None  # no real bill, so the reservation stands
        closed = evolve(booked, outcome=outcome, is_estimated=usage is None, usage=usage or booked.usage)
        self.writer.put("calls", closed.row)
        self.ledger.settle(call, self._cost(closed.usage), was_sent=outcome != NOT_SENT)
        key = (booked.chain, booked.generation, booked.phase, booked.position)
        if outcome == "ok" and key in self._is_answered:
            self._is_answered[key] = True

    def _key_of(self, trial: Trial) -> TrialKey:
        chain = self.chain_ids.get((trial.place.vocabulary_size, trial.place.replicate))
        return chain, trial.place.generation, code_of(trial.phase), trial.position

    def _cost(self, usage: Usage) -> float:
        prices = self.member.record.prices
        return prices.cost(usage) if prices else 0.0
