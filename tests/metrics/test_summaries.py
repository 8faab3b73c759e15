"""Intervals, against SciPy and plain computations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import metrics

pytestmark = pytest.mark.filterwarnings("error")


def test_intervals_are_t_intervals_and_leave_out_nan():
    values = np.array([[1, 5, np.nan], [2, np.nan, np.nan], [np.nan] * 3, [6, np.nan, np.nan]])
    low, high = stats.ttest_1samp([1, 2, 6], 0).confidence_interval()
    expected = [[3, 5, np.nan], [low, np.nan, np.nan], [high, np.nan, np.nan]]
    assert_allclose(metrics.mean_interval(values), expected)


def test_a_paired_difference_cancels_what_the_pairs_share():
    found = metrics.paired_difference([101, 202, 306, 9], [100, 200, 300, np.nan])
    expected = stats.ttest_rel([101, 202, 306], [100, 200, 300]).confidence_interval()
    assert found == pytest.approx((3, *expected))


def test_two_groups_of_one_size_have_half_the_margin_of_welchs_test():
    first, second = [1, 2, 6, 4], [50, 70, 55, 90]
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    found = metrics.mean_interval(first + second, [2] * 4 + [14] * 4)
    assert found.high - found.low == pytest.approx((high - low) / 2)


def test_uneven_groups_follow_satterthwaite():
    groups = [[1, 2, 6], [50, 70, 55, 90, 61], [7, 8]]
    parts = np.array([(len(g) / 10) ** 2 * stats.sem(g) ** 2 for g in groups])
    freedom = parts.sum() ** 2 / (parts**2 / [2, 4, 1]).sum()
    found = metrics.mean_interval([*np.concatenate(groups), np.nan], [0] * 3 + [1] * 5 + [2] * 2 + [3])
    assert found[1:] == pytest.approx(stats.t.interval(0.95, freedom, 35, parts.sum() ** 0.5))


def test_what_the_design_fixes_has_no_band_and_lone_chains_vary_across_groups():
    assert metrics.mean_interval([2, 2, 14, 14], [2, 2, 14, 14]) == (8, 8, 8)
    assert metrics.mean_interval([1, 2, 6], [2, 3, 4]) == pytest.approx(metrics.mean_interval([1, 2, 6]))


def test_the_adjusted_difference_is_the_intercept_of_a_regression():
    rng = np.random.default_rng(0)
    for count in (3, 4, 24):
        x = rng.normal(1, 1, count)
        y = 0.3 * x + rng.normal(0, 0.1, count)
        fit = stats.linregress(x, y)
        ends = stats.t.interval(0.95, count - 2, fit.intercept, fit.intercept_stderr)
        assert metrics.adjusted_difference([*y, 5], [*x, np.nan]) == pytest.approx((fit.intercept, *ends))


def test_the_adjusted_difference_where_no_line_can_be_fitted():
    assert metrics.adjusted_difference([1, 2, 6], [0, 0, 0]) == pytest.approx(
        metrics.mean_interval([1, 2, 6])
    )
    assert np.isnan(metrics.adjusted_difference([1, 2, 6], [0.1, 0.1, 0.1])).all()
    assert_allclose(metrics.adjusted_difference([3, 5], [1, 2]), [1, np.nan, np.nan])


@pytest.mark.parametrize("soft", [False, True])
def test_the_least_gnid_is_the_least_of_the_pairs(soft):
    rng = np.random.default_rng(1)
    need, references = rng.dirichlet(np.ones(30)), rng.dirichlet(np.full(5, 0.2), (7, 30))
    systems = rng.dirichlet(np.full(3, 0.2), (9, 30)) if soft else rng.integers(4, size=(9, 30))
    leave_out = rng.random((9, 7)) < 0.3
    leave_out[0] = True
    pairs = np.array([metrics.gnid(system, references, need) for system in systems])
    expected = np.where(leave_out, np.inf, pairs).min(axis=1)
    assert_allclose(metrics.least_gnid(systems, references, need, leave_out), [np.nan, *expected[1:]])
    assert metrics.least_gnid(systems[0], references, need) == pytest.approx(pairs[0].min())


@pytest.mark.parametrize("seed", range(20))
def test_systems_with_long_runs_of_one_word_align_as_they_do_pair_by_pair(seed):
    rng = np.random.default_rng(seed)
    need = rng.dirichlet(np.full(40, 0.3))
    # Each system changes its word at its own rate, from never to nearly always.
    changes = rng.random((12, 40)) < np.linspace(0, 1, 12)[:, None]
    systems = rng.integers(5, size=41)[changes.cumsum(axis=1)]
    pairs = np.array([metrics.nid(system, systems, need) for system in systems])
    assert_allclose(metrics.alignments(systems, systems, need), 1 - pairs, rtol=0, atol=1e-9)
    assert (metrics.alignments(systems, systems, need).diagonal() == 1).all()
