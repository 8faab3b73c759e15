"""The figures that Zaslavsky et al. 2018 and independent implementations give on human data."""

import numpy as np
import pytest

import metrics
from tests.metrics import plain

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("fit", "loss", "beta", "gnid", "nid"),
    [
        ("zaslavsky2018", (0.187, 0.075), (1.035, 0.011), (0.178, 0.098), (0.317, 0.076)),
        ("paper", (0.186, 0.075), (1.044, 0.018), (0.208, 0.082), (0.306, 0.077)),
    ],
)
def test_means_and_deviations_over_the_survey(wcs, color_bound, fit, loss, beta, gnid, nid):
    scores = metrics.efficiency(wcs.encoders, color_bound, fit)
    for values, expected, tolerance in [
        (scores.efficiency_loss, loss, 0.002),
        (scores.beta, beta, 0.002),
        (scores.gnid, gnid, 0.005),
        (1 - scores.ib_alignment, nid, 0.006),
    ]:
        assert (values.mean(), values.std()) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("fit", metrics.FITS)
def test_most_languages_beat_all_their_rotations(wcs, colors, color_bound, fit):
    wins = 0
    for padded in wcs.encoders:
        encoder = padded[:, padded.any(axis=0)]
        actual, rotated = (
            metrics.efficiency(systems, color_bound, fit, gnid=False).efficiency_loss
            for systems in (encoder, metrics.rotate(encoder, colors.rotations))
        )
        assert len(rotated) == 39
        wins += actual < rotated.min()
    assert wins == pytest.approx(103, abs=1)


def test_abidji(wcs, color_bound):
    scores = metrics.efficiency(wcs.encoders[list(wcs.names).index("Abidji")], color_bound)
    assert (scores.complexity, scores.accuracy) == pytest.approx((1.5301, 1.3525), abs=1e-4)
    assert scores.efficiency_loss == pytest.approx(0.152, abs=1e-3)


def test_information_with_the_published_need(color_bound):
    assert color_bound.information == pytest.approx(4.37125, abs=1e-5)


def test_information_with_uniform_need(color_meanings):
    assert metrics.accuracy(np.arange(330), color_meanings, np.full(330, 1 / 330)) == pytest.approx(
        4.829, abs=5e-4
    )


def test_shepard_circles(grid, grid_bound):
    assert grid_bound.information == pytest.approx(3.248, abs=5e-4)
    quadrants = metrics.efficiency(grid // 4 @ [2, 1], grid_bound)
    assert quadrants.ib_alignment == pytest.approx(0.48, abs=0.005)


def test_the_bound_is_as_good_as_the_reference_curve(color_bound, reference_folder):
    betas, complexity, accuracy = np.loadtxt(reference_folder / "ib_curve.csv", delimiter=",", skiprows=1).T
    np.testing.assert_allclose(color_bound.betas, betas, rtol=1e-9)
    gap = (color_bound.complexity - complexity) / betas - (color_bound.accuracy - accuracy)
    assert gap.min() > -1e-3
    assert gap.max() < 1e-4


def test_the_color_bound_is_converged_and_compact(color_bound):
    assert color_bound.converged.all()
    assert color_bound.packed.roots.nbytes + color_bound.packed.masks.nbytes < 20e6
    meanings, need = color_bound.meanings, color_bound.need
    for index in range(75, 1500, 100):
        encoder, beta = color_bound.encoder(index), color_bound.betas[index]
        before, after = (
            metrics.complexity(each, need) / beta - metrics.accuracy(each, meanings, need)
            for each in (encoder, plain.update(encoder, meanings, need, beta))
        )
        assert before - after < 3e-8  # packing alone costs about 1e-8


def test_no_color_system_lies_beyond_the_bound(color_bound, wcs):
    meanings, need = color_bound.meanings, color_bound.need
    assert (
        metrics.efficiency(color_bound.mode_maps[::5], color_bound, gnid=False).efficiency_loss.min() > -1e-4
    )
    # Languages improved step by step are the strongest rivals that owe nothing to the solver.
    for encoder, beta in zip(wcs.encoders[::11], np.linspace(1.01, 1.2, 10), strict=True):
        for _ in range(150):
            encoder = plain.update(encoder[:, need @ encoder > 1e-9], meanings, need, beta)
        assert metrics.efficiency(encoder, color_bound).efficiency_loss > -1e-4


def test_the_fitted_grid_scores_languages_as_the_published_one_does(color_bound, wcs):
    fitted = metrics.solve_bound(color_bound.meanings, color_bound.need)
    ours, published = (metrics.efficiency(wcs.encoders, bound) for bound in (fitted, color_bound))
    np.testing.assert_allclose(ours.efficiency_loss, published.efficiency_loss, atol=1e-4)
    assert ours.ib_alignment.mean() == pytest.approx(published.ib_alignment.mean(), abs=0.005)
