"""A reference: a named set of naming systems, such as the languages of a survey, to score or align with."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike, NDArray

from domains.description import Description
from domains.errors import InputError
from domains.stimuli import Floats, Integers

MAX_CELLS = 250_000_000


@frozen(eq=False)
class Reference:
    """S naming systems over the n stimuli of a domain.

    `encoders` (S, n, w) holds the probability of each word for each stimulus. A system with fewer than w
    words has columns of zeros at the end, and a stimulus that it does not name has a row of zeros. Human
    chains lie end to end, and say which of the `chains` (S,) and which of the `generations` (S,) each system
    belongs to. `words` lists each system's words, in the order of its columns, and `notes` say in sentences
    how a user's table was read. If that table is not Unicode, its words are as in `assumed_encoding`.

    A run stores these fields by name, so a new one needs a default and a value that is JSON or an array.
    """

    name: str
    names: tuple[str, ...]
    encoders: Floats
    chains: NDArray[Any] | None = None  # whole numbers, or names
    generations: Integers | None = None
    words: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    assumed_encoding: str = ""

    @property
    def named(self) -> NDArray[np.bool_]:
        """(S, n): whether each system names each stimulus."""
        return np.asarray(self.encoders.any(axis=2))

    @property
    def final(self) -> Integers:
        """The positions of the systems that alignment is taken with: the last of each chain, or else all."""
        if self.chains is None:
            return np.arange(len(self.names))
        ends_a_chain = np.append(self.chains[1:] != self.chains[:-1], True)
        return np.flatnonzero(ends_a_chain)

    def select(self, systems: Integers) -> Self:
        """The reference with only the systems at these positions."""
        return evolve(
            self,
            names=tuple(self.names[position] for position in systems),
            encoders=self.encoders[systems],
            chains=None if self.chains is None else self.chains[systems],
            generations=None if self.generations is None else self.generations[systems],
            words=[self.words[position] for position in systems] if self.words else (),
        )

    def by_stimuli_named(self) -> list[tuple[Integers, Integers]]:
        """Group the systems that name the same stimuli. Each group is (its systems, their stimuli)."""
        named = self.named
        groups: dict[bytes, list[int]] = {}
        for position, row in enumerate(named):
            groups.setdefault(row.tobytes(), []).append(position)
        return [(np.array(systems), np.flatnonzero(named[systems[0]])) for systems in groups.values()]

    @property
    def label(self) -> str:
        """A short name for the legend of a figure."""
        return self.name

    def describe(self) -> Description:
        """The text completes the sentence "Alignment was taken with ..."."""
        systems = "systems" if self.chains is None else "last generations of the chains"
        return Description(
            f"the {systems} of {self.name}",
            departures=[f"The reference {self.name} comes from a table of the study's own."],
        )


def count_answers(
    systems: ArrayLike, stimuli: ArrayLike, labels: ArrayLike, counts: ArrayLike, domain_size: int
) -> tuple[Floats, list[list[Any]]]:
    """Add answers up into an array of counts (S, domain_size, w), and list each system's words.

    The first four arguments have one entry for each answer; `systems` and `stimuli` are positions.
    Each system has columns for its own words only, so that w is the size of the largest vocabulary.
    """
    import pandas as pd

    systems = np.asarray(systems, dtype=np.intp)
    label_numbers, all_labels = pd.factorize(pd.Series(labels))
    # Number each (system, label) pair that occurs. Once sorted, a system's pairs stand side by side.
    pairs, pair_of_answer = np.unique(systems * len(all_labels) + label_numbers, return_inverse=True)
    first_pair = np.searchsorted(pairs, np.arange(systems.max() + 1) * len(all_labels))
    columns = pair_of_answer - first_pair[systems]
    shape = (len(first_pair), domain_size, int(columns.max()) + 1)
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise InputError(
            f"{shape[0]:,} systems of {domain_size:,} stimuli and up to {shape[2]:,} words pass the limit of "
            f"{MAX_CELLS:,} cells. Split the table by system."
        )
    table = np.zeros(shape)
    np.add.at(table, (systems, np.asarray(stimuli), columns), counts)
    own_labels = np.split(pairs % len(all_labels), first_pair[1:])
    return table, [list(all_labels[numbers]) for numbers in own_labels]
