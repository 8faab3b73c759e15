"""How far apart two naming systems are."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from metrics.checks import Floats, Integers, checked_need
from metrics.information import entropy, mutual_information, without_rounding_error
from metrics.systems import Score, SystemBatch, renumbered, word_totals


def nid(a: ArrayLike, b: ArrayLike, need: ArrayLike) -> Score:
    """1 - I(W;V) / max(H(W), H(V)) between mode maps, with stimuli weighted by need.

    Batches are compared pair by pair; one system is compared with each of a batch.
    """
    prior = checked_need(need)
    return _pairwise(a, b, len(prior), lambda x, y: nid_of_labels(x.labels(), y.labels(), prior))


def gnid(a: ArrayLike, b: ArrayLike, need: ArrayLike) -> Score:
    """1 - I(W;V) / max(I(W;W'), I(V;V')), where W' is a second draw for the same stimulus.

    It equals NID on hard systems (Zaslavsky et al. 2018). Batches pair up as in `nid`.
    """
    prior = checked_need(need)
    return _pairwise(a, b, len(prior), lambda x, y: gnid_of_batches(x, y, prior))


def transmission_error(a: ArrayLike, b: ArrayLike) -> Score:
    """Variation of information, H(W|V) + H(V|W), between mode maps, with stimuli weighted equally.

    Batches pair up as in `nid`.
    """

    def variation(x: SystemBatch, y: SystemBatch) -> Floats:
        first, second, both = _entropies(x.labels(), y.labels(), np.full(x.stimuli, 1 / x.stimuli))
        return without_rounding_error(2 * both - first - second)

    return _pairwise(a, b, None, variation)


def nid_of_labels(a: Integers, b: Integers, need: Floats) -> Floats:
    """`nid` of labels (S, n) that have been checked already."""
    first, second, both = _entropies(a, b, need)
    return normalised_distance(first + second - both, first, second)


def gnid_of_batches(a: SystemBatch, b: SystemBatch, need: Floats) -> Floats:
    """`gnid` of systems that have been checked already."""

    def shared(x: Floats, y: Floats) -> Floats:
        return mutual_information((x * need) @ y.transpose(0, 2, 1))

    first, second = a.encoders(), b.encoders()
    return normalised_distance(shared(first, second), shared(first, first), shared(second, second))


def _entropies(a: Integers, b: Integers, weights: Floats) -> list[Floats]:
    """H(W), H(V) and H(W, V)."""
    return [entropy(word_totals(labels, weights)) for labels in (a, b, renumbered(a * (b.max() + 1) + b))]


def normalised_distance(shared: Floats, first: Floats, second: Floats) -> Floats:
    """1 - shared / max(first, second); two systems without information are at distance 0."""
    most = without_rounding_error(np.maximum(first, second))
    return without_rounding_error(most - without_rounding_error(shared)) / np.where(most > 0, most, 1)


def _pairwise(
    a: ArrayLike, b: ArrayLike, stimuli: int | None, measure: Callable[[SystemBatch, SystemBatch], Floats]
) -> Score:
    """Check two sets of systems, and measure them pair by pair, or one system against each of a batch."""
    first = SystemBatch.of(a, stimuli, "the first systems")
    second = SystemBatch.of(b, first.stimuli, "the second systems")
    if not (first.single or second.single or len(first) == len(second)):
        raise ValueError(f"cannot pair {len(first)} systems with {len(second)}")
    paired = second if first.single else first
    result = np.empty(len(paired))
    for chunk in paired.chunks(max(first.width, second.width) * first.stimuli):
        result[chunk] = measure(*(side if side.single else side[chunk] for side in (first, second)))
    return paired.in_given_form(result)
