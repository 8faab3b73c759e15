"""Convexity: how much of the region that a word spans belongs to it.

No hull is built. Each pair of a word and another word's stimulus is settled by the cheapest of three tests
that can prove its answer, so the result is exact whichever does:

1. the stimulus lies beyond all members in one of some fixed directions (most pairs; 64 words at a time);
2. the simplex method, on many pairs at once, finds members around the stimulus or a plane in front of it;
3. its distance to the hull, by non-negative least squares (the few pairs that are too close to call).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metrics.checks import Floats, Integers, checked_coordinates
from metrics.systems import CHUNK_CELLS, Score, SystemBatch, word_numbers

Flags = NDArray[np.bool_]

# Above this nearly every stimulus is a corner of the domain, and any partition would score about 1.
MAX_CONVEXITY_DIMENSIONS = 10
# A stimulus this close to a hull, as a share of each coordinate's range, is inside.
BOUNDARY = 1e-9
# The most random directions that the first test tries.
DIRECTIONS = 256
# A separating plane must clear the stimulus by this much, which is more than single precision rounds off.
MARGIN = 1e-5
# The cost of the artificial variables that the simplex method starts from. A member of the word costs 1.
ARTIFICIAL_COST = 1e4


def convexity(systems: ArrayLike, coordinates: ArrayLike) -> Score:
    """Mean over words, weighted by size, of members / stimuli inside the members' convex hull.

    Coordinates are (n, d) or (n,). Soft systems are read as their mode maps. The boundary is inside, and
    hulls may be flat. The result is NaN if the domain spans more than MAX_CONVEXITY_DIMENSIONS.
    """
    points = _standardised(checked_coordinates(coordinates))
    batch = SystemBatch.of(systems, len(points))
    result = np.full(len(batch), np.nan)
    if points.shape[1] > MAX_CONVEXITY_DIMENSIONS:
        return batch.in_given_form(result)
    # Sorting along a direction pays for itself only over enough words.
    orderings = _sorted_along_directions(points, min(DIRECTIONS, 16 + len(batch) * batch.width // 4))
    for chunk in batch.chunks(batch.width * batch.stimuli // 16 + 1):
        word, starts = word_numbers(batch[chunk].labels())
        members = np.zeros((word.max() + 1, len(points)), dtype=bool)
        members[word, np.arange(len(points))] = True
        words, stimuli = _unseparated_pairs(members, orderings)
        intruders = np.bincount(words[_inside_hulls(points, members, words, stimuli)], minlength=len(members))
        sizes = np.bincount(word.ravel())
        result[chunk] = np.add.reduceat(sizes * sizes / (sizes + intruders), starts) / len(points)
    return batch.in_given_form(result)


def _standardised(coordinates: Floats) -> Floats:
    """An affine image, which has the same hulls: centred, of about unit size, with no unused dimension."""
    ranges = np.ptp(coordinates, axis=0)
    if not ranges.any():
        return np.zeros((len(coordinates), 1))
    # A coordinate that varies only by rounding error must not be magnified into a real one.
    points = (coordinates - coordinates[0]) / np.maximum(ranges, 1e-3 * ranges.max())
    points -= points.mean(axis=0)
    turned = points @ np.linalg.svd(points, full_matrices=False).Vh.T
    used = np.ptp(turned, axis=0) > BOUNDARY / 10
    return points if used.sum() == points.shape[1] else turned[:, used]


def _sorted_along_directions(points: Floats, count: int) -> list[tuple[Integers, Integers]]:
    """Sort the stimuli along the axes and along `count` random directions.

    Each direction gives their order (n,), and for each stimulus the last position in it that ties with it.
    """
    axes = np.eye(points.shape[1])
    directions = np.vstack([axes, -axes, np.random.default_rng(0).normal(size=(count, len(axes)))])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    orderings = []
    for depths in np.unique(directions, axis=0) @ points.T:
        order = depths.argsort()
        orderings.append((order, depths[order].searchsorted(depths + BOUNDARY, side="right") - 1))
    return orderings


def _unseparated_pairs(
    members: Flags, orderings: list[tuple[Integers, Integers]]
) -> tuple[Integers, Integers]:
    """The pairs of a word and a stimulus of another word that no direction separates."""
    padded = np.pad(members.T, [(0, 0), (0, -len(members) % 64)])
    bits = np.ascontiguousarray(np.packbits(padded, axis=1)).view(np.uint64)
    unseparated = ~bits
    for order, last_tie in orderings:
        # A running OR down the order says, for 64 words at once, whether a member has been passed.
        unseparated &= np.bitwise_or.accumulate(bits.take(order, axis=0)).take(last_tie, axis=0)
    stimuli, words = np.nonzero(np.unpackbits(unseparated.view(np.uint8), axis=1).view(bool))
    return words, stimuli


def _inside_hulls(points: Floats, members: Flags, words: Integers, stimuli: Integers) -> Flags:
    """Whether each stimulus lies in the hull of the word paired with it."""
    centres = members @ points / members.sum(axis=1, keepdims=True)
    # Added to a height, this keeps the stimuli of other words from being the highest.
    non_member_penalty = np.where(members, np.float32(0), np.float32(-np.inf))
    inside, proved = np.zeros((2, len(words)), dtype=bool)
    step = CHUNK_CELLS // 4 // points.shape[1] ** 2
    for start in range(0, len(words), step):
        part = slice(start, start + step)
        inside[part], proved[part] = _simplex(points, centres, non_member_penalty, words[part], stimuli[part])
    for pair in np.flatnonzero(~proved):
        inside[pair] = _distance_to_hull(points[members[words[pair]]] - points[stimuli[pair]]) <= BOUNDARY
    return inside


def _simplex(
    points: Floats,
    centres: Floats,
    non_member_penalty: NDArray[np.float32],
    words: Integers,
    stimuli: Integers,
) -> tuple[Flags, Flags]:
    """For each of K pairs: whether the stimulus is inside, and whether that was proved.

    With the word's centre as the origin, write the stimulus as a sum of members with the least total weight.
    It is inside if that is at most 1. The K problems lie along the last axis of every array.
    """
    size = points.shape[1]
    inside, proved = np.zeros((2, len(words)), dtype=bool)
    pairs: Integers = np.arange(len(words))
    origin = centres.T.take(words, axis=1)
    target = points.T.take(stimuli, axis=1) - origin
    # The basis starts as the axes that point towards the target.
    inverse = np.eye(size)[:, :, None] * np.where(target < 0, -1.0, 1.0)
    cost = np.full(target.shape, ARTIFICIAL_COST)
    unfinished = np.ones(len(words), dtype=bool)
    for _ in range(10 + 6 * size):
        weights = np.einsum("ijk,jk->ik", inverse, target)
        # How far the target can be from the hull: the weight over 1, and any that is not a member's.
        not_from_members = np.abs(weights * ((cost > 1) | (weights < 0))).sum(axis=0)
        gap = np.maximum(weights.sum(axis=0) - 1, 0) + not_from_members
        found = unfinished & (gap <= BOUNDARY / size)
        inside[pairs[found]] = proved[pairs[found]] = True
        remaining = np.flatnonzero(unfinished & ~found)
        if not len(remaining):
            break
        pairs = pairs[remaining]
        origin, target, inverse, cost, weights = (
            array.take(remaining, axis=-1) for array in (origin, target, inverse, cost, weights)
        )
        normal = np.einsum("ijk,ik->jk", inverse, cost)
        normal /= np.abs(normal).sum(axis=0)
        entering = (
            points.T.take(_furthest_members(points, non_member_penalty, words[pairs], normal), axis=1)
            - origin
        )
        beyond = np.einsum("jk,jk->k", normal, target - entering) > MARGIN
        proved[pairs[beyond]] = True
        column = np.einsum("ijk,jk->ik", inverse, entering)
        # A tiny pivot would spoil the inverse, so a pair that needs one is left to the exact test.
        usable = column > 1e-5
        ratios = np.where(usable, weights / np.where(usable, column, 1), np.inf)
        leaving = (ratios == ratios.min(axis=0)) & usable
        leaving[1:] &= ~np.logical_or.accumulate(leaving[:-1])
        unfinished = ~beyond & usable.any(axis=0)
        row = np.einsum("ijk,ik->jk", inverse, leaving / np.where(usable, column, 1))
        inverse -= (column - leaving)[:, None] * row
        cost[leaving] = 1
    return inside, proved


def _furthest_members(
    points: Floats, non_member_penalty: NDArray[np.float32], words: Integers, normals: Floats
) -> Integers:
    """The member of each word that lies furthest along its normal (d, K), to single precision."""
    single = np.ascontiguousarray(points.T, dtype=np.float32)
    rows = np.ascontiguousarray(normals.T, dtype=np.float32)
    highest = np.empty(len(words), dtype=np.intp)
    step = CHUNK_CELLS // 4 // len(points) + 1
    for start in range(0, len(words), step):
        part = slice(start, start + step)
        heights = rows[part] @ single
        heights += non_member_penalty.take(words[part], axis=0)
        highest[part] = heights.argmax(axis=1)
    return highest


def _distance_to_hull(offsets: Floats) -> float:
    """The distance from the origin to the hull of `offsets` (m, d), exact as it nears zero."""
    from scipy.optimize import nnls

    system = np.vstack([offsets.T, np.ones(len(offsets))])
    target = np.eye(len(system))[-1]
    return float(np.linalg.norm(system @ nnls(system, target, maxiter=100 + 10 * len(offsets))[0] - target))
