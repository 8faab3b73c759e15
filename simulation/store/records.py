"""The store's rows as typed records. Each spells out its stored form, which no Python name decides."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from attrs import Factory, asdict, evolve, frozen
from numpy.typing import NDArray

from agents import Prices, SlidingWindow, Usage, Wording
from agents.keys import hide_keys, hide_keys_comparably, hide_keys_in_name, remember_keys_in
from domains import Description
from domains.stimuli import Integers
from simulation.store.schema import to_json
from simulation.study.design import Design

# The outcome of a call that was booked and then given back. It counts neither as a call nor as a cost.
NOT_SENT = "not-sent"
# A larger count for one call is a server's fault, and sums of such counts would overflow.
MOST_STORED_TOKENS = 10**10


def read_description(stored: Mapping[str, Any]) -> Description:
    return Description(stored["text"], stored["departures"], stored["sources"])


def description_as_json(description: Description) -> dict[str, Any]:
    return {"text": description.text, "departures": description.departures, "sources": description.sources}


@frozen(kw_only=True, slots=False)
class ConditionRecord:
    """One condition, or one member of a mixed condition, which is then `member_of` it.

    `design`, `identity`, `code` and `facts` (found by `prepare`) must hold when the run resumes. `notes` are
    what the agent recorded while it ran, such as its device, and `free` the settings that affect no answer.
    `code_changes` has the time and the answers so far of each change of code that the user accepted.
    A mixed condition lists the ids of its `learners` and `partners`, by generation and repeating.
    """

    id: int
    name: str
    base: str
    swept: dict[str, Any] = Factory(dict)
    design: Design = Factory(Design)
    identity: dict[str, Any] = Factory(dict)
    code: str | None = None
    code_changes: list[dict[str, Any]] = Factory(list)
    facts: dict[str, Any] = Factory(dict)
    notes: dict[str, Any] = Factory(dict)
    free: dict[str, Any] = Factory(dict)
    tags: dict[str, Any] = Factory(dict)
    description: Description = Factory(lambda: Description(""))
    reads_history: bool = True
    caveat: str = ""
    stopped: str | None = None
    learners: tuple[int, ...] = ()
    partners: tuple[int, ...] = ()
    member_of: int | None = None

    @property
    def prices(self) -> Prices | None:
        return Prices(**self.free["prices"]) if self.free.get("prices") else None

    @cached_property
    def wording(self) -> Wording | None:
        """A language model's wording. A field that came after the run has its default, which is no change."""
        stored = self.identity.get("wording")
        return Wording(**stored) if stored else None

    @cached_property
    def memory(self) -> SlidingWindow:
        return SlidingWindow(**self.identity["memory"])

    @property
    def has_roles(self) -> bool:
        """Whether its prompts are turns of a chat, rather than one text for a base model."""
        return self.facts.get("chat", True)

    def seated(self, generation: int) -> tuple[int, ...]:
        """The id of the record whose agent is in each seat of a generation."""
        return self.design.seated(generation, self.learners or (self.id,), self.partners)

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "name": self.name,
            "base": self.base,
            "swept": self.swept,
            "design": asdict(self.design) | {"phases": list(self.design.phases)},
            "identity": self.identity,
            "code": self.code,
            "code_changes": self.code_changes,
            "facts": self.facts,
            "notes": self.notes,
            "free": self.free,
            "tags": self.tags,
            "description": description_as_json(self.description),
            "reads_history": self.reads_history,
            "caveat": self.caveat,
            "stopped": self.stopped,
            "learners": list(self.learners),
            "partners": list(self.partners),
            "member_of": self.member_of,
        }

    def without_keys(self) -> Self:
        """This record as it may be stored or shown. Its wording stays, to rebuild prompts from."""
        settings = self.identity.get("settings", {})
        remember_keys_in([settings, self.free, self.swept])
        settings, facts, swept, tags = hide_keys_comparably((settings, self.facts, self.swept, self.tags))
        description = description_as_json(self.description)
        notes, free, description, caveat, stopped = hide_keys(
            (self.notes, self.free, description, self.caveat, self.stopped)
        )
        return evolve(
            self,
            name=name_without_keys(self.name),
            swept=swept,
            identity=self.identity | {"settings": settings},
            facts=facts,
            notes=notes,
            free=free,
            tags=tags,
            description=read_description(description),
            caveat=caveat,
            stopped=stopped,
        )

    @property
    def row(self) -> tuple[Any, ...]:
        return self.id, to_json(self.without_keys().as_json())

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> Self:
        stored = json.loads(row[1])
        typed = {
            # A setting of the design that came after the run has its default, which is the paper's.
            "design": Design(**stored["design"] | {"phases": tuple(stored["design"]["phases"])}),
            "description": read_description(stored["description"]),
            "learners": tuple(stored["learners"]),
            "partners": tuple(stored["partners"]),
        }
        # An earlier release may have stored a key.
        return cls(**stored | typed).without_keys()


