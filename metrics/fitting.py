"""Where systems stand against the bound."""

from typing import Literal, get_args

import attrs
import numpy as np
from numpy.typing import ArrayLike

from metrics.bound import Bound
from metrics.checks import Floats, Integers
from metrics.distances import gnid_of, nid_of
from metrics.information import accuracy_of, complexity_of, source
from metrics.systems import Batch, Score

Fit = Literal["paper", "zaslavsky2018"]
FITS: tuple[Fit, ...] = get_args(Fit)
COLLAPSED_BITS = 0.25


@attrs.frozen(eq=False)
class Efficiency:
    """Scalars for one system, arrays (S,) for a batch.

    A system that says nothing, such as one with a single word, has loss 0 and no fitted optimum:
    its `beta`, `ib_alignment` and `gnid` are NaN.
    """

    words_used: Score  # words with any probability
    complexity: Score  # I(M;W)
    accuracy: Score  # I(W;U)
    efficiency_loss: Score  # (F_beta[q] - F*_beta) / beta at the fitted beta
    beta: Score
    ib_alignment: Score  # 1 - NID to the optimum at that beta
    gnid: Score  # to the same optimum
    collapsed: Score  # complexity under COLLAPSED_BITS


def efficiency(systems: ArrayLike, bound: Bound, fit: str = "paper", *, gnid: bool = True) -> Efficiency:
    """Fit each system to the bound, where F_beta[q] = I(M;W) - beta I(W;U).

    `fit="paper"` takes the beta that minimises (F_beta[q] - F*_beta) / beta. `fit="zaslavsky2018"` minimises
    F_beta[q] - F*_beta and then divides. `gnid=False` leaves that score NaN and rebuilds no encoder.
    """
    if fit not in FITS:
        raise ValueError(f"fit must be one of {', '.join(map(repr, FITS))}, not {fit!r}")
    batch = Batch.of(systems, len(bound.need))
    joint = source(bound.meanings, bound.need)
    words_used, index = np.empty((2, len(batch)), dtype=np.intp)
    complexity, accuracy, loss, alignment = np.empty((4, len(batch)))
    for span in batch.spans(max(batch.width * batch.stimuli, len(bound.betas))):
        part = batch[span]
        words = part.words()
        words_used[span] = words.counts
        complexity[span] = complexity_of(words, bound.need)
        accuracy[span] = accuracy_of(words, joint)
        index[span], loss[span] = _fit(complexity[span], accuracy[span], bound, fit)
        alignment[span] = 1 - nid_of(part.labels(), bound.mode_maps[index[span]], bound.need)
    silent = complexity == 0
    distance = _gnid_to_optima(batch, index, bound) if gnid else np.full(len(batch), np.nan)
    return Efficiency(
        words_used=batch.shaped(words_used),
        complexity=batch.shaped(complexity),
        accuracy=batch.shaped(accuracy),
        efficiency_loss=batch.shaped(np.where(silent, 0.0, loss)),
        beta=batch.shaped(np.where(silent, np.nan, bound.betas[index])),
        ib_alignment=batch.shaped(np.where(silent, np.nan, alignment)),
        gnid=batch.shaped(np.where(silent, np.nan, distance)),
        collapsed=batch.shaped(complexity < COLLAPSED_BITS),
    )


def _fit(complexity: Floats, accuracy: Floats, bound: Bound, fit: str) -> tuple[Integers, Floats]:
    """The index of each system's beta, and its loss there."""
    losses = (complexity[:, None] - bound.complexity) / bound.betas - (accuracy[:, None] - bound.accuracy)
    index = (losses if fit == "paper" else losses * bound.betas).argmin(axis=1)
    return index, losses[np.arange(len(index)), index]


def _gnid_to_optima(batch: Batch, index: Integers, bound: Bound) -> Floats:
    result = np.empty(len(batch))
    # Grouped by beta, so that each optimum is rebuilt once and only one is in memory.
    for fitted in np.unique(index):
        optimum = Batch(bound.encoder(fitted)[None])
        members = np.flatnonzero(index == fitted)
        group = batch[members]
        for span in group.spans(group.width * group.stimuli):
            result[members[span]] = gnid_of(group[span], optimum, bound.need)
    return result
