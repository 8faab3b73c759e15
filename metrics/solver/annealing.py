"""Reverse annealing: follow the optimum from one word for each stimulus down to one word in all.

`equations` defines the terms.
"""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from metrics.checks import Floats
from metrics.information import complexity_of_words, entropy, without_rounding_error
from metrics.solver.convergence import Trend, converge
from metrics.solver.equations import Lexicon, Problem
from metrics.solver.merging import DROPPED, EMPTY_MASS, merge_targets, merged
from metrics.systems import UsedWords

# Steps are taken in log(beta - 1), which spreads out the transitions that crowd towards beta = 1.
SHORTEST_STEP = 0.005
LONGEST_STEP = 0.5
LOWEST_BETA = 1 + 1e-4


@attrs.frozen(eq=False)
class Solution:
    """A local optimum at one beta."""

    beta: float
    encoder: Floats  # (w, n)
    complexity: float
    accuracy: float
    converged: bool


@attrs.frozen(eq=False)
class _AnnealingState:
    """The present words, and the beta and roots of the last two solutions. All have the same rows."""

    lexicon: Lexicon
    recent: list[tuple[float, Floats]]

    def trend_to(self, beta: float) -> Trend | None:
        if len(self.recent) < 2:
            return None
        (older_beta, older), (newer_beta, newer) = self.recent
        return Trend(older, newer, min(math.log(beta / newer_beta) / math.log(newer_beta / older_beta), 3))


def anneal(meanings: Floats, need: Floats, required: Floats) -> Iterator[Solution]:
    """Solutions at falling betas, until one word is left.

    They include each of the rising `required` betas on the way, and as many more as keep the steps in
    complexity small: a long jump would land in a poor local optimum, and leave a gap in the curve.
    """
    problem = Problem.of(meanings, need)
    if problem.information == 0:
        return
    state = _AnnealingState(Lexicon.of(np.diag(np.sqrt(need))[need > EMPTY_MASS], problem), [])
    prior_entropy = float(entropy(need @ meanings))
    # Nothing changes above this beta, and one word is optimal at 1 and below.
    beta = _separating_beta(state.lexicon, problem)
    pending = [each for each in required.tolist() if 1 < each < beta]
    lowest = min([LOWEST_BETA, *pending[:1]])
    step = LONGEST_STEP
    last = None
    while True:
        candidate, converged = _solve_at(beta, state, problem)
        joint = candidate.recent[-1][1] ** 2
        encoder = joint / problem.need
        complexity = complexity_of_words(UsedWords(encoder, np.array([0])), need)[0]
        # The listener's own estimate of I(W;U), which is exact at convergence and needs no further product.
        accuracy = without_rounding_error(prior_entropy + np.vdot(joint, candidate.lexicon.fit) / math.log(2))
        too_far = False
        if last is not None:
            taken = math.log((last.beta - 1) / (beta - 1))
            overshoot = max((last.complexity - complexity) / _wanted_fall(last.complexity), 1e-9)
            too_far = overshoot > 2.5 and taken > 2 * SHORTEST_STEP
            step = max(min(taken / overshoot, 2 * step, LONGEST_STEP), SHORTEST_STEP)
        if last is None or not too_far:
            state, last = candidate, Solution(beta, encoder, float(complexity), float(accuracy), converged)
            yield last
            if len(encoder) == 1 or beta == lowest:
                return
            if pending and pending[-1] == beta:
                pending.pop()
        # A required beta a little beyond the step is taken at once, rather than after a tiny further step.
        if pending and pending[-1] - 1 >= (last.beta - 1) * math.exp(-1.5 * step):
            beta = pending[-1]
        else:
            beta = max(1 + (last.beta - 1) * math.exp(-step), lowest)


def _wanted_fall(complexity: float) -> float:
    """The step in complexity, in bits: finest among the simple systems that learners and languages have."""
    return 0.005 + 0.008 * complexity + 0.001 * complexity**2


def _separating_beta(start: Lexicon, problem: Problem) -> float:
    """A beta at which even the two closest meanings get a word each. Near-duplicates do not count."""
    divergences = start.fit.max(axis=0) - start.fit
    distinct = divergences > max(1e-6 * problem.information, 1e-11)
    return 2 + 30 / float(divergences.min(where=distinct, initial=np.inf))


def _solve_at(beta: float, state: _AnnealingState, problem: Problem) -> tuple[_AnnealingState, bool]:
    """The state at the next beta, with no duplicate or empty word, and whether it converged.

    `state` is left as it was, so that a step that went too far can be taken again.
    """
    lexicon, previous = state.lexicon.copy(), state.recent[-1:]
    roots, converged = converge(lexicon, problem, beta, state.trend_to(beta))
    changed = np.flatnonzero(lexicon.mass != state.lexicon.mass) if previous else np.arange(len(roots))
    while True:
        targets = merge_targets(roots, changed, problem.need)
        kept = targets == np.arange(len(targets))
        if kept.all():
            return _AnnealingState(lexicon, [*previous, (beta, roots)]), converged
        changed = np.unique(kept.cumsum()[targets[~kept & (targets != DROPPED)]] - 1)
        merged_roots = merged(lexicon.roots, targets)
        lexicon = lexicon[kept]
        lexicon.replace_words(changed, merged_roots[changed], problem.meanings)
        previous = [(earlier, merged(earlier_roots, targets)) for earlier, earlier_roots in previous]
        roots, converged = converge(lexicon, problem, beta)
