"""Each score against its formula or an independent library, and the properties that all of them share."""

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from scipy.stats import entropy, multivariate_normal
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score

import metrics
from tests.metrics import plain

either_kind = pytest.mark.parametrize("draw", [plain.hard_systems, plain.soft_systems])


def as_encoder(system):
    return plain.one_hot(system) if system.ndim == 1 else system


def every_score(systems, other, bound, points):
    return attrs.asdict(metrics.efficiency(systems, bound)) | {
        "I(M;W)": metrics.complexity(systems, bound.need),
        "I(W;U)": metrics.accuracy(systems, bound.meanings, bound.need),
        "nid": metrics.nid(systems, other, bound.need),
        "gnid to other": metrics.gnid(other, systems, bound.need),
        "alignment": metrics.alignments(systems, other, bound.need),
        "error": metrics.transmission_error(systems, other),
        "convexity": metrics.convexity(systems, points),
    }


def assert_same(found, expected):
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-11, err_msg=name)


def test_gaussian_meanings_are_normal_densities(points):
    density = multivariate_normal(points[3], 0.2**2).pdf(points)
    np.testing.assert_allclose(metrics.gaussian_meanings(points, 0.2)[3], density / density.sum())


def test_similarity_meanings_are_normalised_by_row():
    np.testing.assert_allclose(metrics.similarity_meanings([[3, 1], [0, 2]]), [[0.75, 0.25], [0, 1]])


@either_kind
@pytest.mark.parametrize("fit", metrics.FITS)
def test_efficiency_follows_its_formulas(bound, draw, fit):
    systems = draw(np.random.default_rng(0), 12, 30)
    scores = metrics.efficiency(systems, bound, fit)
    for row, encoder in enumerate(map(as_encoder, systems)):
        complexity, accuracy = (
            plain.complexity(encoder, bound.need),
            plain.accuracy(encoder, bound.meanings, bound.need),
        )
        gaps = complexity - bound.betas * accuracy - (bound.complexity - bound.betas * bound.accuracy)
        best = np.argmin(gaps / bound.betas if fit == "paper" else gaps)
        modes = plain.one_hot(metrics.mode_map(encoder)), plain.one_hot(bound.mode_maps[best])
        expected = {
            "words_used": encoder.any(axis=0).sum(),
            "complexity": complexity,
            "accuracy": accuracy,
            "efficiency_loss": gaps[best] / bound.betas[best],
            "beta": bound.betas[best],
            "ib_alignment": 1 - plain.gnid(*modes, bound.need),
            "gnid": plain.gnid(encoder, bound.encoder(best), bound.need),
            "collapsed": complexity < 0.25,
        }
        assert_same({name: values[row] for name, values in attrs.asdict(scores).items()}, expected)


def test_an_optimum_fits_itself(bound):
    scores = metrics.efficiency(bound.encoder(100), bound)
    assert (scores.efficiency_loss, scores.gnid, scores.ib_alignment) == pytest.approx((0, 0, 1), abs=1e-6)
    assert scores.beta == bound.betas[100]


def test_skipping_gnid_changes_nothing_else(bound):
    systems = plain.hard_systems(np.random.default_rng(0), 5, 30)
    expected = attrs.asdict(metrics.efficiency(systems, bound)) | {"gnid": np.nan}
    assert_same(attrs.asdict(metrics.efficiency(systems, bound, gnid=False)), expected)


@pytest.mark.parametrize("fit", metrics.FITS)
@pytest.mark.parametrize("system", [np.full(30, 7), np.tile([0.0, 1.0], (30, 1))], ids=["hard", "soft"])
def test_one_word_systems(bound, system, fit):
    expected = (1, 0, 0, 0, np.nan, np.nan, np.nan, True)
    np.testing.assert_equal(attrs.astuple(metrics.efficiency(system, bound, fit)), expected)
    richer = plain.hard_systems(np.random.default_rng(0), 4, 30)
    np.testing.assert_array_equal(metrics.alignments(system, richer, bound.need), 0)
    assert metrics.nid(system, system, bound.need) == metrics.gnid(system, system, bound.need) == 0


def test_collapse_is_flagged_by_complexity(grid_bound):
    # Two strays of 64 are 0.20 bit, and three are 0.27.
    scores = metrics.efficiency(np.arange(64) < np.array([[2], [3]]), grid_bound)
    assert scores.collapsed.tolist() == [True, False]
    assert np.isfinite(scores.ib_alignment).all()


@given(plain.generators)
def test_distances_match_scikit_learn(rng):
    a, b = plain.hard_systems(rng, 2, 40)
    copies = rng.integers(4, size=40)
    need = copies / copies.sum()
    alignment = normalized_mutual_info_score(a.repeat(copies), b.repeat(copies), average_method="max")
    assert metrics.nid(a, b, need) == pytest.approx(1 - alignment)
    assert metrics.gnid(a, b, need) == pytest.approx(1 - alignment)
    assert metrics.alignments(a, b, need) == pytest.approx(alignment)
    nats = entropy(np.bincount(a)) + entropy(np.bincount(b)) - 2 * mutual_info_score(a, b)
    assert metrics.transmission_error(a, b) == pytest.approx(nats / np.log(2))


