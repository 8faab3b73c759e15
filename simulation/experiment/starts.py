"""Generation 0, and the words of each chain."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Self

import numpy as np
from attrs import frozen

import metrics
from agents import Place
from agents.randomness import shuffled
from domains import Geometry, InputError, load_reference
from domains.errors import listed, unknown
from domains.sheets import refuse_uncertain_letters
from domains.stimuli import Integers, digest_of
from simulation.experiment.words import nonsense_words
from simulation.study.objects import Chains

FROM_ANOTHER_RUN = "another run"


@frozen(eq=False)
class RandomStart:
    """Each chain starts from a random partition, with words from `pool` or else nonsense words."""

    stimuli: int
    pool: tuple[str, ...] | None

    @property
    def digest(self) -> str | None:
        """What a resumed run must find unchanged."""
        return None

    def vocabulary_sizes(self, chains: Chains, usual: Sequence[int]) -> Sequence[int]:
        """The sizes that `chains` asks for, if they suit this start, or else those that it implies."""
        return chains.vocabulary_sizes or usual

    def contradicts(self, size: int, replicate: int, stored: Integers) -> bool:
        """Whether a chain's stored start (n,) shows a change that `digest` does not."""
        return False

    def labels(self, place: Place) -> tuple[str, ...]:
        """The words of the chain whose generation 0 is `place`, in the order that its prompts list them."""
        return self._shuffled_pool(place)[: place.vocabulary_size]

    def system(self, place: Place) -> Integers:
        """Each stimulus's word (n,). The words differ in size by at most one."""
        return shuffled(place.rng("start"), self.stimuli) % place.vocabulary_size

    def _shuffled_pool(self, place: Place) -> tuple[str, ...]:
        pool = self.pool or nonsense_words(place.vocabulary_size)
        return tuple(pool[index] for index in shuffled(place.rng("start", 0), len(pool)))


@frozen(eq=False)
class GivenStart(RandomStart):
    """Every chain starts from `given` (n,), whose words are numbered in order of first use.

    `own_words` are their spellings, if the chains keep those. Otherwise each chain spells them its own way.
    """

    given: Integers
    own_words: tuple[str, ...]

    @classmethod
    def of(cls, chains: Chains, geometry: Geometry) -> Self:
        """The mode map of the reference or naming table in `chains.start`."""
        assert chains.start is not None
        reference, name = load_reference(chains.start, geometry), chains.start_system
        if name is None and len(reference.names) > 1:
            raise InputError(
                f"chains.start has several systems. Set start_system to one of: {listed(reference.names)}."
            )
        if name is not None and name not in reference.names:
            raise unknown("chains.start_system", name, reference.names)
        system = reference.names.index(name) if name else 0
        if len(unnamed := np.array(geometry.ids)[~reference.named[system]]):
            raise InputError(
                f"chains.start needs a label for every stimulus, and has none for {listed(unnamed)}."
            )
        modes = metrics.mode_map(reference.encoders[system]).tolist()
        number = {word: index for index, word in enumerate(dict.fromkeys(modes))}
        words = tuple(reference.words[system][word] for word in number) if reference.words else ()
        keeps_words = set(words) <= set(chains.labels or ())
        if chains.labels and not keeps_words:
            # Misread letters would hide that these are the very labels, and others would take their places.
            refuse_uncertain_letters("The table in chains.start", words, reference.assumed_encoding)
        return cls(
            len(geometry.ids),
            tuple(chains.labels) if chains.labels else None,
            np.array([number[word] for word in modes], dtype=np.intp),
            words if keeps_words else (),
        )

    @property
    def digest(self) -> str:
        return digest_of([*self.given.tolist(), *self.own_words])

    def vocabulary_sizes(self, chains: Chains, usual: Sequence[int]) -> Sequence[int]:
        needed = max(2, int(self.given.max()) + 1)
        sizes = chains.vocabulary_sizes or [needed]
        if min(sizes) < needed:
            raise InputError(
                f"chains.start has {needed} words, so vocabulary_sizes cannot hold {min(sizes)}."
            )
        return sizes

    def labels(self, place: Place) -> tuple[str, ...]:
        drawn = self._shuffled_pool(place)
        others = [word for word in drawn if word not in self.own_words]
        kept = {*self.own_words, *others[: place.vocabulary_size - len(self.own_words)]}
        return tuple(word for word in drawn if word in kept)

    def system(self, place: Place) -> Integers:
        if not self.own_words:
            return self.given
        labels = self.labels(place)
        return np.array([labels.index(word) for word in self.own_words], dtype=np.intp)[self.given]


@frozen(eq=False)
class InheritedStart(RandomStart):
    """Each chain goes on from the chain of its size and replicate in another run.

    `ends` holds those chains' labels and last systems (n,). The labels are kept unless there is a `pool`.
    `generations` is how many those chains have had.
    """

    ends: Mapping[tuple[int, int], tuple[tuple[str, ...], Integers]]
    generations: int

    @property
    def digest(self) -> str:
        # The other run may gain chains, so each start is compared by itself.
        return FROM_ANOTHER_RUN

    def vocabulary_sizes(self, chains: Chains, usual: Sequence[int]) -> Sequence[int]:
        sizes = chains.vocabulary_sizes or sorted({size for size, _ in self.ends})
        for size, replicate in product(sizes, range(chains.replicates)):
            if (size, replicate) not in self.ends:
                raise InputError(
                    f"The run in chains.start has no finished chain with k = {size}, replicate {replicate}. "
                    "Finish or extend that run, or lower chains.replicates or chains.vocabulary_sizes."
                )
        return sizes

    def contradicts(self, size: int, replicate: int, stored: Integers) -> bool:
        return (size, replicate) in self.ends and not np.array_equal(self.ends[size, replicate][1], stored)

    def labels(self, place: Place) -> tuple[str, ...]:
        return super().labels(place) if self.pool else self.ends[place.vocabulary_size, place.replicate][0]

    def system(self, place: Place) -> Integers:
        return self.ends[place.vocabulary_size, place.replicate][1]


def start_of(chains: Chains, geometry: Geometry) -> RandomStart:
    if chains.start is None:
        return RandomStart(len(geometry.ids), tuple(chains.labels) if chains.labels else None)
    return GivenStart.of(chains, geometry)
