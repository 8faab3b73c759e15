"""The optimum at one beta, found by rounds of descent. `equations` defines the terms."""

import attrs
import numpy as np

from metrics.checks import Floats, Integers
from metrics.solver.descent import IDLE_SHARE, Subproblem, is_costly, moving_words
from metrics.solver.equations import Lexicon, Problem, speak

MAX_ROUNDS = 200


@attrs.frozen(eq=False)
class Trend:
    """The roots (w, n) of two earlier solutions, whose line gives a first guess at the next."""

    older: Floats
    newer: Floats
    distance: float  # how far beyond `newer` to go, as a multiple of the step between the two

    def guess(self, words: Integers) -> Floats:
        return (1 + self.distance) * self.newer[words] - self.distance * self.older[words]


def converge(
    lexicon: Lexicon, problem: Problem, beta: float, trend: Trend | None = None
) -> tuple[Floats, bool]:
    """Improve `lexicon` in place. Return the roots of its best encoder, and whether they converged.

    Slow changes are local: two words merge while the rest stand still. So each round finds the words that
    still move, and solves for those alone.
    """
    tolerance = problem.tolerance(beta)
    for _ in range(MAX_ROUNDS):
        updated, log_normaliser = speak(lexicon.fit, lexicon.mass, beta, problem.need)
        move = lexicon.roots - updated
        squared_moves = np.vecdot(move, move)
        if squared_moves.sum() <= tolerance:
            return updated, True
        words = np.arange(len(move))
        if is_costly(move, problem.meanings):
            words = moving_words(squared_moves, tolerance, 0 if trend else IDLE_SHARE)
        current = start = updated[words]
        if trend:
            start = np.maximum(trend.guess(words), current / 4)
            trend = None
        stimuli: Integers | slice = slice(None)
        other_words = None
        if len(words) < len(move):
            named = np.einsum("wm,wm->m", current, current)  # p(m) times the chance of one of these words
            stimuli = np.flatnonzero(named > tolerance / len(named) / 10)
            others_share = np.maximum(1 - named / problem.need, 1e-16)
            other_words = (log_normaliser + np.log(others_share) / 2)[stimuli]
        subproblem = Subproblem.of(problem, beta, stimuli, other_words)
        start[:, stimuli] = subproblem.descend(start[:, stimuli], tolerance / 2)
        lexicon.replace_words(words, start, problem)
    return speak(lexicon.fit, lexicon.mass, beta, problem.need)[0], False