@given(plain.generators)
def test_nid_is_a_metric(rng):
    need = rng.dirichlet(np.ones(6))
    systems = rng.integers(rng.integers(1, 5, (25, 1)), size=(25, 6))
    distances = np.array([metrics.nid(system, systems, need) for system in systems])
    np.testing.assert_allclose(distances, 1 - metrics.alignments(systems, systems, need), atol=1e-12)
    np.testing.assert_allclose(distances, distances.T, atol=1e-12)
    together = systems[:, :, None] == systems[:, None, :]
    np.testing.assert_array_equal(distances == 0, (together[:, None] == together).all(axis=(2, 3)))
    assert (distances[:, None, :] <= distances[:, :, None] + distances + 1e-12).all()


def test_batches_are_compared_pair_by_pair(bound):
    a, b = plain.soft_systems(np.random.default_rng(0), 8, 30).reshape(2, 4, 30, -1)
    expected = [plain.gnid(x, y, bound.need) for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(metrics.gnid(a, b, bound.need), expected)
    np.testing.assert_allclose(
        metrics.nid(a, b, bound.need), 1 - metrics.alignments(a, b, bound.need).diagonal()
    )


@either_kind
@settings(max_examples=10)
@given(rng=plain.generators)
def test_a_batch_scores_as_its_systems_do_alone(bound, points, draw, rng):
    other, *systems = draw(rng, 8, 30)
    alone = [every_score(system, other, bound, points) for system in systems]
    assert all(type(value) in (int, float, bool) for value in alone[0].values())
    expected = {name: [scores[name] for scores in alone] for name in alone[0]}
    assert_same(every_score(systems, other, bound, points), expected)


@either_kind
def test_the_size_of_chunks_changes_no_score(bound, points, draw, monkeypatch):
    other, *systems = draw(np.random.default_rng(0), 60, 30)
    expected = every_score(systems, other, bound, points)
    monkeypatch.setattr("metrics.systems.CHUNK_CELLS", 500)
    monkeypatch.setattr("metrics.hulls.CHUNK_CELLS", 500)
    assert_same(every_score(systems, other, bound, points), expected)


def test_an_empty_batch_gives_empty_scores(bound, points):
    scores = every_score(np.empty((0, 30), dtype=int), np.arange(30), bound, points)
    assert {values.shape for values in scores.values()} == {(0,)}


@settings(max_examples=15)
@given(rng=plain.generators)
def test_renaming_words_changes_no_score(bound, points, rng):
    hard, soft = plain.hard_systems(rng, 4, 30), plain.soft_systems(rng, 4, 30)
    renamed = rng.choice(2**62, 8, replace=False)[hard]
    reordered = rng.permutation(soft, axis=2)
    assert_same(every_score(renamed, reordered[0], bound, points), every_score(hard, soft[0], bound, points))
    assert_same(every_score(reordered, renamed[0], bound, points), every_score(soft, hard[0], bound, points))


def test_labels_and_their_one_hot_encoders_score_alike(bound, points):
    other, *systems = plain.hard_systems(np.random.default_rng(0), 6, 30)
    expected = every_score(np.eye(8, dtype=np.float32)[systems], other, bound, points)
    assert_same(every_score(np.array(systems, dtype=np.int8), other, bound, points), expected)


@pytest.mark.parametrize(
    ("encoder", "modes"),
    [
        ([[0.5, 0.5, 0], [0, 0.6, 0.4], [0.3, 0, 0.7], [0, 0.2, 0.8]], [1, 1, 2, 2]),
        ([[0.5, 0.5], [0.3, 0.7], [0.7, 0.3]], [1, 1, 0]),
        ([[0.1 + 0.2, 0.3, 0.2, 0.2], [0, 1, 0, 0]], [1, 1]),
    ],
    ids=["larger sum", "first difference", "rounding"],
)
def test_ties_in_a_mode_map(encoder, modes):
    assert metrics.mode_map(encoder).tolist() == modes
    assert (len(encoder[0]) - 1 - metrics.mode_map(np.fliplr(encoder))).tolist() == modes


def test_rotation_gives_each_stimulus_the_label_of_its_source():
    permutations = [[1, 2, 0], [0, 1, 2]]
    assert metrics.rotate([5, 6, 7], permutations).tolist() == [[6, 7, 5], [5, 6, 7]]
    rotated = metrics.rotate([np.eye(3), np.eye(3)[::-1]], permutations)
    assert rotated.argmax(axis=3).tolist() == [[[1, 2, 0], [0, 1, 2]], [[1, 0, 2], [2, 1, 0]]]
