"""The optimum at one beta, found by rounds of descent. `equations` defines the terms."""

import attrs
import numpy as np

from metrics.checks import Floats, Integers
from metrics.solver.descent import IDLE_SHARE, Subproblem, is_costly, moving_words
from metrics.solver.equations import Lexicon, Problem
from metrics.solver.grouping import group_words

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
    still move, and solves for those alone. The test of convergence covers every word and stimulus.
    """
    tolerance = problem.tolerance(beta, len(lexicon.mass))
    fastest = problem.fastest_meanings(beta, len(lexicon.mass))
    for _ in range(MAX_ROUNDS):
        updated, log_normaliser = lexicon.best_encoder(problem, beta)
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
        other_words = np.full(len(problem.need), -np.inf)
        if len(words) < len(move):
            others_share = 1 - np.einsum("wm,wm->m", current, current) / problem.need
            other_words = log_normaliser + np.log(np.maximum(others_share, 1e-16)) / 2
        # This much probability at every stimulus would add up to a tenth of the tolerance.
        negligible = tolerance / len(problem.need) / 10
        groups = group_words(current, lexicon.fit[words], negligible)
        Subproblem.of(groups, fastest, problem.need, other_words, beta).descend(start, tolerance / 2)
        lexicon.replace_words(words, start, fastest if problem.is_large else problem.meanings)
    return lexicon.best_encoder(problem, beta)[0], False