def name_without_keys(name: str) -> str:
    """A condition's name, with each swept value in it blanked so that it still differs from the others."""
    return re.sub(r"(?<==).+?(?=,[\w.]+=|\]$)", lambda value: hide_keys_comparably(value[0]), name)


@frozen(kw_only=True)
class ChainRecord:
    """One chain. It is to run `generations`, which hold `trials` in all. `stopped` is why it last broke off.

    Stored answers are indices into `words`. That list begins with the `size` words of the vocabulary, and
    may go on with others, such as the letters by which a listener answers.
    """

    id: int
    condition: int
    size: int
    replicate: int
    words: tuple[str, ...]
    generations: int
    trials: int
    stopped: str | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """The vocabulary, in the order that prompts list it."""
        return self.words[: self.size]

    @property
    def row(self) -> tuple[Any, ...]:
        head = (self.id, self.condition, self.replicate, to_json(self.words))
        return *head, self.generations, self.stopped and hide_keys(self.stopped), self.size, self.trials

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> Self:
        id_, condition, replicate, words, generations, stopped, size, trials = row
        return cls(
            id=id_,
            condition=condition,
            size=size,
            replicate=replicate,
            words=tuple(json.loads(words)),
            generations=generations,
            trials=trials,
            stopped=stopped and hide_keys(stopped),
        )


@frozen(kw_only=True)
class CallRecord:
    """One paid attempt. A call that only checks a server has no chain, generation, phase or position."""

    id: int
    condition: int
    chain: int | None = None
    generation: int | None = None
    phase: int | None = None
    position: int | None = None
    time: float
    outcome: str
    is_estimated: bool
    usage: Usage

    @property
    def row(self) -> tuple[Any, ...]:
        trial = (self.chain, self.generation, self.phase, self.position)
        tokens = (self.usage.input, self.usage.output, self.usage.thinking, self.usage.cached)
        outcome = hide_keys_in_name(self.outcome)
        return self.id, self.condition, *trial, self.time, outcome, self.is_estimated, *tokens


@frozen(eq=False)
class PhaseRecord:
    """The answered part of the phase with the code `phase`: `positions`, `stimuli` and `words`, each (m,)."""

    generation: int
    phase: int
    positions: Integers
    stimuli: Integers
    words: Integers

    def system(self) -> Integers:
        """The word of each stimulus (n,), for a complete start or production phase."""
        system = np.empty_like(self.words)
        system[self.stimuli] = self.words
        return system


@frozen(eq=False)
class GameRecord:
    """A generation's complete interactions: `targets`, `words` and `chosen` (t,), and `candidates` (t, c)."""

    targets: Integers
    words: Integers
    candidates: Integers
    chosen: Integers

    @property
    def successes(self) -> NDArray[np.bool_]:
        return self.chosen == self.targets


@frozen
class AnswerDetails:
    """What a learner gave besides its label. See `agents.Choice`."""

    log_probs: dict[str, float] | None = None
    model_version: str | None = None
    probabilities: dict[str, float] | None = None


@frozen(eq=False)
class Progress:
    """How far a chain is: its last complete generation, its last two systems, and the phases since."""

    generation: int = 0
    systems: list[Integers] = Factory(list)
    partial: list[PhaseRecord] = Factory(list)
