"""Compare each of many systems with each of many references, such as the languages of a survey."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from metrics.checks import Floats, Integers, checked_need
from metrics.distances import normalised_distance
from metrics.information import entropy_terms, mutual_information
from metrics.systems import Score, SystemBatch, UsedWords, word_numbers


def alignments(systems: ArrayLike, references: ArrayLike, need: ArrayLike) -> Score:
    """1 - NID of each system with each reference: (S, R), without the axis of a side that is one system."""
    batch, others, prior = _checked(systems, references, need)
    # On mode maps, gNID is NID.
    mode_maps = batch if batch.hard else SystemBatch(batch.labels())
    result = 1 - _all_gnids(mode_maps, SystemBatch(others.labels()), prior)
    return batch.in_given_form(result[:, 0] if others.single else result)


def least_gnid(
    systems: ArrayLike, references: ArrayLike, need: ArrayLike, leave_out: ArrayLike | None = None
) -> Score:
    """Each system's least gNID to any of the R references.

    `leave_out` (S, R) marks the pairs that do not count. A system with no reference left gets NaN.
    """
    batch, others, prior = _checked(systems, references, need)
    gnids = np.where(False if leave_out is None else leave_out, np.nan, _all_gnids(batch, others, prior))
    return batch.in_given_form(np.fmin.reduce(gnids, axis=1))


def _checked(
    systems: ArrayLike, references: ArrayLike, need: ArrayLike
) -> tuple[SystemBatch, SystemBatch, Floats]:
    prior = checked_need(need)
    batch = SystemBatch.of(systems, len(prior))
    others = SystemBatch.of(references, len(prior), "references")
    if not len(others):
        raise ValueError("references is empty")
    return batch, others, prior


def _all_gnids(batch: SystemBatch, others: SystemBatch, need: Floats) -> Floats:
    """The gNID of all pairs, (S, R)."""
    theirs = others.used_words()
    their_rows = theirs.rows.toarray() if others.hard else theirs.rows
    their_entropy = theirs.sum_by_system(entropy_terms(their_rows @ need))
    their_own = their_entropy if others.hard else _shared_between_draws(others, need)
    # A row for each stimulus m, and a column of p(m, v) for each word v of each reference.
    table = np.ascontiguousarray(their_rows.T * need[:, None])
    if batch.hard:
        table, weights = _with_running_totals(table), _with_running_totals(need[:, None])[:, 0]
    else:
        weights = need
    result = np.empty((len(batch), len(others)))
    for chunk in batch.chunks(batch.width * max(table.shape) // 4 + 1):
        ours = _words_as_runs(batch[chunk].labels()) if batch.hard else batch[chunk].used_words()
        our_entropy = ours.sum_by_system(entropy_terms(ours.rows @ weights))
        our_own = our_entropy if batch.hard else _shared_between_draws(batch[chunk], need)
        # One product holds the joint distributions of all pairs, side by side.
        joint_entropy = ours.sum_by_system(theirs.sum_by_system(entropy_terms(ours.rows @ table), axis=1))
        shared = our_entropy[:, None] + their_entropy - joint_entropy
        result[chunk] = normalised_distance(shared, our_own[:, None], their_own)
    return result


def _shared_between_draws(batch: SystemBatch, need: Floats) -> Floats:
    """I(W;W') (S,), where W' is a second draw for the same stimulus."""
    result = np.empty(len(batch))
    for chunk in batch.chunks(batch.width * batch.stimuli):
        encoders = batch[chunk].encoders()
        result[chunk] = mutual_information((encoders * need) @ encoders.transpose(0, 2, 1))
    return result


def _with_running_totals(table: Floats) -> Floats:
    """The n rows of a table, and below them the totals of its first 0, 1, ... n rows."""
    return np.vstack([table, np.zeros(table.shape[1]), table.cumsum(axis=0)])


def _words_as_runs(labels: Integers) -> UsedWords:
    """Rows that add up each word's stimuli in a table `_with_running_totals`.

    Neighbouring stimuli mostly share their word. The sum over such a run, however long, is the difference
    of two running totals, so this takes far fewer additions than a row with a 1 for each stimulus.
    """
    from scipy.sparse import csr_array

    word, starts = word_numbers(labels)
    stimuli = labels.shape[1]
    # No two systems share a word's number, so no run reaches from one system into the next.
    begins = np.flatnonzero(np.diff(word.ravel(), prepend=-1))
    words, first, length = word.ravel()[begins], begins % stimuli, np.diff(begins, append=word.size)
    is_long = length > 1
    # A run of one stimulus takes that stimulus's own row.
    added = np.where(is_long, stimuli + first + length, first)
    subtracted = stimuli + first[is_long]
    signs = np.concatenate([np.ones(len(added)), -np.ones(len(subtracted))])
    places: Any = np.concatenate([words, words[is_long]]), np.concatenate([added, subtracted])
    return UsedWords(csr_array((signs, places), shape=(word.max() + 1, 2 * stimuli + 1)), starts)
