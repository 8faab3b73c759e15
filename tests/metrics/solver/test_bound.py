import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import minimize_scalar
from scipy.stats import entropy

import metrics
from metrics.solver import convergence, descent
from tests.metrics import plain

LINE = np.arange(10.0)
EVEN = np.full(10, 0.1)


def partitions(stimuli):
    found = [[0]]
    for _ in range(stimuli - 1):
        found = [[*labels, label] for labels in found for label in range(max(labels) + 2)]
    return np.array(found)


def objective(bound):
    return bound.complexity / bound.betas - bound.accuracy


@given(plain.generators)
def test_no_partition_of_a_small_domain_lies_beyond_the_bound(rng):
    stimuli = rng.integers(2, 8)
    bound = metrics.solve_bound(*plain.random_domain(rng, stimuli))
    assert bound.converged.all()
    assert metrics.efficiency(partitions(stimuli), bound, gnid=False).efficiency_loss.min() > -1e-4


@settings(max_examples=15)
@given(plain.generators)
def test_no_optimum_from_a_random_start_lies_beyond_the_bound(rng):
    meanings, need = plain.random_domain(rng, 16)
    bound = metrics.solve_bound(meanings, need)
    for beta in rng.choice(bound.betas, 6):
        encoder = rng.dirichlet(np.full(rng.integers(2, 17), 0.2), 16)
        for _ in range(80):
            encoder = plain.update(encoder, meanings, need, beta)
        assert metrics.efficiency(encoder, bound).efficiency_loss > -1e-4


@pytest.mark.parametrize("noise", [0.01, 0.2, 0.45, 0.499])
def test_two_stimuli_give_the_known_optimum_of_a_binary_symmetric_channel(noise):
    def scaled(flip, beta):
        heard = flip * (1 - noise) + noise * (1 - flip)
        return (1 - entropy([flip, 1 - flip], base=2)) / beta - 1 + entropy([heard, 1 - heard], base=2)

    bound = metrics.solve_bound([[1 - noise, noise], [noise, 1 - noise]], [0.5, 0.5])
    exact = [
        minimize_scalar(scaled, bounds=(0, 0.5), args=(beta,), options={"xatol": 1e-10}).fun
        for beta in bound.betas[::10]
    ]
    np.testing.assert_allclose(objective(bound)[::10], exact, atol=1e-6 * bound.information)
    assert bound.betas[bound.complexity > 0].min() == pytest.approx((1 - 2 * noise) ** -2, rel=0.02)


def test_each_rebuilt_encoder_has_the_recorded_scores_and_mode_map(bound):
    for index in range(len(bound.betas)):
        encoder = bound.encoder(index)
        assert plain.complexity(encoder, bound.need) == pytest.approx(bound.complexity[index], abs=1e-4)
        assert plain.accuracy(encoder, bound.meanings, bound.need) == pytest.approx(
            bound.accuracy[index], abs=1e-4
        )
        chosen = encoder[np.arange(len(encoder)), bound.mode_maps[index]]
        np.testing.assert_allclose(chosen, encoder.max(axis=1), atol=1e-4)
    np.testing.assert_array_equal(bound.encoder(-1), encoder)
    with pytest.raises(IndexError):
        bound.encoder(len(bound.betas))


def test_optima_have_no_twin_or_empty_words(bound):
    for index in range(0, len(bound.betas), 5):
        joint = bound.need[:, None] * bound.encoder(index)
        assert joint.sum(axis=0).min() > 0
        for a, b in itertools.combinations((joint / joint.sum(axis=0)).T, 2):
            assert np.abs(a - b).sum() / 2 > 0.0099


def test_the_fitted_grid_runs_from_one_word_to_all_without_gaps(bound):
    assert (bound.betas[0], bound.complexity[0], bound.accuracy[0]) == (1, 0, 0)
    assert (np.diff(bound.betas) > 0).all()
    assert bound.complexity[-1] == pytest.approx(entropy(bound.need, base=2), abs=1e-4)
    assert np.diff(bound.complexity).min() >= 0
    dense = metrics.solve_bound(bound.meanings, bound.need, 1 + np.geomspace(1e-3, 1e3, 1500))
    for index in range(0, 1500, 10):
        assert abs(metrics.efficiency(dense.encoder(index), bound, gnid=False).efficiency_loss) < 2e-4


def test_a_few_betas_get_the_optima_of_a_full_grid(bound):
    chosen = [40, 100, 140]
    sparse = metrics.solve_bound(bound.meanings, bound.need, [0.5, *bound.betas[chosen], 1e300])
    np.testing.assert_allclose(
        objective(sparse), [0, *objective(bound)[chosen], -bound.information], atol=1e-5
    )


def test_stimuli_without_need_get_a_word_and_change_nothing():
    meanings = metrics.gaussian_meanings(LINE, 1)
    need = np.array([0, 1, 1, 1, 0, 0, 1, 1, 0, 0]) / 5
    betas = np.geomspace(1, 100, 50)
    bound = metrics.solve_bound(meanings, need, betas)
    without = metrics.solve_bound(meanings[need > 0], need[need > 0], betas)
    np.testing.assert_allclose(objective(bound), objective(without), atol=1e-7)
    words = bound.mode_maps[-1]
    assert (words[0], words[4], words[9]) == (words[1], words[3], words[7])


def test_duplicate_stimuli_share_a_word_and_change_nothing():
    betas = np.geomspace(1, 100, 50)
    doubled = metrics.solve_bound(metrics.gaussian_meanings(LINE.repeat(2), 1), np.full(20, 0.05), betas)
    single = metrics.solve_bound(metrics.gaussian_meanings(LINE, 1), EVEN, betas)
    np.testing.assert_allclose(objective(doubled), objective(single), atol=1e-6)
    np.testing.assert_array_equal(doubled.mode_maps[:, ::2], doubled.mode_maps[:, 1::2])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sigma", [1e-200, 0.02, 0.2, 30, 3000])
def test_sharp_and_broad_meanings(sigma):
    bound = metrics.solve_bound(metrics.gaussian_meanings(LINE, sigma), EVEN)
    assert bound.converged.all()
    assert bound.accuracy[-1] == pytest.approx(bound.information, rel=1e-4)
    loss = metrics.efficiency(np.arange(10) // np.arange(1, 10)[:, None], bound).efficiency_loss
    assert loss.min() > -1e-5 * bound.information


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("meanings", "need"),
    [([[1.0]], [1.0]), (np.full((3, 3), 1 / 3), np.full(3, 1 / 3)), (np.eye(2), [1, 0])],
    ids=["one stimulus", "one meaning", "one needed"],
)
@pytest.mark.parametrize("betas", [None, [1, 5]])
def test_a_domain_with_nothing_to_say_has_one_word(meanings, need, betas):
    bound = metrics.solve_bound(meanings, need, betas)
    assert bound.information == bound.complexity.max() == bound.accuracy.max() == 0
    assert bound.encoder(-1).shape == (len(need), 1)
    assert metrics.efficiency(np.zeros(len(need), dtype=int), bound).efficiency_loss == 0


def test_running_out_of_steps_is_reported(monkeypatch):
    monkeypatch.setattr(convergence, "MAX_ROUNDS", 1)
    monkeypatch.setattr(descent, "MAX_STEPS", 0)
    assert not metrics.solve_bound(metrics.gaussian_meanings(LINE, 1), EVEN, [1.2, 2]).converged.any()
