"""The self-consistent equations of the Information Bottleneck (Tishby, Pereira and Bialek 1999).

One plain update has two halves. `listen` finds what each word tells a listener, q(u|w), and `speak` finds the
encoder q(w|m) that suits that listener best.

Throughout the solver an encoder is held as `roots`, sqrt(p(m) q(w|m)), of shape (w, n). In these coordinates
the plain update moves against the gradient of F, and the squared length of its move measures how far F falls.
So the move serves both as a gradient and as the test of convergence. Logarithms here are natural.
"""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from metrics.checks import Floats, Integers
from metrics.information import joint_distribution, mutual_information

Reals = NDArray[np.floating[Any]]  # in single or double precision

# At convergence, one more plain update would lower F / beta by less than about this share of I(M;U).
TOLERANCE = 2e-10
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

    def tolerance(self, beta: float) -> float:
        """The squared move that counts as convergence. An update lowers F by about 3 times that many bits."""
        rounding = (2e-15 * beta) ** 2  # matters only for meanings so broad that beta runs to billions
        return max(min(TOLERANCE * beta * self.information / 3, 1e-6), rounding)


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

    def replace_words(self, words: Integers, roots: Floats, problem: Problem) -> None:
        """Give some words new roots, in place."""
        self.roots[words] = roots
        self.fit[words], self.mass[words] = listen(roots, problem.meanings)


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
    fit: Reals, mass: Reals, beta: float, need: Reals, other_words: Reals | None = None
) -> tuple[Any, Any]:
    """The roots (w, n) of q(w|m) = q(w) exp(beta fit) / Z(m), and each stimulus's log sqrt(Z(m)), shape (n,).

    Where these are only some of the words, `other_words` is log sqrt of what the others add to Z(m).
    """
    roots = fit * (beta / 2)
    roots += np.log(mass)[:, None] / 2
    largest = roots.max(axis=0)
    if other_words is not None:
        largest = np.maximum(largest, other_words)
    roots -= largest
    np.exp(np.maximum(roots, -20, out=roots), out=roots)
    total = np.einsum("wm,wm->m", roots, roots)
    if other_words is not None:
        total += np.exp(2 * (other_words - largest))
    roots *= np.sqrt(need / total)
    return roots, largest + np.log(total) / 2
