"""Convexity: how much of the region that a word spans belongs to it."""

import numpy as np
from numpy.typing import ArrayLike

from metrics.checks import checked_coordinates
from metrics.systems import Batch, Score

BOUNDARY = 1e-9


def convexity(systems: ArrayLike, coordinates: ArrayLike) -> Score:
    """Mean over words, weighted by size, of members / stimuli inside the members' convex hull."""
    from scipy.optimize import nnls

    points = checked_coordinates(coordinates)
    batch = Batch.of(systems, len(points))
    heights = points @ np.random.default_rng(0).normal(size=(points.shape[1], 64))
    target = np.append(np.zeros(points.shape[1]), 1)
    result = np.zeros(len(batch))
    for system, labels in enumerate(batch.labels()):
        for word in np.unique(labels):
            member = labels == word
            inside = size = member.sum()
            for other in np.flatnonzero(
                ~member & (heights <= heights[member].max(axis=0) + BOUNDARY).all(axis=1)
            ):
                inside += (
                    nnls(np.vstack([(points[member] - points[other]).T, np.ones(size)]), target)[1]
                    <= BOUNDARY
                )
            result[system] += size * size / inside
    return batch.shaped(result / len(points))
