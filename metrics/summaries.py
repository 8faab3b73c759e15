"""Means over chains, with their uncertainty."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from metrics.systems import Score

STANDARD_ERRORS = NormalDist().inv_cdf(0.975)


class Interval(NamedTuple):
    """A mean and the ends of its 95% interval."""

    mean: Score
    low: Score
    high: Score


def mean_interval(values: ArrayLike) -> Interval:
    """mean +- 1.96 s / sqrt(N) along axis 0, leaving NaN out. The ends are NaN with under two values."""
    array = np.asarray(values, dtype=np.float64)
    if array.ndim == 0:
        raise ValueError("values must be an array with one row for each chain, not one number")
    count = (~np.isnan(array)).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(array, axis=0) / count
        margin = STANDARD_ERRORS * np.sqrt(np.nansum((array - mean) ** 2, axis=0) / (count - 1) / count)
    return Interval(mean, mean - margin, mean + margin)


def paired_difference(a: ArrayLike, b: ArrayLike) -> Interval:
    """`mean_interval` of a - b, where rows i of both share a start. A pair with a NaN is left out."""
    if np.shape(a) != np.shape(b):
        raise ValueError(f"paired values must have one shape, not {np.shape(a)} and {np.shape(b)}")
    return mean_interval(np.subtract(a, b, dtype=np.float64))
