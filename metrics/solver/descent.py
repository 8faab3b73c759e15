"""L-BFGS on the words that still move, with all other words held still. `equations` defines the terms."""

from collections import deque
from typing import Self

import attrs
import numpy as np

from metrics.checks import Floats, Integers
from metrics.solver.equations import FLOOR, Reals, listen, speak
from metrics.solver.grouping import WordGroup

MAX_STEPS = 200
REMEMBERED_STEPS = 3
# The plain update's eigenvalues lie in [0, 1), so any multiple of it under 2 is stable, and more is quicker.
STEP_LENGTH = 1.9
# Under this many multiplications, an update costs less than choosing which words to update.
CHEAP_UPDATE = 3e6
# The words that are held still account for at most this share of the squared move.
IDLE_SHARE = 0.03


@attrs.frozen(eq=False)
class Subproblem:
    """The problem for some groups of words. Their roots are held end to end, in one flat array."""

    groups: list[WordGroup]
    meanings: list[Reals]  # for each group, those of its stimuli
    columns: list[Integers | slice]  # for each group, where its stimuli are in the two arrays below
    need: Reals  # of the stimuli that any group names
    other_words: Reals  # for the same stimuli, as `speak` takes it
    beta: float

    @classmethod
    def of(
        cls, groups: list[WordGroup], meanings: Reals, need: Floats, other_words: Floats, beta: float
    ) -> Self:
        """Take each group's part of the domain's `meanings` (n, n), whose precision the descent then has."""
        named = np.unique(np.concatenate([group.stimuli for group in groups]))
        parts = [meanings[_index_of(group.stimuli, np.arange(len(need)))] for group in groups]
        return cls(
            groups=groups,
            meanings=parts,
            columns=[_index_of(group.stimuli, named) for group in groups],
            need=need[named].astype(meanings.dtype.type),
            other_words=other_words[named].astype(meanings.dtype.type),
            beta=beta,
        )

    def split(self, flat: Reals) -> list[Reals]:
        """Views of each group's part of a flat array, in the group's shape."""
        parts, start = [], 0
        for group in self.groups:
            words, stimuli = group.shape
            parts.append(flat[start : start + words * stimuli].reshape(words, stimuli))
            start += words * stimuli
        return parts

    def update(self, roots: Reals) -> tuple[Reals, float]:
        """The plain update of `roots`, and the objective F of their listener, up to a constant."""
        heard = list(map(listen, self.split(roots), self.meanings))
        updated, log_normaliser = speak(heard, self.columns, self.beta, self.need, self.other_words)
        total_mass = sum(mass.sum() for _, mass in heard)
        return np.concatenate(updated, axis=None), float(total_mass - 2 * (self.need @ log_normaliser))

    def descend(self, start: Floats, tolerance: float) -> None:
        """Improve the roots `start` (w, n) in place, until most or all of the words converge."""
        parts = [start[group.cells] for group in self.groups]
        roots: Reals = np.concatenate(parts, axis=None, dtype=self.need.dtype)
        rounding = float(4 * np.finfo(roots.dtype).eps * self.beta * self.need.sum())
        costly = is_costly(roots, self.meanings[0])
        history: deque[tuple[Reals, Reals, float]] = deque(maxlen=REMEMBERED_STEPS)
        updated, objective = self.update(roots)
        gradient: Reals = roots - updated
        for step in range(MAX_STEPS):
            squared_moves = np.concatenate([np.vecdot(part, part) for part in self.split(gradient)])
            if squared_moves.sum() <= tolerance:
                break
            if costly and step >= 2:
                moving = moving_words(squared_moves, 2 * tolerance, IDLE_SHARE)
                if len(moving) < 0.4 * len(squared_moves):
                    break
            # A root may shrink fast but not cross zero, from where it could never grow back.
            proposal = np.maximum(roots - _direction(gradient, history), updated / 4)
            next_updated, next_objective = self.update(proposal)
            if next_objective > objective + rounding:  # the step went wrong, so take a plain one
                history.clear()
                proposal = updated
                next_updated, next_objective = self.update(proposal)
            next_gradient = proposal - next_updated
            shift, change = proposal - roots, next_gradient - gradient
            if (curvature := float(np.vdot(shift, change))) > FLOOR:
                history.append((shift, change, curvature))
            roots, updated, objective, gradient = proposal, next_updated, next_objective, next_gradient
        for group, part in zip(self.groups, self.split(updated), strict=True):
            start[group.cells] = part


def _index_of(some: Integers, every: Integers) -> Integers | slice:
    """Where `some` stimuli are among `every` one. A slice of them all spares NumPy a copy."""
    return slice(None) if len(some) == len(every) else every.searchsorted(some)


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
