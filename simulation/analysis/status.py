"""A run's progress, its spend, and why anything stopped."""

from collections import Counter, defaultdict
from operator import add

from attrs import Factory, astuple, define

from agents import Usage
from simulation.store import StoredRun

UNUSABLE_OUTCOMES = ("empty", "blocked", "cut", "off-list")


@define
class Status:
    """One condition. `outcomes` counts its paid calls by how they ended, and `cost` needs prices."""

    agent: str
    chains: int = 0
    finished: int = 0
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


def statuses(run: StoredRun) -> list[Status]:
    by_id: dict[int, Status] = {}
    collapses: defaultdict[int, list[str]] = defaultdict(list)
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
        if progress.generation < chain.generations:
            collapses[condition.id].append(
                f"{name}: had one word twice running, and ended at generation {progress.generation}."
            )
    for id_, reasons in collapses.items():
        by_id[id_].stops += reasons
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
    return list(by_id.values())
