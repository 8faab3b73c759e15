"""The Information Bottleneck bound, F*(beta) = min over encoders of I(M;W) - beta I(W;U)."""

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from metrics.annealing import anneal
from metrics.checks import Floats, Integers, checked_meanings, checked_need, finite
from metrics.information import accuracy_of, complexity_of, mutual_information, source
from metrics.packing import PackedEncoders
from metrics.systems import Words, mode_map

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
        return float(mutual_information(source(self.meanings, self.need)))

    def encoder(self, index: int) -> Floats:
        """q(w|m) of the optimum at `betas[index]`, shape (n, w)."""
        return self.packed.unpack(range(len(self.betas))[index], len(self.need))


def solve_bound(meanings: ArrayLike, need: ArrayLike, betas: ArrayLike | None = None) -> Bound:
    """Solve the bound for meanings (n, n) and need (n,). Without `betas`, the grid is fitted to the domain."""
    prior = checked_need(need)
    rows = checked_meanings(meanings, prior)
    grid = np.append(1, 1 + np.geomspace(1e-3, 8191, 300)) if betas is None else finite(betas, "betas", 1)
    joint = source(rows, prior)
    found = []
    for encoder, converged in [*anneal(rows, prior, grid[::-1]), (np.ones((1, len(prior))), True)]:
        words = Words(encoder, np.array([0]))
        found.append(
            (
                complexity_of(words, prior, False)[0],
                accuracy_of(words, joint)[0],
                converged,
                mode_map(encoder.T),
                PackedEncoders.of(encoder),
            )
        )
    complexity, accuracy, flags, modes = (np.array([f[i] for f in found]) for i in range(4))
    best = (complexity - grid[:, None] * accuracy).argmin(axis=1)
    packed = PackedEncoders.joined([found[i][4] for i in best])
    return Bound(rows, prior, grid, complexity[best], accuracy[best], flags[best], modes[best], packed)
