"""The optimum at one beta: the self-consistent equations of Tishby, Pereira and Bialek (1999), accelerated.

The unknowns are `roots`, sqrt(p(m) q(w|m)), of shape (w, n). In these coordinates the plain update moves
against the gradient of F, and the squared length of its move measures how far F falls. So the move serves
both as the gradient for L-BFGS and as the test of convergence. Logarithms here are natural.
"""

from collections import deque
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from metrics.checks import Floats, Integers
from metrics.information import mutual_information, source

Reals = NDArray[np.floating[Any]]  # in single or double precision

# Converged: one more plain update would lower F / beta by under about this share of I(M;U).
TOLERANCE = 2e-10
MAX_ROUNDS = 200
MAX_STEPS = 200
# Added to probabilities, so that logarithms are finite and even single-precision products are normal.
FLOOR = 1e-18
MEMORY = 3  # the steps that L-BFGS remembers
# The plain update's eigenvalues lie in [0, 1), so any stride under 2 is stable, and a long one is quicker.
STRIDE = 1.9
# Under this many multiplications an update costs less than choosing which words to update.
SMALL = 3e6
# The words that are left alone in a round hold at most this share of the squared move.
IDLE_SHARE = 0.03
# Single precision serves while beta is under this many times I(M;U): rounding error grows with beta.
SINGLE_PRECISION_REACH = 12


@attrs.frozen(eq=False)
class Problem:
    """A domain, prepared for many updates."""

    meanings: Floats  # (n, n)
    single: NDArray[np.float32]  # the same, in single precision
    need: Floats  # (n,), with no zero, so that every stimulus still gets a word
    information: float  # I(M;U), in bits

    @classmethod
    def of(cls, meanings: Floats, need: Floats) -> Self:
        flushed = np.where(meanings < FLOOR, 0, meanings)
        information = float(mutual_information(source(meanings, need)))
        return cls(flushed, flushed.astype(np.float32), np.maximum(need, FLOOR), information)

    def tolerance(self, beta: float) -> float:
        """The squared move that counts as none. An update lowers F by about 3 times that many bits."""
        rounding = (2e-15 * beta) ** 2  # matters only for meanings so broad that beta runs to billions
        return max(min(TOLERANCE * beta * self.information / 3, 1e-6), rounding)


@attrs.frozen(eq=False)
class Lexicon:
    """Words as a listener holds them. Each row depends on that row of `roots` alone."""

    roots: Floats  # (w, n)
    fit: Floats  # (w, n): the sum over u of m(u) log q(u|w)
    mass: Floats  # (w,): q(w)

    @classmethod
    def of(cls, roots: Floats, problem: Problem) -> Self:
        return cls(roots, *_listen(roots, problem.meanings))

    def __getitem__(self, words: NDArray[Any]) -> "Lexicon":
        return Lexicon(self.roots[words], self.fit[words], self.mass[words])

    def copy(self) -> "Lexicon":
        return self[np.arange(len(self.mass))]

    def rewrite(self, words: Integers, roots: Floats, problem: Problem) -> None:
        """Give some words new roots, in place."""
        self.roots[words] = roots
        self.fit[words], self.mass[words] = _listen(roots, problem.meanings)


def converge(
    lexicon: Lexicon, problem: Problem, beta: float, trend: tuple[Floats, Floats, float] | None = None
) -> tuple[Floats, bool]:
    """Improve `lexicon` in place. Return the roots of the speaker who answers it, and whether they converged.

    Slow changes are local: two words merge while the rest stand still. So each round finds the words that
    still move, and solves for those alone. `trend` is two earlier solutions and how far to extend their line.
    """
    tolerance = problem.tolerance(beta)
    for _ in range(MAX_ROUNDS):
        spoken, level = _speak(lexicon.fit, lexicon.mass, beta, problem.need)
        move = lexicon.roots - spoken
        squared = np.vecdot(move, move)
        if squared.sum() <= tolerance:
            return spoken, True
        words = np.arange(len(move))
        if _cost(move, problem.meanings) > SMALL:
            words = _moving(squared, tolerance, 0 if trend else IDLE_SHARE)
        current = start = spoken[words]
        if trend:
            older, newer, reach = trend
            start = np.maximum((1 + reach) * newer[words] - reach * older[words], current / 4)
            trend = None
        stimuli: Integers | slice = slice(None)
        rest = None
        if len(words) < len(move):
            held = np.einsum("wm,wm->m", current, current)
            stimuli = np.flatnonzero(held > tolerance / len(held) / 10)
            rest = (level + np.log(np.maximum(1 - held / problem.need, 1e-16)) / 2)[stimuli]
        start[:, stimuli] = _Part.of(problem, beta, stimuli, rest).descend(start[:, stimuli], tolerance / 2)
        lexicon.rewrite(words, start, problem)
    return _speak(lexicon.fit, lexicon.mass, beta, problem.need)[0], False


