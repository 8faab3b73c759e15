"""Groups of neighbouring words, each with the stimuli that its words name.

However many words there are, a stimulus has a real chance of only a few dozen. So most of a large encoder is
zero, and a group's update needs only a small part of the meanings. The rest would be work on zeros.
"""

import attrs
import numpy as np

from metrics.checks import Floats, Integers
from metrics.solver.equations import LARGE_DOMAIN

GROUP_SIZE = 32
# Reading the meanings for a matrix product takes about as long as multiplying them by this many words.
READING_COST = 20


@attrs.frozen(eq=False)
class WordGroup:
    """Some rows of an encoder (w, n), and the columns outside which those rows are negligible."""

    words: Integers
    stimuli: Integers

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.words), len(self.stimuli)

    @property
    def cells(self) -> tuple[Integers, Integers]:
        """The index of this group's part of an array (w, n)."""
        return self.words[:, None], self.stimuli


def group_words(roots: Floats, fit: Floats, negligible: float) -> list[WordGroup]:
    """Split words into groups, or leave them as one where that is quicker.

    `roots` and `fit` (w, n) are as in `Lexicon`. A group leaves out each stimulus whose joint probability
    with the group's words is `negligible`.
    """

    def group_of(words: Integers) -> WordGroup:
        joint = np.einsum("wm,wm->m", roots[words], roots[words])
        return WordGroup(words, np.flatnonzero(joint >= min(negligible, joint.max())))

    remaining = np.arange(len(roots))
    whole = group_of(remaining)
    if roots.shape[1] < LARGE_DOMAIN or len(roots) < 1.5 * GROUP_SIZE:
        return [whole]
    best_stimulus = fit.argmax(axis=1)
    groups = []
    for groups_left in range(round(len(roots) / GROUP_SIZE), 0, -1):
        # Working outwards from the first word leaves no scattered words for the last group.
        seed = remaining[fit[remaining, best_stimulus[0]].argmax()]
        nearest_first = remaining[np.argsort(-fit[remaining, best_stimulus[seed]], kind="stable")]
        words, remaining = np.split(nearest_first, [len(remaining) // groups_left])
        groups.append(group_of(words))
    return groups if sum(map(_cost, groups)) < 0.9 * _cost(whole) else [whole]


def _cost(group: WordGroup) -> int:
    return (len(group.words) + READING_COST) * len(group.stimuli)
