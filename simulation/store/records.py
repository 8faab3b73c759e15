"""The stored descriptions of conditions and chains."""

from typing import Any

from attrs import Factory, asdict, define

from agents import Prices
from simulation.store.schema import to_json


@define(kw_only=True)
class ConditionRecord:
    """One condition, as the manifest tells it.

    `identity` and `facts` (found by `prepare`) must hold when the run resumes. `notes` are what the agent
    recorded while it ran, such as its device, and `free` the settings that affect no answer.
    """

    id: int
    name: str
    identity: dict[str, Any]
    facts: dict[str, Any] = Factory(dict)
    notes: dict[str, Any] = Factory(dict)
    free: dict[str, Any] = Factory(dict)
    tags: dict[str, Any] = Factory(dict)
    wording: dict[str, str] | None = None  # language models only
    caveat: str = ""
    stopped: str | None = None

    @property
    def prices(self) -> Prices | None:
        return Prices(**self.free["prices"]) if self.free.get("prices") else None

    @property
    def row(self) -> tuple[Any, ...]:
        return self.id, to_json(asdict(self))


@define
class ChainRecord:
    """One chain. `generations` is how many it is to run, and `stopped` why it last ended early."""

    id: int
    condition: int
    replicate: int
    labels: tuple[str, ...]
    generations: int
    stopped: str | None = None

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def row(self) -> tuple[Any, ...]:
        return self.id, self.condition, self.replicate, to_json(self.labels), self.generations, self.stopped
