"""Naming systems, hard or soft, one or many, in the forms that the scores work on."""

from collections.abc import Iterator
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from metrics.checks import Floats, Integers, distributions, normalised

# A float for one system, an array for a batch. A union would make every caller narrow it.
Score = Any

# Working arrays hold about this many numbers: small enough to stay in the processor's cache.
CHUNK_CELLS = 2**18
# Probabilities this close are tied: frequencies that are equal on paper can differ in their last bits.
TIE = 1e-12


@attrs.frozen(eq=False)
class UsedWords:
    """One row for each word that a system uses, system after system. Unused words have no row."""

    rows: Any  # (words, n): q(w|m), as a SciPy sparse array for hard systems
    starts: Integers  # (S,): the first row of each system

    @property
    def counts(self) -> Integers:
        """The number of words of each system, shape (S,)."""
        return np.diff(self.starts, append=self.rows.shape[0])

    def sum_by_system(self, values: NDArray[Any], axis: int = 0) -> NDArray[Any]:
        """Sum a value for each word into one for each system."""
        return np.add.reduceat(values, self.starts, axis=axis)


@attrs.frozen(eq=False)
class SystemBatch:
    """Checked systems: labels (S, n) or probabilities (S, n, w)."""

    array: NDArray[Any]
    single: bool = False  # the caller gave one system, and so gets scalars back

    @classmethod
    def of(cls, systems: ArrayLike, stimuli: int | None = None, name: str = "systems") -> Self:
        """Read hard systems (integers, (n,) or (S, n)) or soft ones (floats, (n, w) or (S, n, w))."""
        try:
            array = np.asarray(systems)
        except ValueError as error:
            raise ValueError(f"{name} differ in shape; pad soft systems with zero columns") from error
        # The number of axes of one system: 1 for labels, and 2 for probabilities.
        rank = {"b": 1, "i": 1, "u": 1, "f": 2}.get(array.dtype.kind)
        if rank is None or array.ndim not in (rank, rank + 1) or 0 in array.shape[-rank:]:
            raise ValueError(
                f"{name} must be integer labels of shape (n,) or (S, n), or float probabilities of shape "
                f"(n, w) or (S, n, w), not {array.dtype} of shape {array.shape}"
            )
        if stimuli is not None and array.shape[-rank] != stimuli:
            raise ValueError(
                f"{name} of dtype {array.dtype} and shape {array.shape} cover {array.shape[-rank]} stimuli, "
                f"but {stimuli} are expected (integers are read as labels, floats as probabilities)"
            )
        if array.size and rank == 2:
            array = distributions(array, f"{name} (floats are read as probabilities)", array.ndim)
        elif array.size and array.min() < 0:
            raise ValueError(
                f"{name} hold the label {array.min()}; labels count from 0 and none may be missing"
            )
        single = array.ndim == rank
        return cls(array[None] if single else array, single)

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, which: slice | Integers) -> "SystemBatch":
        return SystemBatch(self.array[which])

    @property
    def hard(self) -> bool:
        return self.array.ndim == 2

    @property
    def stimuli(self) -> int:
        """The number of stimuli, n."""
        return self.array.shape[1]

    @property
    def width(self) -> int:
        """An upper limit on the number of words in any one system."""
        return min(int(self.array.max(initial=0)) + 1, self.stimuli) if self.hard else self.array.shape[2]

    def chunks(self, cells_per_system: int) -> Iterator[slice]:
        """Slices of the batch that fit the processor's cache, if each system needs that many numbers."""
        step = max(1, CHUNK_CELLS // cells_per_system)
        return (slice(start, start + step) for start in range(0, len(self), step))

    def in_given_form(self, values: NDArray[Any]) -> Score:
        """The results of a batch as they are, or the one result of a system that was given alone."""
        if not self.single:
            return values
        return values[0].item() if values.ndim == 1 else values[0]

    def labels(self) -> Integers:
        """The mode maps, (S, n), with every label under n."""
        return renumbered(self.array if self.hard else _most_probable_words(self.array))

    def encoders(self) -> Floats:
        """q(w|m) as (S, w, n)."""
        if not self.hard:
            return normalised(self.array).transpose(0, 2, 1)
        labels = self.labels()
        return (labels[:, None, :] == np.arange(labels.max() + 1)[:, None]).astype(np.float64)

    def used_words(self) -> UsedWords:
        """The rows of `encoders` that are not all zero."""
        if self.hard:
            from scipy.sparse import csc_array

            word, starts = word_numbers(self.labels())
            columns = np.arange(self.stimuli + 1) * len(self)
            return UsedWords(csc_array((np.ones(word.size), word.T.ravel(), columns)).tocsr(), starts)
        used = self.array.max(axis=1) > 0
        return UsedWords(self.encoders()[used], _first_rows(used))


def renumbered(labels: NDArray[Any]) -> Integers:
    """The same partitions (S, n), renumbered if need be so that every label is under n."""
    if labels.max(initial=0) < labels.shape[1]:
        return labels.astype(np.intp, copy=False)
    order = labels.argsort(axis=1)
    ordered = np.take_along_axis(labels, order, axis=1)
    ranks = np.zeros(labels.shape, dtype=np.intp)
    np.put_along_axis(ranks, order[:, 1:], (ordered[:, 1:] != ordered[:, :-1]).cumsum(axis=1), axis=1)
    return ranks


def word_totals(labels: Integers, weights: Floats | None = None) -> NDArray[Any]:
    """The weight (n,), or else the number, of the stimuli with each label: (S, n) gives (S, w)."""
    width = labels.max() + 1
    tiled = None if weights is None else np.tile(weights, len(labels))
    return np.bincount(_flat_indices(labels).ravel(), tiled, width * len(labels)).reshape(-1, width)


def word_numbers(labels: Integers) -> tuple[Integers, Integers]:
    """Number the used words of all systems in one sequence.

    Return the number of each stimulus's word (S, n), and that of each system's first word (S,).
    """
    used = word_totals(labels) > 0
    return (used.cumsum() - 1).take(_flat_indices(labels)), _first_rows(used)


def _flat_indices(labels: Integers) -> Integers:
    """Each stimulus's place in a flattened table (S, w)."""
    return labels + (labels.max() + 1) * np.arange(len(labels))[:, None]


def _first_rows(used: NDArray[Any]) -> Integers:
    """Where each system begins (S,), once the words marked in `used` (S, w) are stacked."""
    counts = used.sum(axis=1)
    return counts.cumsum() - counts


def _most_probable_words(encoders: Floats) -> Integers:
    """The mode maps (S, n) of encoders (S, n, w), with ties broken as `mode_map` says."""
    modes = encoders.argmax(axis=2)
    top = encoders >= np.take_along_axis(encoders, modes[:, :, None], axis=2) - TIE
    tied = np.count_nonzero(top, axis=2) > 1
    for system in np.flatnonzero(tied.any(axis=1)):
        # Only the words that come top somewhere need ranking, and a language has many that never do.
        rivals = np.flatnonzero(top[system].any(axis=0))
        ranking = rivals[_tie_breaking_order(encoders[system][:, rivals])]
        modes[system] = ranking[top[system][:, ranking].argmax(axis=1)]
    return modes


def _tie_breaking_order(encoder: Floats) -> Integers:
    """Words in the order in which they win ties: by total, then stimulus by stimulus."""
    keys = np.vstack([encoder[::-1], encoder.sum(axis=0)])
    # Rounded at a power of two, so that no decimal or small fraction lies on the edge of a step.
    keys = -np.rint(keys * 2.0**30)
    totals = keys[-1]
    if len(set(totals.tolist())) == len(totals):
        return totals.argsort()
    return np.lexsort(keys)


def mode_map(systems: ArrayLike) -> Integers:
    """The most probable word of each stimulus: (n,) for one system, (S, n) for a batch.

    A tie goes to the word with the larger sum of q(w|m) over stimuli, then to the one that is likelier at
    the first stimulus where the two differ, so the order of the columns never matters.
    """
    batch = SystemBatch.of(systems)
    if batch.hard:
        return batch.in_given_form(batch.array.astype(np.intp))
    return batch.in_given_form(_most_probable_words(batch.array))


def rotate(systems: ArrayLike, permutations: ArrayLike) -> NDArray[Any]:
    """Variants in which stimulus i takes the label of stimulus permutations[p, i].

    Permutations (P, n) give (S, P, n) or (S, P, n, w); one system gives (P, n) or (P, n, w).
    """
    batch = SystemBatch.of(systems)
    sources = np.asarray(permutations)
    if sources.dtype.kind not in "iu" or sources.ndim != 2 or sources.shape[1] != batch.stimuli:
        raise ValueError(
            f"permutations must be integers of shape (P, {batch.stimuli}), "
            f"not {sources.dtype} of shape {sources.shape}"
        )
    broken = np.flatnonzero((np.sort(sources, axis=1) != np.arange(batch.stimuli)).any(axis=1))
    if len(broken):
        raise ValueError(f"row {broken[0]} of permutations does not hold each stimulus exactly once")
    return batch.in_given_form(batch.array.take(sources, axis=1))
