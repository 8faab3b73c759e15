"""The two procedures, chains and naming: which chains a study has, how each starts, and when it ends."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from agents import Lesson, Place
from domains import InputError
from domains.stimuli import Floats, Integers, digest_of
from simulation.experiment.starts import RandomStart, start_of
from simulation.experiment.training import training_set
from simulation.study.conditions import Condition
from simulation.study.design import Design
from simulation.study.objects import MAX_CHAINS, Chains, Study

MAX_LABELS = 1_000_000_000


def ends_on_collapse(systems: Sequence[Integers]) -> bool:
    """Whether the last two systems each have one word, which is the paper's rule for ending a chain."""
    return len(systems) > 1 and all(system.min() == system.max() for system in systems[-2:])


@frozen(eq=False, kw_only=True)
class Procedure(ABC):
    """What all the conditions of a study share, with its defaults filled in."""

    seed: int
    ids: tuple[str, ...]
    vocabulary_sizes: tuple[int, ...]
    replicates: int
    generations: int = 1
    stop_on_collapse: bool = False
    need: Floats | None = None

    @property
    def identity(self) -> dict[str, Any]:
        """What must not change within a run. Sizes, replicates and generations may."""
        return {
            "seed": self.seed,
            "stimulus ids": digest_of(self.ids),
            "stop_on_collapse": self.stop_on_collapse,
        }

    def place(self, size: int, replicate: int, generation: int = 0) -> Place:
        return Place(self.seed, size, replicate, generation)

    @abstractmethod
    def labels(self, size: int, replicate: int) -> tuple[str, ...]:
        """A chain's words, in the order that its prompts list them."""

    @abstractmethod
    def start(self, size: int, replicate: int) -> Integers | None:
        """A chain's generation 0 (n,), if it has one."""

    @abstractmethod
    def training_set(
        self, place: Place, design: Design, teacher: Integers | None
    ) -> tuple[Integers, Integers]:
        """The stimuli (e,) and their words (e,) that a generation is taught."""

    def lessons(
        self, condition: Condition, place: Place, labels: tuple[str, ...], teacher: Integers | None
    ) -> list[Lesson]:
        """A generation's lesson for each seat. They hold the same examples, as each agent sees them."""
        design = condition.design
        taught, words = self.training_set(place, design, teacher)
        return [
            Lesson(place, member.stimuli, labels, taught, words, seat, design.growth)
            for seat, member in enumerate(condition.seated(place.generation))
        ]

    def first_lessons(
        self, condition: Condition, size: int, replicate: int, generation: int = 1
    ) -> list[Lesson]:
        """The lessons of a generation that is taught by the start, for checks and forecasts."""
        place = self.place(size, replicate, generation)
        return self.lessons(condition, place, self.labels(size, replicate), self.start(size, replicate))

    def check_size(self, conditions: int) -> None:
        chains = conditions * len(self.vocabulary_sizes) * self.replicates
        labels = chains * self.generations * len(self.ids)
        if chains > MAX_CHAINS or labels > MAX_LABELS:
            raise InputError(
                f"This study has {chains:,} chains and {labels:,} labels (chains x generations x stimuli). "
                f"The limits for one run are {MAX_CHAINS:,} and {MAX_LABELS:,}."
            )


@frozen(eq=False, kw_only=True)
class ChainProcedure(Procedure):
    """Iterated learning: each generation is taught by the one before."""

    chains: Chains
    first: RandomStart

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {
            "task": "chains",
            "labels": self.first.pool and list(self.first.pool),
            "start": self.first.digest,
            "comprehension_check": self.chains.comprehension_check,
            "examples_per_word": self.chains.examples_per_word,
        }

    def labels(self, size: int, replicate: int) -> tuple[str, ...]:
        return self.first.labels(self.place(size, replicate))

    def start(self, size: int, replicate: int) -> Integers:
        return self.first.system(self.place(size, replicate))

    def training_set(
        self, place: Place, design: Design, teacher: Integers | None
    ) -> tuple[Integers, Integers]:
        assert teacher is not None
        return training_set(place, design, teacher)


@frozen(eq=False, kw_only=True)
class NamingProcedure(Procedure):
    """Naming: each replicate is a single generation, which has no start and is taught nothing."""

    terms: tuple[str, ...]

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"task": "naming", "labels": list(self.terms), "start": None}

    def labels(self, size: int, replicate: int) -> tuple[str, ...]:
        return self.terms

    def start(self, size: int, replicate: int) -> None:
        return None

    def training_set(
        self, place: Place, design: Design, teacher: Integers | None
    ) -> tuple[Integers, Integers]:
        return np.empty(0, np.intp), np.empty(0, np.intp)


def procedure_of(study: Study) -> Procedure:
    """Fill in a study's defaults, and refuse a design that its domain cannot hold."""
    geometry = study.domain.geometry
    if study.naming:
        terms = study.naming.labels or study.domain.naming_labels
        if not terms:
            raise InputError("naming.labels is required: only the colour domain has default labels.")
        return NamingProcedure(
            seed=study.seed,
            ids=geometry.ids,
            vocabulary_sizes=(len(terms),),
            replicates=study.naming.replicates,
            terms=tuple(terms),
        )
    chains = study.chains or Chains()
    first = start_of(chains, geometry)
    needed = first.words_needed
    sizes = chains.vocabulary_sizes or ([needed] if needed else study.domain.vocabulary_sizes)
    if needed and min(sizes) < needed:
        raise InputError(f"chains.start has {needed} words, so vocabulary_sizes cannot hold {min(sizes)}.")
    if (examples := max(sizes) * chains.examples_per_word) > len(geometry.ids):
        raise InputError(
            f"{max(sizes)} words at {chains.examples_per_word} examples each need {examples} stimuli, "
            f"and the domain has {len(geometry.ids)}. "
            "Lower chains.vocabulary_sizes or chains.examples_per_word."
        )
    if chains.labels and len(chains.labels) < max(sizes):
        raise InputError(f"chains.labels has {len(chains.labels)} words, and a chain needs {max(sizes)}.")
    return ChainProcedure(
        seed=study.seed,
        ids=geometry.ids,
        vocabulary_sizes=tuple(map(int, sizes)),
        replicates=chains.replicates,
        generations=chains.generations,
        stop_on_collapse=chains.stop_on_collapse,
        chains=chains,
        first=first,
    )
