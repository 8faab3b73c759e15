"""The gNID of each system to the closest of many others, such as the languages of a survey."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from metrics.checks import Floats, checked_need
from metrics.distances import normalised_distance
from metrics.information import entropy_terms, mutual_information
from metrics.systems import Score, SystemBatch


def least_gnid(
    systems: ArrayLike, references: ArrayLike, need: ArrayLike, leave_out: ArrayLike | None = None
) -> Score:
    """Each system's least gNID to any of the R references.

    `leave_out` (S, R) marks the pairs that do not count. A system with no reference left gets NaN.
    """
    prior = checked_need(need)
    batch = SystemBatch.of(systems, len(prior))
    others = SystemBatch.of(references, len(prior), "references")
    if not len(others):
        raise ValueError("references is empty")
    ignored = np.broadcast_to(False if leave_out is None else leave_out, (len(batch), len(others)))
    closest = np.zeros(len(batch), dtype=np.intp)
    if len(others) > 1:
        # Single precision finds the closest at half the cost. Its distance is then taken exactly.
        closest = np.where(ignored, np.inf, _all_gnids(batch, others, prior, np.float32)).argmin(axis=1)
    result = np.empty(len(batch))
    for index in np.unique(closest):
        members = np.flatnonzero(closest == index)
        result[members] = _all_gnids(batch[members], others[index : index + 1], prior, np.float64)[:, 0]
    return batch.in_given_form(np.where(ignored.all(axis=1), np.nan, result))


def _shared_between_draws(batch: SystemBatch, need: Floats) -> Floats:
    """I(W;W') (S,), where W' is a second draw for the same stimulus."""
    encoders = batch.encoders()
    return mutual_information((encoders * need) @ encoders.transpose(0, 2, 1))


def _all_gnids(batch: SystemBatch, others: SystemBatch, need: Floats, precision: DTypeLike) -> Floats:
    """The gNID of all pairs, (S, R)."""
    theirs = others.used_words()
    their_rows = theirs.rows.toarray() if others.hard else theirs.rows
    weighted = np.ascontiguousarray(their_rows.T * need[:, None], dtype=precision)
    their_entropy = theirs.sum_by_system(entropy_terms(their_rows @ need))
    their_own = np.concatenate(
        [_shared_between_draws(others[chunk], need) for chunk in others.chunks(others.width * others.stimuli)]
    )
    result = np.empty((len(batch), len(others)))
    for chunk in batch.chunks(batch.width * max(weighted.shape) // 4 + 1):
        ours = batch[chunk].used_words()
        our_entropy = ours.sum_by_system(entropy_terms(ours.rows @ need))
        our_own = our_entropy if batch.hard else _shared_between_draws(batch[chunk], need)
        # One product holds the joint distributions of all pairs, side by side.
        joint = ours.rows.astype(precision) @ weighted
        joint *= np.log2(joint + np.float32(1e-30))
        joint_entropy = -ours.sum_by_system(theirs.sum_by_system(joint, axis=1))
        shared = our_entropy[:, None] + their_entropy - joint_entropy
        result[chunk] = normalised_distance(shared, our_own[:, None], their_own)
    return result
