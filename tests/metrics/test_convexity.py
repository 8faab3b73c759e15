import numpy as np
import pytest
from hypothesis import given, settings
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

import metrics
from tests.metrics import plain


def by_linear_programs(members, points):
    equations = np.vstack([members.T, np.ones(len(members))])
    return sum(linprog(np.zeros(len(members)), A_eq=equations, b_eq=[*point, 1]).success for point in points)


def by_facets(members, points):
    facets = ConvexHull(members).equations
    return ((points @ facets[:, :-1].T + facets[:, -1]).max(axis=1) < 1e-9).sum()


def expected(labels, points, count_inside):
    words = [points[labels == word] for word in np.unique(labels)]
    return sum(len(members) ** 2 / count_inside(members, points) for members in words) / len(points)


@pytest.mark.parametrize("dimensions", [2, 3, 5])
def test_random_points_against_qhull(dimensions):
    rng = np.random.default_rng(dimensions)
    points = rng.normal(size=(200, dimensions))
    systems = np.array([rng.permutation(200) % words for words in (2, 3, 5, 14)])
    np.testing.assert_allclose(
        metrics.convexity(systems, points), [expected(s, points, by_facets) for s in systems]
    )


def test_color_systems_against_qhull(colors):
    rng = np.random.default_rng(0)
    points = colors.coordinates
    # From random partitions to nearly convex slabs.
    heights = rng.normal(size=(130, 3)) @ points.T + np.geomspace(1, 1000, 130)[:, None] * rng.normal(
        size=(130, 330)
    )
    systems = heights.argsort().argsort() * (2 + np.arange(130) % 13)[:, None] // 330
    np.testing.assert_allclose(
        metrics.convexity(systems, points), [expected(s, points, by_facets) for s in systems]
    )


@settings(max_examples=25)
@given(plain.generators)
def test_lattices_with_flat_hulls_and_duplicates_against_linear_programs(rng):
    dimensions = rng.integers(1, 5)
    points = rng.integers(3, size=(20, dimensions)).astype(float)
    labels = rng.integers(rng.integers(2, 8), size=20)
    convexity = expected(labels, points, by_linear_programs)
    assert metrics.convexity(labels, points) == pytest.approx(convexity)
    # Hulls are the same in any units, at any tilt and in any larger space.
    moved = (points @ rng.normal(size=(dimensions, 40)) + 50) * 10 ** rng.uniform(-12, 12)
    assert metrics.convexity(labels, moved) == pytest.approx(convexity)


def test_shapes_on_a_grid(grid):
    row, column = grid.T
    for convex in [row * 0, row, row + column, grid // 4 @ [2, 1], np.arange(64)]:
        assert metrics.convexity(convex, grid) == 1
    # Alternate rows: 32 members in a hull of 56.
    assert metrics.convexity(row % 2, grid) == pytest.approx(32 / 56)
    # Every other stimulus of a row: 4 members on a segment of 7.
    assert metrics.convexity(2 * row + column % 2, grid) == pytest.approx(4 / 7)


def test_one_dimension():
    assert metrics.convexity([0, 1, 0, 2], [0, 1, 2, 3]) == pytest.approx((2 * 2 / 3 + 1 + 1) / 4)


@pytest.mark.parametrize(("gap", "inside"), [(0, True), (1e-11, True), (1e-7, False), (-1e-7, True)])
def test_the_boundary_is_inside_and_no_more(gap, inside):
    points = [[0, 0], [1, 0], [0, 1], [0.3 + gap, 0.7 + gap]]
    assert metrics.convexity([0, 0, 0, 1], points) == ((3 * 3 / 4 + 1) / 4 if inside else 1)


def test_stimuli_all_in_one_place():
    assert metrics.convexity([0, 0, 0, 1], np.ones((4, 2))) == (3 * 3 / 4 + 1 / 4) / 4


@pytest.mark.parametrize(("dimensions", "convexity"), [(10, (20 * 20 / 21 + 1) / 21), (11, np.nan)])
def test_the_limit_on_dimensions(dimensions, convexity):
    points = np.vstack([np.eye(dimensions), -np.eye(dimensions), np.zeros(dimensions)])
    np.testing.assert_allclose(metrics.convexity(~points.any(axis=1), points), convexity)