@attrs.frozen(eq=False)
class _Part:
    """The problem for some words over the stimuli that they reach, with all other words held still."""

    meanings: Reals
    need: Reals
    rest: Reals | None  # the other words' `level`
    beta: float

    @classmethod
    def of(cls, problem: Problem, beta: float, stimuli: Integers | slice, rest: Floats | None) -> Self:
        # Single precision only proposes: `converge` judges the result in double precision.
        single = beta < SINGLE_PRECISION_REACH * problem.information
        meanings = (problem.single if single else problem.meanings)[stimuli]
        kind = meanings.dtype
        return cls(
            meanings, problem.need[stimuli].astype(kind), rest if rest is None else rest.astype(kind), beta
        )

    def update(self, roots: Reals) -> tuple[Reals, float]:
        """The plain update, and F of the listener that `roots` give, up to a constant."""
        fit, mass = _listen(roots, self.meanings)
        spoken, level = _speak(fit, mass, self.beta, self.need, self.rest)
        return spoken, float(mass.sum() - 2 * (self.need @ level))

    def descend(self, start: Floats, tolerance: float) -> Reals:
        """L-BFGS, until most or all words converge. A step that raises F gives way to a plain one."""
        roots: Reals = start.astype(self.meanings.dtype, order="C")
        rounding = float(4 * np.finfo(roots.dtype).eps * self.beta * self.need.sum())
        large = _cost(roots, self.meanings) > SMALL
        history: deque[tuple[Reals, Reals, float]] = deque(maxlen=MEMORY)
        spoken, value = self.update(roots)
        gradient: Reals = roots - spoken
        for step in range(MAX_STEPS):
            squared = np.vecdot(gradient, gradient)
            if squared.sum() <= tolerance:
                break
            if large and step >= 2 and len(_moving(squared, 2 * tolerance, IDLE_SHARE)) < 0.4 * len(roots):
                break
            # A root may shrink fast but not cross zero, from where it could never grow back.
            trial = np.maximum(roots - _direction(gradient, history), spoken / 4)
            next_spoken, next_value = self.update(trial)
            if next_value > value + rounding:
                history.clear()
                trial = spoken
                next_spoken, next_value = self.update(trial)
            next_gradient = trial - next_spoken
            shift, change = trial - roots, next_gradient - gradient
            if (curvature := float(np.vdot(shift, change))) > FLOOR:
                history.append((shift, change, curvature))
            roots, spoken, value, gradient = trial, next_spoken, next_value, next_gradient
        return spoken


def _listen(roots: Reals, meanings: Reals) -> tuple[Any, Any]:
    """`fit` and `mass` of these words."""
    posterior = roots * roots
    posterior += FLOOR
    mass = posterior.sum(axis=1)
    decoder = posterior @ meanings
    decoder /= mass[:, None]
    decoder += FLOOR
    return np.log(decoder, out=decoder) @ meanings.T, mass


def _speak(fit: Reals, mass: Reals, beta: float, need: Reals, rest: Reals | None = None) -> tuple[Any, Any]:
    """Roots for q(w|m) = q(w) exp(beta fit) / Z(m), and the `level` of each stimulus, log sqrt(Z(m))."""
    roots = fit * (beta / 2)
    roots += np.log(mass)[:, None] / 2
    top = roots.max(axis=0) if rest is None else np.maximum(roots.max(axis=0), rest)
    roots -= top
    np.exp(np.maximum(roots, -20, out=roots), out=roots)
    total = np.einsum("wm,wm->m", roots, roots)
    if rest is not None:
        total += np.exp(2 * (rest - top))
    roots *= np.sqrt(need / total)
    return roots, top + np.log(total) / 2


def _direction(gradient: Reals, history: deque[tuple[Reals, Reals, float]]) -> Reals:
    """The L-BFGS estimate of the inverse Hessian times the gradient (Nocedal 1980)."""
    direction = gradient.copy()
    weights = []
    for shift, change, curvature in reversed(history):
        weights.append(np.vdot(shift, direction) / curvature)
        direction -= weights[-1] * change
    direction *= STRIDE
    for shift, change, curvature in history:
        direction += (weights.pop() - np.vdot(change, direction) / curvature) * shift
    return direction


def _moving(squared: Reals, tolerance: float, idle_share: float) -> Integers:
    """The fewest words that hold nearly all of the squared move."""
    order = squared.argsort()
    running = squared[order].cumsum()
    return order[running > max(0.3 * tolerance, idle_share * running[-1])]


def _cost(roots: Reals, meanings: Reals) -> int:
    return roots.size * meanings.shape[1]
