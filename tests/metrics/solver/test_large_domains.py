"""The quicker way of solving large domains, tried on small ones by lowering the size at which it begins."""

import numpy as np
import pytest
from hypothesis import given, settings

import metrics
from metrics.solver import equations, grouping
from tests.metrics import plain


def solve_as_large(meanings, need, betas=None):
    """The bound, and the most groups that any descent had."""
    counts = [0]

    def counted(*arguments):
        groups = grouping.group_words(*arguments)
        counts.append(len(groups))
        return groups

    with pytest.MonkeyPatch.context() as patch:
        for module in (equations, grouping):
            patch.setattr(module, "LARGE_DOMAIN", 1)
        patch.setattr(grouping, "GROUP_SIZE", 6)
        patch.setattr(grouping, "READING_COST", 0)
        patch.setattr("metrics.solver.convergence.group_words", counted)
        return metrics.solve_bound(meanings, need, betas), max(counts)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("dimensions", "sigma"), [(1, 0.02), (2, 0.08), (3, 0.3), (2, 3)])
def test_groups_give_the_curve_of_the_strict_solver(dimensions, sigma):
    rng = np.random.default_rng(dimensions)
    meanings = metrics.gaussian_meanings(rng.random((70, dimensions)), sigma)
    need = np.concatenate([rng.dirichlet(np.ones(66)), np.zeros(4)])
    strict = metrics.solve_bound(meanings, need)
    quick, most_groups = solve_as_large(meanings, need, strict.betas)
    assert most_groups > 3
    assert quick.converged.all()
    gap = (quick.complexity - strict.complexity) / strict.betas - (quick.accuracy - strict.accuracy)
    assert np.abs(gap).max() < 3e-5 * strict.information
    for index in range(0, len(quick.betas), 40):
        encoder = quick.encoder(index)
        assert plain.accuracy(encoder, meanings, need) == pytest.approx(quick.accuracy[index], abs=1e-4)


@settings(max_examples=8)
@given(plain.generators)
def test_no_optimum_from_a_random_start_lies_beyond_the_quick_bound(rng):
    meanings, need = plain.random_domain(rng, 16)
    bound, _ = solve_as_large(meanings, need)
    assert bound.converged.all()
    for beta in rng.choice(bound.betas, 4):
        encoder = rng.dirichlet(np.full(rng.integers(2, 17), 0.2), 16)
        for _ in range(80):
            encoder = plain.update(encoder, meanings, need, beta)
        assert metrics.efficiency(encoder, bound).efficiency_loss > -1e-4


def test_groups_hold_each_word_once_and_leave_out_only_what_is_negligible():
    points = np.random.default_rng(0).random((600, 2))
    fit = -((points[:200, None] - points) ** 2).sum(axis=2) / 0.03**2
    roots = np.exp(fit / 2)
    groups = grouping.group_words(roots, fit, 1e-12)
    assert sorted(np.concatenate([group.words for group in groups])) == list(range(200))
    left_out = roots.copy()
    for group in groups:
        left_out[group.cells] = 0
    assert left_out.max() < 1e-6
    assert np.count_nonzero(left_out) > roots.size / 3


def test_progress_rises_to_one():
    shares = []
    metrics.solve_bound(metrics.gaussian_meanings(np.arange(9), 1), np.full(9, 1 / 9), progress=shares.append)
    assert (shares[0], shares[-1]) == (0, 1)
    assert np.diff(shares).min() > -1e-6
    assert np.diff(shares).max() < 0.1
