"""The two procedures, chains and naming: which chains a study has, how each starts, and when it ends."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from agents import Lesson, Place
from domains import InputError
from domains.stimuli import Integers, digest_of
from simulation.experiment.pilot import CompactStart
from simulation.experiment.starts import InheritedStart, RandomStart, start_of
from simulation.experiment.training import training_set
from simulation.study.conditions import Condition
from simulation.study.design import GAME_SETTINGS, SWEEPABLE, Design
from simulation.study.objects import MAX_CHAINS, MAX_EXAMPLES, Chains, Study

MAX_LABELS = 1_000_000_000


def ends_on_collapse(systems: Sequence[Integers]) -> bool:
    """Whether the last two systems each have one word, which is the paper's rule for ending a chain."""
    return len(systems) > 1 and all((system == system[0]).all() for system in systems[-2:])


@frozen(eq=False, kw_only=True)
class Procedure(ABC):
    """What all the conditions of a study share, with its defaults filled in."""

    seed: int
    ids: tuple[str, ...]
    vocabulary_sizes: tuple[int, ...]
    replicates: int
    generations: int = 1
    stop_on_collapse: bool = False
    earlier_generations: int = 0  # in the run from which its chains go on

    @property
    def identity(self) -> dict[str, Any]:
        """What must not change within a run. Sizes, replicates and generations may."""
        return {
            "seed": self.seed,
            "stimulus ids": digest_of(self.ids),
            "stop_on_collapse": self.stop_on_collapse,
        }

    @property
    def is_pilot(self) -> bool:
        return self.identity["task"] == "pilot"

    def place(self, size: int, replicate: int, generation: int = 0) -> Place:
        return Place(self.seed, size, replicate, generation, self.earlier_generations)

    @abstractmethod
    def labels(self, size: int, replicate: int) -> tuple[str, ...]:
        """A chain's words, in the order that its prompts list them."""

    @abstractmethod
    def start(self, size: int, replicate: int) -> Integers | None:
        """A chain's generation 0 (n,), if it has one."""

    @abstractmethod
    def training_set(
        self, place: Place, condition: Condition, teacher: Integers | None
    ) -> tuple[Integers, Integers]:
        """The stimuli (e,) and their words (e,) that a generation is taught."""

    def lessons(
        self, condition: Condition, place: Place, labels: tuple[str, ...], teacher: Integers | None
    ) -> list[Lesson]:
        """A generation's lesson for each seat. They hold the same examples, as each agent sees them."""
        design = condition.design
        taught, words = self.training_set(place, condition, teacher)
        return [
            Lesson(
                place,
                member.stimuli,
                labels,
                taught,
                words,
                seat,
                design.growth(member.agent.prompt_wording is not None),
            )
            for seat, member in enumerate(condition.seated(place.generation))
        ]

    def first_lessons(
        self, condition: Condition, size: int, replicate: int, generation: int = 1
    ) -> list[Lesson]:
        """The lessons of a generation that is taught by the start, for checks and forecasts."""
        place = self.place(size, replicate, generation)
        return self.lessons(condition, place, self.labels(size, replicate), self.start(size, replicate))

    def contradicts_start(self, size: int, replicate: int, stored: Integers) -> bool:
        """Whether a chain's stored generation 0 (n,) shows a change that `identity` does not."""
        return False

    def check_size(self, conditions: Sequence[Condition]) -> None:
        starts = len(self.vocabulary_sizes) * self.replicates
        in_games = sum(each.design.interactions * (1 + each.design.candidates) for each in conditions)
        chains = starts * len(conditions)
        labels = starts * self.generations * (len(conditions) * len(self.ids) + in_games)
        if chains > MAX_CHAINS or labels > MAX_LABELS:
            raise InputError(
                f"This study has {chains:,} chains and {labels:,} labels (chains x generations x trials). "
                f"The limits for one run are {MAX_CHAINS:,} and {MAX_LABELS:,}."
            )


@frozen(eq=False, kw_only=True)
class ChainProcedure(Procedure):
    """Iterated learning: each generation is taught by the one before."""

    chains: Chains
    first: RandomStart

    @property
    def identity(self) -> dict[str, Any]:
        # A swept setting differs between conditions, and a game's settings count only if there is one.
        chains = self.chains
        has_game = any(design.interactions for _, design in chains.designs())
        shared = [
            key for key in SWEEPABLE if key not in chains.sweep and (has_game or key not in GAME_SETTINGS)
        ]
        return super().identity | {
            "task": chains.task,
            "labels": self.first.pool and list(self.first.pool),
            "start": self.first.digest,
            "comprehension_check": self.chains.comprehension_check,
            **{key: getattr(chains, key) for key in shared},
            **({"earlier_generations": self.earlier_generations} if self.earlier_generations else {}),
        }

    def contradicts_start(self, size: int, replicate: int, stored: Integers) -> bool:
        return self.first.contradicts(size, replicate, stored)

    def labels(self, size: int, replicate: int) -> tuple[str, ...]:
        return self.first.labels(self.place(size, replicate))

    def start(self, size: int, replicate: int) -> Integers:
        return self.first.system(self.place(size, replicate))

    def training_set(
        self, place: Place, condition: Condition, teacher: Integers | None
    ) -> tuple[Integers, Integers]:
        assert teacher is not None
        return training_set(place, condition.design, teacher, condition.need)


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
        self, place: Place, condition: Condition, teacher: Integers | None
    ) -> tuple[Integers, Integers]:
        return np.empty(0, np.intp), np.empty(0, np.intp)


def procedure_of(study: Study, inherited: InheritedStart | None = None) -> Procedure:
    """Fill in a study's defaults, and refuse a design that its domain cannot hold.

    `inherited` is the start, if `chains.start` names another run.
    """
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
    first = inherited or start_of(chains, geometry)
    if chains.task == "pilot":
        first = CompactStart(first.stimuli, first.pool, geometry)
    sizes = first.vocabulary_sizes(chains, study.domain.vocabulary_sizes)
    for _, design in chains.designs():
        _check_fits(design, max(sizes), len(geometry.ids))
    if chains.labels and len(chains.labels) < max(sizes):
        raise InputError(f"chains.labels has {len(chains.labels)} words, and a chain needs {max(sizes)}.")
    return ChainProcedure(
        seed=study.seed,
        ids=geometry.ids,
        vocabulary_sizes=tuple(map(int, sizes)),
        replicates=chains.replicates,
        generations=chains.generations,
        stop_on_collapse=chains.stop_on_collapse,
        earlier_generations=first.generations if isinstance(first, InheritedStart) else 0,
        chains=chains,
        first=first,
    )


def _check_fits(design: Design, size: int, stimuli: int) -> None:
    """Refuse a design that needs more different stimuli than the domain has, with `size` words."""
    examples = design.training_size(size)
    if design.examples is None:
        asked = f"{size} words at {design.examples_per_word} examples each need {examples:,} stimuli"
        settings = "chains.vocabulary_sizes or chains.examples_per_word"
    else:
        asked, settings = f"The training set needs {examples:,} stimuli", "chains.examples"
    if design.sampling == "uniform" and examples > stimuli:
        raise InputError(
            f"{asked}, and the domain has {stimuli:,}. Lower {settings}, "
            'or draw with replacement by setting chains.sampling = "need".'
        )
    if examples > MAX_EXAMPLES:
        raise InputError(f"{asked}, and the limit is {MAX_EXAMPLES:,}. Lower {settings}.")
    if design.interactions and design.candidates > stimuli:
        raise InputError(f"chains.candidates is {design.candidates}, and the domain has {stimuli} stimuli.")
