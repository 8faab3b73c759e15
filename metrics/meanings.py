"""Meanings: for each stimulus c, the distribution m_c(u) over the domain that a speaker has in mind."""

import numpy as np
from numpy.typing import ArrayLike

from metrics.checks import Floats, checked_coordinates, non_negative, normalised


def gaussian_meanings(coordinates: ArrayLike, sigma: float) -> Floats:
    """m_c(u) proportional to exp(-|x_c - x_u|^2 / (2 sigma^2)). Coordinates (n, d) give (n, n)."""
    points = checked_coordinates(coordinates)
    if not 0 < sigma < np.inf:
        raise ValueError(f"sigma must be a positive, finite number, not {sigma}")
    squared = np.zeros((len(points), len(points)))
    # A distance that overflows is as good as infinite: its weight is 0 either way.
    with np.errstate(over="ignore"):
        for axis in points.T:
            squared += (np.subtract.outer(axis, axis) / sigma) ** 2
    return normalised(np.exp(-squared / 2))


def similarity_meanings(similarity: ArrayLike) -> Floats:
    """m_c(u) proportional to similarity[c, u]. Both are (n, n), or (n, f) if u is one of f features."""
    matrix = non_negative(similarity, "similarity", 2)
    empty = np.flatnonzero(~matrix.any(axis=1))
    if len(empty):
        raise ValueError(
            f"row {empty[0]} of similarity is all zero: a stimulus must at least resemble itself"
        )
    return normalised(matrix)
