import numpy as np
import pytest

import metrics


@pytest.fixture(scope="session")
def color_meanings(colors):
    return metrics.gaussian_meanings(colors.coordinates, colors.sigma)


@pytest.fixture(scope="session")
def color_bound(color_meanings, published_need):
    return metrics.cached_bound(color_meanings, published_need, metrics.COLOR_BETAS)


@pytest.fixture(scope="session")
def grid():
    """The coordinates of the Shepard circles."""
    return np.indices((8, 8)).reshape(2, -1).T


@pytest.fixture(scope="session")
def grid_bound(grid):
    return metrics.solve_bound(metrics.gaussian_meanings(grid, 0.5**0.5), np.full(64, 1 / 64))


@pytest.fixture(scope="session")
def points():
    return np.random.default_rng(0).random((30, 2))


@pytest.fixture(scope="session")
def bound(points):
    """The bound of `points`, with uneven need."""
    need = np.random.default_rng(1).dirichlet(np.ones(len(points)))
    return metrics.solve_bound(metrics.gaussian_meanings(points, 0.15), need)
