"""What a run lends to its agents: shared resources, the manifest, and the budget."""

import asyncio
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any, TypeVar

from attrs import Factory, astuple, define

from agents import AgentStopped, Trial, Usage
from agents.randomness import PAPER_PHASE_CODES
from simulation.store import ChainRecord, ConditionRecord, Writer
from simulation.study.conditions import plain
from simulation.study.objects import Budget

T = TypeVar("T")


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


@define
class Ledger:
    """The run's paid calls so far, over all launches. An open call counts at its expected cost."""

    budget: Budget
    calls: int = 0
    cost: float = 0.0

    def book(self, cost: float) -> int:
        max_calls, max_cost = self.budget.max_calls, self.budget.max_cost
        if max_calls is not None and self.calls >= max_calls:
            raise AgentStopped(
                f"The budget of {max_calls:,} calls is spent. Raise budget.max_calls to go on."
            )
        if max_cost is not None and self.cost + cost > max_cost:
            raise AgentStopped(
                f"The next call would pass the budget of {max_cost:g}. Raise budget.max_cost to go on."
            )
        self.calls += 1
        self.cost += cost
        return self.calls


@define
class RunContext:
    """One condition's `agents.Context`."""

    condition: ConditionRecord
    writer: Writer
    ledger: Ledger
    resources: Resources
    chains: Sequence[ChainRecord] = ()
    stopping: bool = False
    _open_calls: dict[int, tuple[tuple[Any, ...], Usage]] = Factory(dict)
    _chain_ids: dict[tuple[int, int], int] = Factory(
        lambda self: {(chain.size, chain.replicate): chain.id for chain in self.chains}, takes_self=True
    )

    @property
    def has_open_calls(self) -> bool:
        return bool(self._open_calls)

    async def share(self, key: Hashable, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        return await self.resources.share(key, open)

    def record(self, name: str, value: Any) -> None:
        self.condition.notes[name] = plain(value)
        self.writer.put("conditions", self.condition.row)

    async def begin_call(self, trial: Trial | None, expected: Usage) -> int:
        if self.stopping:
            raise AgentStopped("The run is stopping.")
        call = self.ledger.book(self._cost(expected))
        where: tuple[int | None, ...] = (None,) * 4
        if trial:
            chain = self._chain_ids.get((trial.place.vocabulary_size, trial.place.replicate))
            where = (
                chain,
                trial.place.generation,
                list(PAPER_PHASE_CODES).index(trial.phase),
                trial.position,
            )
        head = (call, self.condition.id, *where, time.time())
        self._open_calls[call] = head, expected
        self.writer.put("calls", (*head, "open", True, *astuple(expected)))
        try:
            await self.writer.durable()
        except BaseException:
            self.end_call(call, "not-sent", Usage())
            raise
        return call

    def end_call(self, call: int, outcome: str, usage: Usage | None = None) -> None:
        head, expected = self._open_calls.pop(call)
        self.ledger.cost += self._cost(usage or expected) - self._cost(expected)
        self.writer.put("calls", (*head, outcome, usage is None, *astuple(usage or expected)))

    def _cost(self, usage: Usage) -> float:
        prices = self.condition.prices
        return prices.cost(usage) if prices else 0.0
