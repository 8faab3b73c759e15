"""The Information Bottleneck bound, F*(beta) = min over encoders of I(M;W) - beta I(W;U)."""

from collections.abc import Callable
from itertools import chain

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from metrics.checks import Floats, Integers, checked_betas, checked_meanings, checked_need
from metrics.information import joint_distribution, mutual_information
from metrics.solver.annealing import Solution, anneal
from metrics.solver.equations import LARGE_DOMAIN
from metrics.solver.packing import PackedEncoders
from metrics.systems import SystemBatch

# The grid of Zaslavsky et al. 2018.
COLOR_BETAS = np.concatenate(
    [np.linspace(1, 1.1, 800), np.linspace(1.101, 2, 300), np.geomspace(2.01, 8192, 400)]
)
COLOR_BETAS.flags.writeable = False


@attrs.frozen(eq=False, repr=False)
class Bound:
    """The best encoder found at each of B rising values of beta, for a domain of n stimuli."""

    meanings: Floats  # (n, n)
    need: Floats  # (n,)
    betas: Floats  # (B,)
    complexity: Floats  # (B,)
    accuracy: Floats  # (B,)
    converged: NDArray[np.bool_]  # (B,)
    mode_maps: Integers  # (B, n)
    packed: PackedEncoders

    @property
    def information(self) -> float:
        """I(M;U): the accuracy that no system can exceed."""
        return float(mutual_information(joint_distribution(self.meanings, self.need)))

    def encoder(self, index: int) -> Floats:
        """q(w|m) of the optimum at `betas[index]`, shape (n, w)."""
        return self.packed.unpack(range(len(self.betas))[index], len(self.need))


def solve_bound(
    meanings: ArrayLike,
    need: ArrayLike,
    betas: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Bound:
    """The bound for meanings (n, n) and need (n,), at rising `betas` or on a grid fitted to the domain.

    `progress` is called after each beta with a rough share of the work done, which ends at 1.
    """
    prior = checked_need(need)
    rows = checked_meanings(meanings, prior)
    required = checked_betas(betas)
    one_word = Solution(1.0, np.ones((1, len(prior))), 0.0, 0.0, converged=True)
    records, modes, packed = [], [], []
    # Waking threads costs more than they save on the many small products of a small domain.
    with threadpool_limits(1 if len(prior) < LARGE_DOMAIN else None, user_api="blas"):
        for solution in chain(anneal(rows, prior, required), [one_word]):
            records.append((solution.beta, solution.complexity, solution.accuracy, solution.converged))
            modes.append(SystemBatch(solution.encoder.T[None]).labels()[0])
            packed.append(PackedEncoders.of(solution.encoder))
            if progress:
                highest_complexity = records[0][1]
                progress(max(1 - solution.complexity / highest_complexity, 0) if highest_complexity else 1)
    visited, complexity, accuracy, converged = (
        np.array(column[::-1]) for column in zip(*records, strict=True)
    )
    grid = visited if betas is None else required
    # Annealing stays on a branch for a while after another has become better, so every beta takes the best
    # encoder found at any. Among equals the first, which is the simplest, wins.
    best = np.array([(complexity - beta * accuracy).argmin() for beta in grid])
    return Bound(
        meanings=rows,
        need=prior,
        betas=grid,
        complexity=complexity[best],
        accuracy=accuracy[best],
        converged=converged[best] & ~np.isin(grid, visited[~converged]),
        mode_maps=np.array(modes[::-1])[best],
        packed=PackedEncoders.joined([packed[-1 - index] for index in best]),
    )
