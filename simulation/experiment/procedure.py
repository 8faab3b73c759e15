"""The experiment's procedure: words, starts, training sets and orders, all functions of the seed."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from attrs import frozen

import metrics
from agents import Lesson, Place
from domains import Geometry, InputError, Stimuli, load_reference
from domains.errors import listed, unknown
from domains.stimuli import Integers, digest_of
from simulation.experiment.words import nonsense_words
from simulation.study.objects import Chains, Study


def _shuffled(rng: np.random.Generator, count: int) -> Integers:
    # NumPy may change how `permutation` uses the stream; a run must resume under a later release.
    return rng.random(count).argsort()


def has_collapsed(systems: Sequence[Integers]) -> bool:
    """Whether the last two systems each have one word."""
    return len(systems) > 1 and all(system.min() == system.max() for system in systems[-2:])


@frozen(eq=False, kw_only=True)
class Procedure:
    """A study's design with its defaults filled in. Naming is one generation that has no examples."""

    seed: int
    ids: tuple[str, ...]
    vocabulary_sizes: tuple[int, ...]
    replicates: int
    generations: int = 1
    examples_per_word: int = 0
    comprehension_check: bool = False
    stop_on_collapse: bool = False
    words: tuple[str, ...] | None = None
    first_system: Integers | None = None
    first_words: tuple[str, ...] = ()  # the start's own words, where the chains keep them

    @classmethod
    def of(cls, study: Study) -> Self:
        geometry = study.domain.geometry
        if study.naming:
            labels = study.naming.labels or study.domain.naming_labels
            if not labels:
                raise InputError("naming.labels is required: only the colour domain has default labels.")
            return cls(
                seed=study.seed,
                ids=geometry.ids,
                vocabulary_sizes=(len(labels),),
                replicates=study.naming.replicates,
                words=tuple(labels),
            )
        chains = study.chains or Chains()
        first, first_words = _first_system(chains, geometry)
        needed = 2 if first is None else max(2, int(first.max()) + 1)
        sizes = chains.vocabulary_sizes or (study.domain.vocabulary_sizes if first is None else [needed])
        if min(sizes) < needed:
            raise InputError(
                f"chains.start has {needed} words, so vocabulary_sizes cannot hold {min(sizes)}."
            )
        if (examples := max(sizes) * chains.examples_per_word) > len(geometry.ids):
            raise InputError(
                f"{max(sizes)} words at {chains.examples_per_word} examples each need {examples} stimuli, "
                f"and the domain has {len(geometry.ids)}. "
                "Lower chains.vocabulary_sizes or chains.examples_per_word."
            )
        if chains.labels and len(chains.labels) < max(sizes):
            raise InputError(f"chains.labels has {len(chains.labels)} words, and a chain needs {max(sizes)}.")
        return cls(
            seed=study.seed,
            ids=geometry.ids,
            vocabulary_sizes=tuple(map(int, sizes)),
            replicates=chains.replicates,
            generations=chains.generations,
            examples_per_word=chains.examples_per_word,
            comprehension_check=chains.comprehension_check,
            stop_on_collapse=chains.stop_on_collapse,
            words=tuple(chains.labels) if chains.labels else None,
            first_system=first,
            first_words=first_words if set(first_words) <= set(chains.labels or ()) else (),
        )

    @property
    def is_naming(self) -> bool:
        return not self.examples_per_word

    @property
    def identity(self) -> dict[str, Any]:
        """What every chain of a run must share. Sizes, replicates and generations may grow."""
        return {
            "task": "naming" if self.is_naming else "chains",
            "seed": self.seed,
            "stimulus ids": digest_of(self.ids),
            "examples_per_word": self.examples_per_word,
            "comprehension_check": self.comprehension_check,
            "stop_on_collapse": self.stop_on_collapse,
            "labels": self.words and list(self.words),
            "start": None
            if self.first_system is None
            else digest_of([*self.first_system.tolist(), *self.first_words]),
        }

    def trials(self, size: int) -> int:
        """The questions in one generation."""
        return len(self.ids) + self.comprehension_check * self.examples_per_word * size

    def labels(self, size: int, replicate: int) -> tuple[str, ...]:
        """A chain's words, in the order that its prompts list them."""
        pool = self.words or nonsense_words(size)
        if self.is_naming:
            return pool
        rng = Place(self.seed, size, replicate).rng("start", 0)
        drawn = [pool[index] for index in _shuffled(rng, len(pool))]
        others = [word for word in drawn if word not in self.first_words][: size - len(self.first_words)]
        return tuple(word for word in drawn if word in self.first_words or word in others)

    def start(self, size: int, replicate: int) -> Integers:
        """Generation 0 (n,): by default a random partition whose words differ in size by at most one."""
        if self.first_system is not None:
            own = np.array([*map(self.labels(size, replicate).index, self.first_words)], dtype=np.intp)
            return own[self.first_system] if self.first_words else self.first_system
        return _shuffled(Place(self.seed, size, replicate).rng("start"), len(self.ids)) % size

    def lesson(self, place: Place, stimuli: Stimuli, labels: tuple[str, ...], previous: Integers) -> Lesson:
        """Draw the training set, uniformly and without replacement, from the `previous` system (n,)."""
        taught = _shuffled(place.rng("training"), len(self.ids))[: self.examples_per_word * len(labels)]
        return Lesson(place, stimuli, labels, taught, previous[taught])

    def first_lesson(self, size: int, replicate: int, stimuli: Stimuli) -> Lesson:
        place = Place(self.seed, size, replicate, 1)
        return self.lesson(place, stimuli, self.labels(size, replicate), self.start(size, replicate))

    def questions(self, lesson: Lesson) -> dict[str, Integers]:
        """The stimuli that each phase asks about, in order."""
        phases: dict[str, Integers] = {}
        if self.comprehension_check:
            order = _shuffled(lesson.place.rng("comprehension"), len(lesson.taught))
            phases["comprehension"] = lesson.taught[order]
        phases["production"] = _shuffled(lesson.place.rng("production"), len(self.ids))
        return phases


def _first_system(chains: Chains, geometry: Geometry) -> tuple[Integers | None, tuple[str, ...]]:
    """The mode map of `chains.start`, numbered in order of first use, and its words if it has any."""
    if chains.start is None:
        return None, ()
    reference = load_reference(chains.start, geometry)
    name = chains.start_system
    if name is None and len(reference.names) > 1:
        raise InputError(
            f"chains.start has several systems. Set start_system to one of: {listed(reference.names)}."
        )
    if name is not None and name not in reference.names:
        raise unknown("chains.start_system", name, reference.names)
    system = reference.names.index(name) if name else 0
    modes = metrics.mode_map(reference.encoders[system]).tolist()
    number = {word: index for index, word in enumerate(dict.fromkeys(modes))}
    words = tuple(reference.words[system][word] for word in number) if reference.words else ()
    return np.array([number[word] for word in modes], dtype=np.intp), words
