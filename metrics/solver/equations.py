"""The self-consistent equations of the Information Bottleneck (Tishby, Pereira and Bialek 1999).

One plain update has two halves. `listen` finds what each word tells a listener, q(u|w), and `speak` finds the
encoder q(w|m) that suits that listener best.

Throughout the solver an encoder is held as `roots`, sqrt(p(m) q(w|m)), of shape (w, n). In these coordinates
the plain update moves against the gradient of F, and the squared length of its move measures how far F falls.
So the move serves both as a gradient and as the test of convergence. Logarithms here are natural.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from metrics.checks import Floats, Integers
from metrics.information import joint_distribution, mutual_information

Reals = NDArray[np.floating[Any]]  # in single or double precision

# At convergence, one more plain update would lower F / beta by less than about this share of I(M;U).
TOLERANCE = 2e-10
# From this many stimuli on, the tolerance holds for each word, up to MOST_SLACK words, and not for all
# together. This raises F / beta by about 0.00001 bit, which is small beside the gaps between the betas.
LARGE_DOMAIN = 500
MOST_SLACK = 100
# Single precision serves while beta is under this many times I(M;U), since rounding error grows with beta.
SINGLE_PRECISION_LIMIT = 12
# Added to probabilities, so that logarithms are finite and even single-precision products are normal numbers.
FLOOR = 1e-18


@attrs.frozen(eq=False)
class Problem:
    """A domain's meanings and need, prepared for many updates."""

    meanings: Floats  # (n, n)
    meanings_float32: NDArray[np.float32]
    need: Floats  # (n,), with no zero, so that every stimulus still gets a word
    information: float  # I(M;U), in bits

    @classmethod
    def of(cls, meanings: Floats, need: Floats) -> Self:
        flushed = np.where(meanings < FLOOR, 0, meanings)
        information = float(mutual_information(joint_distribution(meanings, need)))
        return cls(flushed, flushed.astype(np.float32), np.maximum(need, FLOOR), information)

    @property
    def is_large(self) -> bool:
        return len(self.need) >= LARGE_DOMAIN

    def tolerance(self, beta: float, words: int) -> float:
        """The squared move that counts as convergence. An update lowers F by about 3 times that many bits."""
        rounding = (2e-15 * beta) ** 2  # matters only for meanings so broad that beta runs to billions
        return max(min(TOLERANCE * self._slack(beta, words) * beta * self.information / 3, 1e-6), rounding)

    def fastest_meanings(self, beta: float, words: int) -> Reals:
        """The meanings in single precision, if its rounding error is well within the tolerance."""
        if beta < SINGLE_PRECISION_LIMIT * math.sqrt(self._slack(beta, words)) * self.information:
            return self.meanings_float32
        return self.meanings

    def _slack(self, beta: float, words: int) -> float:
        """How many times the usual tolerance is allowed."""
        if not self.is_large:
            return 1
        # Near beta = 1 the objective is flat, and a small move can hide a long way still to go.
        return max(min(words, MOST_SLACK) * min(4 * (beta - 1), 1), 1)


@attrs.frozen(eq=False)
class Lexicon:
    """Words, with what a listener makes of each. Each row depends on that row of `roots` alone."""

    roots: Floats  # (w, n)
    fit: Floats  # (w, n): how well each word conveys each meaning, the sum over u of m(u) log q(u|w)
    mass: Floats  # (w,): q(w)

    @classmethod
    def of(cls, roots: Floats, problem: Problem) -> Self:
        return cls(roots, *listen(roots, problem.meanings))

    def __getitem__(self, words: NDArray[Any]) -> "Lexicon":
        return Lexicon(self.roots[words], self.fit[words], self.mass[words])

    def copy(self) -> "Lexicon":
        return Lexicon(self.roots.copy(), self.fit.copy(), self.mass.copy())

    def best_encoder(self, problem: Problem, beta: float) -> tuple[Floats, Floats]:
        """What `speak` gives for all the words: roots (w, n), and log sqrt(Z(m))."""
        no_others = np.full(len(problem.need), -np.inf)
        [roots], log_normaliser = speak([(self.fit, self.mass)], [slice(None)], beta, problem.need, no_others)
        return roots, log_normaliser

    def replace_words(self, words: Integers, roots: Floats, meanings: Reals) -> None:
        """Give some words new roots, in place, computing in the precision of `meanings`."""
        self.roots[words] = roots
        self.fit[words], self.mass[words] = listen(roots.astype(meanings.dtype, copy=False), meanings)


def listen(roots: Reals, meanings: Reals) -> tuple[Any, Any]:
    """The `fit` (w, n) and the `mass` (w,) of words, as `Lexicon` defines them."""
    joint = roots * roots
    joint += FLOOR
    mass = joint.sum(axis=1)
    decoder = joint @ meanings
    decoder /= mass[:, None]
    decoder += FLOOR
    return np.log(decoder, out=decoder) @ meanings.T, mass


def speak(
    heard: Sequence[tuple[Reals, Reals]],
    stimuli: Sequence[Integers | slice],
    beta: float,
    need: Reals,
    other_words: Reals,
) -> tuple[list[Any], Any]:
    """The roots of q(w|m) = q(w) exp(beta fit) / Z(m), and each stimulus's log sqrt(Z(m)), shape (n,).

    The words come in groups. For each, `heard` has what `listen` gave, over that group's `stimuli`.
    `other_words` (n,) is log sqrt of what the words in no group add to Z(m).
    """
    parts = []
    largest = other_words.copy()
    for (fit, mass), columns in zip(heard, stimuli, strict=True):
        roots = fit * (beta / 2)
        roots += np.log(mass)[:, None] / 2
        largest[columns] = np.maximum(largest[columns], roots.max(axis=0))
        parts.append(roots)
    total = np.exp(2 * (other_words - largest))
    for roots, columns in zip(parts, stimuli, strict=True):
        roots -= largest[columns]
        np.exp(np.maximum(roots, -20, out=roots), out=roots)
        total[columns] += np.einsum("wm,wm->m", roots, roots)
    scale = np.sqrt(need / total)
    for roots, columns in zip(parts, stimuli, strict=True):
        roots *= scale[columns]
    return parts, largest + np.log(total) / 2
