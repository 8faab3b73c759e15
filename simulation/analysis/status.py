"""A run's progress, its spend, and why anything stopped."""

from collections import Counter
from operator import add
from typing import Any

from attrs import Factory, astuple, define

from agents import Usage
from simulation.analysis.overview import Overview, ShownAsOverview
from simulation.store import StoredRun

UNUSABLE_OUTCOMES = ("empty", "blocked", "cut", "off-list")
MOST_STOPS = 10


@define(repr=False)
class Status(ShownAsOverview):
    """One condition. `outcomes` counts its paid calls by how they ended, and `cost` needs prices.

    Of the `finished` chains, `ended_early` had one word twice running. `stops` says why others broke off.
    """

    agent: str
    chains: int = 0
    finished: int = 0
    ended_early: int = 0
    answered: int = 0
    remaining: int = 0
    outcomes: dict[str, int] = Factory(dict)
    usage: Usage = Factory(Usage)
    cost: float | None = None
    stops: list[str] = Factory(list)

    @property
    def calls(self) -> int:
        return sum(self.outcomes.values())

    @property
    def invalid(self) -> int:
        """Replies that held no usable label, and were asked for again."""
        return sum(self.outcomes.get(outcome, 0) for outcome in UNUSABLE_OUTCOMES)

    @property
    def overview(self) -> Overview:
        return StatusList([self]).overview


class StatusList(ShownAsOverview, list[Status]):
    """The status of each of a run's conditions."""

    @property
    def early_ends(self) -> list[str]:
        """A sentence on the chains that ended with one word, if any did."""
        ended, chains = sum(each.ended_early for each in self), sum(each.chains for each in self)
        return (
            [f"{ended:,} of {chains:,} chains had one word twice running, and ended early."] if ended else []
        )

    @property
    def overview(self) -> Overview:
        columns = ["agent", "chains_finished", "trials_answered", "trials_left"]
        rows: list[list[Any]] = [
            [s.agent, f"{s.finished:,}/{s.chains:,}", s.answered, s.remaining] for s in self
        ]
        if any(status.calls for status in self):
            columns += [
                "calls",
                "invalid_replies",
                "input_tokens",
                "output_tokens",
                "thinking_tokens",
                "cost",
            ]
            for row, s in zip(rows, self, strict=True):
                row += [s.calls, s.invalid, s.usage.input, s.usage.output, s.usage.thinking, s.cost]
        notes = self.early_ends
        for status in self:
            if others := [f"{count:,} {name}" for name, count in status.outcomes.items() if name != "ok"]:
                notes.append(f"{status.agent}: calls without an answer: {', '.join(others)}.")
            notes += [f"{status.agent}: {reason}" for reason in status.stops[:MOST_STOPS]]
            if len(status.stops) > MOST_STOPS:
                notes.append(f"{status.agent}: and {len(status.stops) - MOST_STOPS:,} more chains stopped.")
        return Overview(columns, rows, notes)


def statuses(run: StoredRun) -> StatusList:
    by_id: dict[int, Status] = {}
    for chain in run.chains:
        condition, progress = run.conditions[chain.condition], run.progress[chain.id]
        status = by_id.setdefault(
            condition.id, Status(condition.name, stops=[*filter(None, [condition.stopped])])
        )
        answered = run.answered[chain.id]
        status.chains += 1
        status.answered += answered
        name = f"k = {chain.size}, replicate {chain.replicate}"
        if not run.is_finished(chain):
            status.remaining += chain.trials - answered
            status.stops += [f"{name}: {chain.stopped}"] if chain.stopped else []
            continue
        status.finished += 1
        status.ended_early += progress.generation < chain.generations
    unpriced = set()
    for record, outcomes, usage in run.spending():
        # The calls of a mixed condition are its members', each at its own prices.
        condition = run.conditions[record.member_of or record.id]
        status = by_id.setdefault(condition.id, Status(condition.name))
        status.outcomes = dict(Counter(status.outcomes) + Counter(outcomes))
        status.usage = Usage(*map(add, astuple(status.usage), astuple(usage)))
        if record.prices is None:
            unpriced.add(condition.id)
        else:
            status.cost = (status.cost or 0) + record.prices.cost(usage)
    for id_ in unpriced:
        by_id[id_].cost = None
    return StatusList(by_id.values())
