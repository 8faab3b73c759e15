"""Entropy, and the two axes of the information plane. Everything is in bits."""

import numpy as np
from numpy.typing import ArrayLike

from metrics.checks import Floats, checked_meanings, checked_need
from metrics.systems import Score, SystemBatch, UsedWords

# A product of two numbers above this is a normal float; subnormal ones slow arithmetic many times over.
NEGLIGIBLE = 1e-100
# Information under this many bits is rounding error.
NO_INFORMATION = 1e-12


def entropy_terms(probabilities: Floats) -> Floats:
    """-p log2 p, elementwise, with 0 at p = 0."""
    terms = np.maximum(probabilities, NEGLIGIBLE)
    np.log2(terms, out=terms)
    terms *= probabilities
    return np.negative(terms, out=terms)


def entropy(probabilities: Floats) -> Floats:
    """-sum p log2 p along the last axis."""
    logs = np.maximum(probabilities, NEGLIGIBLE)
    return -np.vecdot(probabilities, np.log2(logs, out=logs))


def mutual_information(joint: Floats) -> Floats:
    """I(X;Y) of joint distributions (..., x, y)."""
    marginals = entropy(joint.sum(axis=-1)) + entropy(joint.sum(axis=-2))
    return without_rounding_error(marginals - entropy(joint).sum(axis=-1))


def without_rounding_error(bits: Floats) -> Floats:
    """Exactly 0 where information is only rounding error, which can be negative."""
    return np.where(bits > NO_INFORMATION, bits, 0.0)


def joint_distribution(meanings: Floats, need: Floats) -> Floats:
    """The joint distribution p(m, u)."""
    joint = need[:, None] * meanings
    joint[joint < NEGLIGIBLE] = 0
    return joint


def complexity_of_words(words: UsedWords, need: Floats) -> Floats:
    """H(W) - H(W|M) for each system."""
    terms = entropy_terms(words.rows @ need)
    if isinstance(words.rows, np.ndarray):  # H(W|M) is 0 for hard systems
        terms -= entropy_terms(words.rows) @ need
    return without_rounding_error(words.sum_by_system(terms))


def accuracy_of_words(words: UsedWords, joint: Floats) -> Floats:
    """H(U) - H(U|W) for each system, given p(m, u) of shape (n, n)."""
    word_and_state = words.rows @ joint  # p(w, u)
    conditional = words.sum_by_system(entropy(word_and_state) - entropy_terms(word_and_state.sum(axis=1)))
    return without_rounding_error(entropy(joint.sum(axis=0)) - conditional)


def complexity(systems: ArrayLike, need: ArrayLike) -> Score:
    """I(M;W) = sum p(m) q(w|m) log2 (q(w|m) / q(w))."""
    prior = checked_need(need)
    batch = SystemBatch.of(systems, len(prior))
    bits = np.empty(len(batch))
    for chunk in batch.chunks(batch.width * batch.stimuli):
        bits[chunk] = complexity_of_words(batch[chunk].used_words(), prior)
    return batch.in_given_form(bits)


def accuracy(systems: ArrayLike, meanings: ArrayLike, need: ArrayLike) -> Score:
    """I(W;U), where p(w, u) = sum over m of p(m) q(w|m) m(u)."""
    prior = checked_need(need)
    joint = joint_distribution(checked_meanings(meanings, prior), prior)
    batch = SystemBatch.of(systems, len(prior))
    bits = np.empty(len(batch))
    for chunk in batch.chunks(batch.width * batch.stimuli):
        bits[chunk] = accuracy_of_words(batch[chunk].used_words(), joint)
    return batch.in_given_form(bits)
