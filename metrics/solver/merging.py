"""Finding and merging the words that have become duplicates or empty. `equations` defines the terms."""

import numpy as np

from metrics.checks import Floats, Integers

# Words whose p(m|w) are within this total variation are one word. Left apart, they would split a mode map.
DUPLICATE_DISTANCE = 0.01
# A word is empty when it is this unlikely for every stimulus, or has this little probability in all.
EMPTY_SHARE = 1e-4
EMPTY_MASS = 1e-11
DROPPED = -1


def merge_targets(roots: Floats, changed: Integers, need: Floats) -> Integers:
    """For each word: itself, the duplicate that it merges into, or DROPPED if it is empty.

    Only pairs that include one of the `changed` words are compared, since the others were compared before.
    """
    mass = np.vecdot(roots, roots)
    targets = np.arange(len(roots))
    targets[(mass < EMPTY_MASS) | (roots < np.sqrt(EMPTY_SHARE * need)).all(axis=1)] = DROPPED
    # Total variation is at least 1 - sum sqrt(p q), so one product rules out nearly all pairs.
    unit = (roots / np.sqrt(mass)[:, None]).astype(np.float32)
    unit += 1e-12
    close = unit[changed] @ unit.T > 1 - DUPLICATE_DISTANCE
    close[np.arange(len(changed)), changed] = False
    for row in np.flatnonzero(close.any(axis=1)):
        word = changed[row]
        if targets[word] == word:
            others = np.flatnonzero(close[row])
            others = others[targets[others] == others]
            distances = np.abs(unit[others] ** 2 - unit[word] ** 2).sum(axis=1) / 2
            duplicates = others[distances < DUPLICATE_DISTANCE]
            if len(duplicates):
                targets[np.isin(targets, duplicates)] = word
    return targets


def merged(roots: Floats, targets: Integers) -> Floats:
    """The roots of the words that stay, each with the probability of those that merge into it."""
    kept = targets == np.arange(len(targets))
    result, new_row = roots[kept], kept.cumsum() - 1
    for word in np.flatnonzero(~kept & (targets != DROPPED)):
        row = new_row[targets[word]]
        result[row] = np.hypot(result[row], roots[word])
    return result
