"""Means over chains, with their uncertainty. Chains lie along axis 0, and NaN marks a missing value."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from metrics.checks import Floats
from metrics.systems import Score

# Differences in complexity under this many bits are rounding error.
SAME_COMPLEXITY = 1e-9


class Interval(NamedTuple):
    """A mean and the ends of its confidence interval."""

    mean: Score
    low: Score
    high: Score


def mean_interval(values: ArrayLike, groups: ArrayLike | None = None, confidence: float = 0.95) -> Interval:
    """The mean along axis 0, with its t interval. The ends are NaN with under two values.

    `groups` (N,) marks strata that the design fixes, such as vocabulary sizes. The variance is then taken
    within them, with Satterthwaite's degrees of freedom. Where a group has only one value it has no
    variance of its own, and the variance is taken across all the values.
    """
    array = _by_chain(values)
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence}")
    if groups is not None and np.shape(groups) != array.shape[:1]:
        raise ValueError(f"groups must have shape {array.shape[:1]}, not {np.shape(groups)}")
    with np.errstate(invalid="ignore", divide="ignore"):
        count, mean, squares = _moments(array)
        freedom = count - 1
        variance = squares / freedom / count
        if groups is not None and len(levels := np.unique(groups)) > 1:
            moments = [_moments(array[np.asarray(groups) == level]) for level in levels]
            counts, _, group_squares = np.array(moments).swapaxes(0, 1)
            # What each group adds to the variance of the overall mean.
            parts = np.where(counts > 1, counts * group_squares / (counts - 1), 0) / count**2
            within = parts.sum(axis=0)
            satterthwaite = within**2 / (parts**2 / np.maximum(counts - 1, 1)).sum(axis=0)
            has_lone_value = (counts == 1).any(axis=0)
            variance = np.where(has_lone_value, variance, within)
            freedom = np.where(has_lone_value | (within == 0), freedom, satterthwaite)
    return _t_interval(mean, variance, freedom, confidence)


def paired_difference(a: ArrayLike, b: ArrayLike, groups: ArrayLike | None = None) -> Interval:
    """`mean_interval` of a - b, where rows i of both share a start. A pair with a NaN is left out."""
    if np.shape(a) != np.shape(b):
        raise ValueError(f"paired values must have one shape, not {np.shape(a)} and {np.shape(b)}")
    return mean_interval(np.subtract(a, b, dtype=np.float64), groups)


def adjusted_difference(loss_differences: ArrayLike, complexity_differences: ArrayLike) -> Interval:
    """The difference in loss at equal complexity, with its 95% t interval.

    It is the intercept when paired differences in loss are regressed on those in complexity. If every
    pair is equally complex, that is the plain mean. If all differ by one other amount, it is NaN.
    """
    y, x = _by_chain(loss_differences), _by_chain(complexity_differences)
    if y.shape != x.shape:
        raise ValueError(f"paired values must have one shape, not {y.shape} and {x.shape}")
    missing = np.isnan(x + y)
    y, x = np.where(missing, np.nan, y), np.where(missing, np.nan, x)
    with np.errstate(invalid="ignore", divide="ignore"):
        count, x_mean, x_squares = _moments(x)
        x_squares = np.where(x_squares > SAME_COMPLEXITY**2, x_squares, np.nan)
        y_mean = np.nansum(y, axis=0) / count
        slope = np.nansum((x - x_mean) * (y - y_mean), axis=0) / x_squares
        intercept = y_mean - slope * x_mean
        residual_variance = np.nansum((y - intercept - slope * x) ** 2, axis=0) / (count - 2)
        variance = residual_variance * (1 / count + x_mean**2 / x_squares)
    fitted = _t_interval(intercept, variance, count - 2, 0.95)
    needs_no_adjustment = ~(np.abs(x) > SAME_COMPLEXITY).any(axis=0)
    return Interval(*np.where(needs_no_adjustment, mean_interval(y), fitted))


def _by_chain(values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.ndim == 0:
        raise ValueError("values must be an array with one row for each chain, not one number")
    return array


def _moments(array: Floats) -> tuple[Score, Score, Score]:
    """The count, the mean and the sum of squared deviations, along axis 0."""
    count = (~np.isnan(array)).sum(axis=0)
    mean = np.nansum(array, axis=0) / count
    return count, mean, np.nansum((array - mean) ** 2, axis=0)


def _t_interval(estimate: Score, variance: Score, freedom: Score, confidence: float) -> Interval:
    from scipy.special import stdtrit

    # A quantile is slow to find, and a table has few distinct degrees of freedom.
    distinct, places = np.unique(np.where(freedom > 0, freedom, np.nan), return_inverse=True)
    quantiles = stdtrit(distinct, (1 + confidence) / 2)[places].reshape(np.shape(freedom))
    margin = quantiles * np.sqrt(np.where(freedom > 0, variance, np.nan))
    return Interval(estimate, estimate - margin, estimate + margin)
