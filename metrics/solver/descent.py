"""L-BFGS on the words that still move, with all other words held still. `equations` defines the terms."""

from collections import deque
from typing import Self

import attrs
import numpy as np

from metrics.checks import Floats, Integers
from metrics.solver.equations import FLOOR, Problem, Reals, listen, speak

MAX_STEPS = 200
REMEMBERED_STEPS = 3
# The plain update's eigenvalues lie in [0, 1), so any multiple of it under 2 is stable, and more is quicker.
STEP_LENGTH = 1.9
# Under this many multiplications, an update costs less than choosing which words to update.
CHEAP_UPDATE = 3e6
# The words that are held still account for at most this share of the squared move.
IDLE_SHARE = 0.03
# Single precision serves while beta is under this many times I(M;U), since rounding error grows with beta.
SINGLE_PRECISION_LIMIT = 12


@attrs.frozen(eq=False)
class Subproblem:
    """The problem for some words, over the stimuli that they name."""

    meanings: Reals
    need: Reals
    other_words: Reals | None  # as `speak` takes it
    beta: float

    @classmethod
    def of(cls, problem: Problem, beta: float, stimuli: Integers | slice, other_words: Floats | None) -> Self:
        # Single precision only proposes a solution. `converge` judges it in double precision.
        single = beta < SINGLE_PRECISION_LIMIT * problem.information
        meanings = (problem.meanings_float32 if single else problem.meanings)[stimuli]
        need: Reals = problem.need[stimuli].astype(meanings.dtype)
        return cls(meanings, need, None if other_words is None else other_words.astype(meanings.dtype), beta)

    def update(self, roots: Reals) -> tuple[Reals, float]:
        """The plain update of `roots`, and the objective F of their listener, up to a constant."""
        fit, mass = listen(roots, self.meanings)
        updated, log_normaliser = speak(fit, mass, self.beta, self.need, self.other_words)
        return updated, float(mass.sum() - 2 * (self.need @ log_normaliser))

    def descend(self, start: Floats, tolerance: float) -> Reals:
        """Step until most or all words converge. A step that raises F gives way to a plain update."""
        roots: Reals = start.astype(self.meanings.dtype, order="C")
        rounding = float(4 * np.finfo(roots.dtype).eps * self.beta * self.need.sum())
        costly = is_costly(roots, self.meanings)
        history: deque[tuple[Reals, Reals, float]] = deque(maxlen=REMEMBERED_STEPS)
        updated, objective = self.update(roots)
        gradient: Reals = roots - updated
        for step in range(MAX_STEPS):
            squared_moves = np.vecdot(gradient, gradient)
            if squared_moves.sum() <= tolerance:
                break
            if costly and step >= 2:
                moving = moving_words(squared_moves, 2 * tolerance, IDLE_SHARE)
                if len(moving) < 0.4 * len(roots):
                    break
            # A root may shrink fast but not cross zero, from where it could never grow back.
            proposal = np.maximum(roots - _direction(gradient, history), updated / 4)
            next_updated, next_objective = self.update(proposal)
            if next_objective > objective + rounding:
                history.clear()
                proposal = updated
                next_updated, next_objective = self.update(proposal)
            next_gradient = proposal - next_updated
            shift, change = proposal - roots, next_gradient - gradient
            if (curvature := float(np.vdot(shift, change))) > FLOOR:
                history.append((shift, change, curvature))
            roots, updated, objective, gradient = proposal, next_updated, next_objective, next_gradient
        return updated


def _direction(gradient: Reals, history: deque[tuple[Reals, Reals, float]]) -> Reals:
    """The L-BFGS estimate of the inverse Hessian times the gradient (Nocedal 1980)."""
    direction = gradient.copy()
    weights = []
    for shift, change, curvature in reversed(history):
        weights.append(np.vdot(shift, direction) / curvature)
        direction -= weights[-1] * change
    direction *= STEP_LENGTH
    for shift, change, curvature in history:
        direction += (weights.pop() - np.vdot(change, direction) / curvature) * shift
    return direction


def moving_words(squared_moves: Reals, tolerance: float, idle_share: float) -> Integers:
    """The fewest words that account for nearly all of the squared move."""
    order = squared_moves.argsort()
    running = squared_moves[order].cumsum()
    return order[running > max(0.3 * tolerance, idle_share * running[-1])]


def is_costly(roots: Reals, meanings: Reals) -> bool:
    """Whether an update of these words costs enough that it pays to leave some of them out."""
    return roots.size * meanings.shape[1] > CHEAP_UPDATE
