"""The run's paid calls, and the limits on them."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self

from attrs import Factory, define, frozen

from agents import AgentStopped, Prices
from domains import InputError
from simulation.store import ConditionRecord, StoredRun
from simulation.study.conditions import sweeps_agree
from simulation.study.objects import Budget, Study
from simulation.study.sweeps import conditions_of

# A waiting call looks again this often, in case an agent has ended without closing a call of its own.
RECHECK_SECONDS = 1.0


@frozen
class Reservation:
    """The most that an open call can cost, and the task that makes it."""

    cost: float
    task: asyncio.Task[Any] | None


@define
class Ledger:
    """Keeps the run within its budget. `calls` and `cost` are those of the closed calls of all launches.

    A call reserves its worst case before it is sent, and is settled at its bill. Agents use one ledger from
    two event loops on two threads.
    """

    budget: Budget
    calls: int = 0
    cost: float = 0.0
    last_call_number: int = 0
    _reservations: dict[int, Reservation] = Factory(dict)
    _waiting: dict[asyncio.Task[Any] | None, Future[None]] = Factory(dict)
    _lock: threading.Lock = Factory(threading.Lock)

    @classmethod
    def of(cls, study: Study, stored: StoredRun, records: dict[int, ConditionRecord]) -> Self:
        """What earlier launches spent, at the prices in this launch's `records`."""
        ledger = cls(study.budget, last_call_number=stored.last_call_number)
        for old, outcomes, usage in stored.spending():
            ledger.calls += sum(outcomes.values())
            if study.budget.max_cost is not None and (usage.input or usage.output or usage.thinking):
                prices = records.get(old.id, old).prices or _prices_in_study(study, old)
                ledger.cost += prices.cost(usage)
        return ledger

    async def reserve(self, worst_cost: float) -> int:
        """Return a new call's number. If it does not fit yet, wait for the calls in flight to be settled."""
        task = asyncio.current_task()
        while True:
            with self._lock:
                reserved = sum(reservation.cost for reservation in self._reservations.values())
                refusal = self._refusal(len(self._reservations), reserved, worst_cost)
                if refusal is None:
                    self.last_call_number += 1
                    self._reservations[self.last_call_number] = Reservation(worst_cost, task)
                    return self.last_call_number
                if self._refusal(0, 0.0, worst_cost) or not self._can_be_settled_without(task):
                    raise AgentStopped(refusal)
                settled = self._waiting[task] = Future()
                settled.set_running_or_notify_cancel()  # so that giving up the wait cannot cancel it
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(RECHECK_SECONDS):
                        await asyncio.wrap_future(settled)
            finally:
                with self._lock:
                    self._waiting.pop(task, None)

    def settle(self, call: int, cost: float, was_sent: bool = True) -> None:
        """Replace a call's reservation by its cost, and let the waiting calls try again."""
        with self._lock:
            del self._reservations[call]
            self.cost += cost
            if was_sent:
                self.calls += 1
            waiting, self._waiting = self._waiting, {}
        for settled in waiting.values():
            settled.set_result(None)

    def _refusal(self, open_calls: int, reserved: float, worst_cost: float) -> str | None:
        """Why one more call does not fit beside these open ones, if it does not."""
        max_calls, max_cost = self.budget.max_calls, self.budget.max_cost
        if max_calls is not None and self.calls + open_calls >= max_calls:
            return f"The budget of {max_calls:,} calls is spent. Raise budget.max_calls to go on."
        if max_cost is not None and self.cost + reserved + worst_cost > max_cost:
            return (
                f"The next call could pass the budget of {max_cost:g}: {self.cost + reserved:.4g} is spent, "
                f"and it can cost up to {worst_cost:.4g}. Raise budget.max_cost to go on, or lower the "
                "agent's max_tokens."
            )
        return None

    def _can_be_settled_without(self, task: asyncio.Task[Any] | None) -> bool:
        """Whether any open call belongs to a task that is at work. If none does, a wait would never end."""
        holders = {reservation.task for reservation in self._reservations.values()} - {task, *self._waiting}
        return any(holder and not holder.done() for holder in holders)


def _prices_in_study(study: Study, record: ConditionRecord) -> Prices:
    """The prices of an agent that ran without any, and that this launch leaves out."""
    for condition in conditions_of(study):
        for member in condition.members:
            if member.prices and member.base == record.base and sweeps_agree(member.swept, record.swept):
                return member.prices
    raise InputError(
        f"budget.max_cost covers the whole run, and the agent {record.name!r} has made paid calls with no "
        "prices. Give it prices in the study. --agent can still leave it out."
    )
