"""Reverse annealing: follow the optimum from one word for each stimulus down to one word in all."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

from metrics.checks import Floats, Integers
from metrics.information import complexity_of, denoised, entropy
from metrics.iteration import Lexicon, Problem, converge
from metrics.systems import Words

# Words whose p(m|w) are within this total variation are one word. Left apart, they would split a mode map.
TWINS = 0.01
# A word is empty when it is this unlikely for every stimulus, or has this little probability in all.
EMPTY_SHARE = 1e-4
EMPTY_MASS = 1e-11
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
class _State:
    """Where the annealing stands, with the rows of every array in step as words go."""

    lexicon: Lexicon
    trail: list[tuple[float, Floats]]  # beta and roots of the last two solutions

    def trend(self, beta: float) -> tuple[Floats, Floats, float] | None:
        if len(self.trail) < 2:
            return None
        (older_beta, older), (newer_beta, newer) = self.trail
        return older, newer, min(math.log(beta / newer_beta) / math.log(newer_beta / older_beta), 3)


def anneal(meanings: Floats, need: Floats, required: Floats) -> Iterator[Solution]:
    """Solutions at falling betas, until one word is left.

    They include each of the rising `required` betas on the way, and as many more as keep the steps in
    complexity small: a long jump would land in a poor local optimum, and leave a gap in the curve.
    """
    problem = Problem.of(meanings, need)
    if problem.information == 0:
        return
    state = _State(Lexicon.of(np.diag(np.sqrt(need))[need > EMPTY_MASS], problem), [])
    baseline = float(entropy(need @ meanings))
    # Nothing changes above this beta, and one word is optimal at 1 and below.
    beta = _separating_beta(state.lexicon, problem)
    stops = [stop for stop in required.tolist() if 1 < stop < beta]
    lowest = min([LOWEST_BETA, *stops[:1]])
    step = LONGEST_STEP
    last = None
    while True:
        candidate, converged = _advance(state, problem, beta)
        joint = candidate.trail[-1][1] ** 2
        encoder = joint / problem.need
        complexity = complexity_of(Words(encoder, np.array([0])), need)[0]
        # The listener's own estimate of I(W;U), which is exact at convergence and needs no further product.
        accuracy = denoised(baseline + np.vdot(joint, candidate.lexicon.fit) / math.log(2))
        too_far = False
        if last is not None:
            taken = math.log((last.beta - 1) / (beta - 1))
            excess = max((last.complexity - complexity) / _wanted_fall(last.complexity), 1e-9)
            too_far = excess > 2.5 and taken > 2 * SHORTEST_STEP
            step = max(min(taken / excess, 2 * step, LONGEST_STEP), SHORTEST_STEP)
        if last is None or not too_far:
            state, last = candidate, Solution(beta, encoder, float(complexity), float(accuracy), converged)
            yield last
            if len(encoder) == 1 or beta == lowest:
                return
            if stops and stops[-1] == beta:
                stops.pop()
        # A required beta a little beyond the step is taken at once, rather than after a sliver of a step.
        near = stops and stops[-1] - 1 >= (last.beta - 1) * math.exp(-1.5 * step)
        beta = stops[-1] if near else max(1 + (last.beta - 1) * math.exp(-step), lowest)


def _wanted_fall(complexity: float) -> float:
    """The step in complexity, in bits: finest among the simple systems that learners and languages have."""
    return 0.005 + 0.008 * complexity + 0.001 * complexity**2


def _separating_beta(start: Lexicon, problem: Problem) -> float:
    """A beta at which even the two closest meanings get a word each. Near-duplicates do not count."""
    divergences = start.fit.max(axis=0) - start.fit
    distinct = divergences > max(1e-6 * problem.information, 1e-11)
    return 2 + 30 / float(divergences.min(where=distinct, initial=np.inf))


def _advance(state: _State, problem: Problem, beta: float) -> tuple[_State, bool]:
    """The solution at the next beta, with no twin or empty word. `state` is left as it was."""
    lexicon, trail = state.lexicon.copy(), state.trail[-1:]
    roots, converged = converge(lexicon, problem, beta, state.trend(beta))
    moved = np.flatnonzero(lexicon.mass != state.lexicon.mass) if trail else np.arange(len(roots))
    while True:
        heirs = _heirs(roots, moved, problem.need)
        kept = heirs == np.arange(len(heirs))
        if kept.all():
            return _State(lexicon, [*trail, (beta, roots)]), converged
        moved = np.unique(kept.cumsum()[heirs[~kept & (heirs >= 0)]] - 1)
        merged = _merge(lexicon.roots, heirs)
        lexicon = lexicon[kept]
        lexicon.rewrite(moved, merged[moved], problem)
        trail = [(earlier, _merge(earlier_roots, heirs)) for earlier, earlier_roots in trail]
        roots, converged = converge(lexicon, problem, beta)


def _heirs(roots: Floats, moved: Integers, need: Floats) -> Integers:
    """For each word: itself, the twin that takes it over, or -1 if it is empty. Moved words seek twins."""
    mass = np.vecdot(roots, roots)
    heirs = np.arange(len(roots))
    heirs[(mass < EMPTY_MASS) | (roots < np.sqrt(EMPTY_SHARE * need)).all(axis=1)] = -1
    # Total variation is at least 1 - sum sqrt(p q), so one product rules out nearly all pairs.
    unit = (roots / np.sqrt(mass)[:, None]).astype(np.float32)
    unit += 1e-12
    close = unit[moved] @ unit.T > 1 - TWINS
    close[np.arange(len(moved)), moved] = False
    for row in np.flatnonzero(close.any(axis=1)):
        word = moved[row]
        if heirs[word] == word:
            others = np.flatnonzero(close[row])
            others = others[heirs[others] == others]
            twins = others[np.abs(unit[others] ** 2 - unit[word] ** 2).sum(axis=1) / 2 < TWINS]
            if len(twins):
                heirs[np.isin(heirs, twins)] = word
    return heirs


def _merge(roots: Floats, heirs: Integers) -> Floats:
    """The roots of the words that stay, each with the probability that it inherits."""
    kept = heirs == np.arange(len(heirs))
    merged, place = roots[kept], kept.cumsum() - 1
    for word in np.flatnonzero(~kept & (heirs >= 0)):
        merged[place[heirs[word]]] = np.hypot(merged[place[heirs[word]]], roots[word])
    return merged
