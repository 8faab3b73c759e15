"""Checks on what callers pass in, so that a bad array is named instead of scored."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

# Loose enough for float32 probabilities, tight enough to catch counts and rounded percentages.
SUM_TOLERANCE = 1e-4


def finite(values: ArrayLike, name: str, dimensions: int) -> Floats:
    """`values` as a non-empty float array with that many dimensions and no NaN or infinity."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from error
    if array.ndim != dimensions or array.size == 0:
        raise ValueError(f"{name} must be a non-empty {dimensions}-D array, but has shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity, first at {_first_index(~np.isfinite(array))}")
    return array


def non_negative(values: ArrayLike, name: str, dimensions: int) -> Floats:
    """As `finite`, with no value below zero."""
    array = finite(values, name, dimensions)
    if array.min() < 0:
        raise ValueError(f"{name} holds a negative value, first at {_first_index(array < 0)}")
    return array


def distributions(values: ArrayLike, name: str, dimensions: int) -> Floats:
    """As `non_negative`, summing to 1 along the last axis. The array is not copied or rescaled."""
    array = non_negative(values, name, dimensions)
    sums = array.sum(axis=-1)
    wrong = np.abs(sums - 1) > SUM_TOLERANCE
    if wrong.any():
        where = f" in each row, but row {_first_index(wrong)}" if dimensions > 1 else ", but"
        raise ValueError(f"{name} must sum to 1{where} sums to {sums[wrong].flat[0]:.6g}")
    return array


def normalised(weights: Floats) -> Floats:
    """`weights` rescaled to sum to 1 along the last axis."""
    return weights / weights.sum(axis=-1, keepdims=True)


def checked_need(need: ArrayLike) -> Floats:
    """The need distribution p(m), shape (n,)."""
    return normalised(distributions(need, "need", 1))


def checked_meanings(meanings: ArrayLike, need: Floats) -> Floats:
    """The meanings m(u), one row for each stimulus that `need` covers."""
    array = distributions(meanings, "meanings", 2)
    if len(array) != len(need):
        raise ValueError(f"meanings has {len(array)} rows, but need covers {len(need)} stimuli")
    return normalised(array)


def checked_coordinates(coordinates: ArrayLike) -> Floats:
    """Coordinates of shape (n, d); shape (n,) is a domain of one dimension."""
    on_a_line = np.ndim(coordinates) == 1
    array = finite(coordinates, "coordinates", 1 if on_a_line else 2)
    return array.reshape(len(array), -1)


def checked_betas(betas: ArrayLike | None) -> Floats:
    """A copy of a rising grid of positive betas; None gives an empty one."""
    if betas is None:
        return np.empty(0)
    grid = finite(betas, "betas", 1).copy()
    if grid[0] <= 0 or (np.diff(grid) <= 0).any():
        raise ValueError("betas must be positive and strictly increasing")
    return grid


def _first_index(mask: NDArray[np.bool_]) -> list[int]:
    return np.argwhere(mask)[0].tolist()
