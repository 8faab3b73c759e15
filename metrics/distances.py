"""How far apart two naming systems are."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from metrics.checks import Floats, Integers, checked_need
from metrics.information import denoised, entropy, mutual_information, surprisal_terms
from metrics.systems import Batch, Score, compact, word_totals


def nid(a: ArrayLike, b: ArrayLike, need: ArrayLike) -> Score:
    """1 - I(W;V) / max(H(W), H(V)) between mode maps, with stimuli weighted by need.

    Batches are compared pair by pair; one system is compared with each of a batch.
    """
    prior = checked_need(need)
    return _pairwise(a, b, len(prior), lambda x, y: nid_of(x.labels(), y.labels(), prior))


def gnid(a: ArrayLike, b: ArrayLike, need: ArrayLike) -> Score:
    """1 - I(W;V) / max(I(W;W'), I(V;V')), where W' is a second draw for the same stimulus.

    It equals NID on hard systems (Zaslavsky et al. 2018). Batches pair up as in `nid`.
    """
    prior = checked_need(need)
    return _pairwise(a, b, len(prior), lambda x, y: gnid_of(x, y, prior))


def transmission_error(a: ArrayLike, b: ArrayLike) -> Score:
    """Variation of information, H(W|V) + H(V|W), between mode maps, with stimuli weighted equally.

    Batches pair up as in `nid`.
    """

    def variation(x: Batch, y: Batch) -> Floats:
        first, second, both = _entropies(x.labels(), y.labels(), np.full(x.stimuli, 1 / x.stimuli))
        return denoised(2 * both - first - second)

    return _pairwise(a, b, None, variation)


def alignments(systems: ArrayLike, references: ArrayLike, need: ArrayLike) -> Score:
    """1 - NID of each system with each reference: (S, R), without the axis of a side that is one system."""
    prior = checked_need(need)
    batch = Batch.of(systems, len(prior))
    others = Batch.of(references, len(prior), "references")
    if not len(others):
        raise ValueError("references is empty")
    theirs = Batch(others.labels()).words()
    weighted = theirs.rows.T.toarray(order="C") * prior[:, None]
    their_entropy = theirs.total(surprisal_terms(weighted.sum(axis=0)))
    result = np.empty((len(batch), len(others)))
    for span in batch.spans(batch.width * max(weighted.shape) // 2 + 1):
        ours = Batch(batch[span].labels()).words()
        our_entropy = ours.total(surprisal_terms(ours.rows @ prior))[:, None]
        # One product holds the contingency tables of all pairs, side by side.
        both = ours.total(theirs.total(surprisal_terms(ours.rows @ weighted), axis=1))
        result[span] = 1 - _normalised_distance(
            our_entropy + their_entropy - both, our_entropy, their_entropy
        )
    return batch.shaped(result[:, 0] if others.single else result)


def nid_of(a: Integers, b: Integers, need: Floats) -> Floats:
    """`nid` of checked labels."""
    first, second, both = _entropies(a, b, need)
    return _normalised_distance(first + second - both, first, second)


def gnid_of(a: Batch, b: Batch, need: Floats) -> Floats:
    """`gnid` of checked systems."""

    def shared(x: Floats, y: Floats) -> Floats:
        return mutual_information((x * need) @ y.transpose(0, 2, 1))

    first, second = a.encoders(), b.encoders()
    return _normalised_distance(shared(first, second), shared(first, first), shared(second, second))


def _entropies(a: Integers, b: Integers, weights: Floats) -> list[Floats]:
    """H(W), H(V) and H(W, V)."""
    return [entropy(word_totals(labels, weights)) for labels in (a, b, compact(a * (b.max() + 1) + b))]


def _normalised_distance(shared: Floats, first: Floats, second: Floats) -> Floats:
    """1 - shared / max(first, second); two systems that both say nothing are the same system."""
    most = denoised(np.maximum(first, second))
    return denoised(most - denoised(shared)) / np.where(most > 0, most, 1)


def _pairwise(
    a: ArrayLike, b: ArrayLike, stimuli: int | None, measure: Callable[[Batch, Batch], Floats]
) -> Score:
    first = Batch.of(a, stimuli, "the first systems")
    second = Batch.of(b, first.stimuli, "the second systems")
    if not (first.single or second.single or len(first) == len(second)):
        raise ValueError(f"cannot pair {len(first)} systems with {len(second)}")
    leader = second if first.single else first
    result = np.empty(len(leader))
    for span in leader.spans(max(first.width, second.width) * first.stimuli):
        result[span] = measure(*(side if side.single else side[span] for side in (first, second)))
    return leader.shaped(result)
