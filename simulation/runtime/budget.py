"""The run's paid calls, and the limits on them."""

import threading
from collections.abc import Mapping
from typing import Self

from attrs import Factory, define

from agents import AgentStopped
from simulation.store import ConditionRecord, StoredRun
from simulation.study.objects import Budget


@define
class Ledger:
    """The run's paid calls so far, over all launches. An open call counts at its expected cost."""

    budget: Budget
    calls: int = 0
    cost: float = 0.0
    _lock: threading.Lock = Factory(threading.Lock)  # agents book calls from two event loops

    @classmethod
    def of(cls, budget: Budget, stored: StoredRun, records: Mapping[int, ConditionRecord]) -> Self:
        """What earlier launches spent, at the prices in this launch's `records`."""
        ledger = cls(budget)
        for old, outcomes, usage in stored.spending():
            prices = records.get(old.id, old).prices
            ledger.calls += sum(outcomes.values())
            ledger.cost += prices.cost(usage) if prices else 0.0
        return ledger

    def book(self, cost: float) -> int:
        """Count a call that is about to be made, and return its number."""
        max_calls, max_cost = self.budget.max_calls, self.budget.max_cost
        with self._lock:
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

    def settle(self, booked: float, billed: float) -> None:
        with self._lock:
            self.cost += billed - booked
