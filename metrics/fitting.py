"""Efficiency: each system is fitted to the nearest optimum on the bound, and compared with it."""

from typing import Literal, get_args

import attrs
import numpy as np
from numpy.typing import ArrayLike

from metrics.checks import Floats, Integers
from metrics.distances import gnid_of_batches, nid_of_labels
from metrics.information import accuracy_of_words, complexity_of_words, joint_distribution
from metrics.solver.bound import Bound
from metrics.systems import Score, SystemBatch

Fit = Literal["paper", "zaslavsky2018"]
FITS: tuple[Fit, ...] = get_args(Fit)
COLLAPSED_BITS = 0.25


@attrs.frozen(eq=False)
class Efficiency:
    """Scalars for one system, arrays (S,) for a batch.

    A system without information, such as one with a single word, has loss 0 and no fitted optimum:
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
    batch = SystemBatch.of(systems, len(bound.need))
    joint = joint_distribution(bound.meanings, bound.need)
    words_used, index = np.empty((2, len(batch)), dtype=np.intp)
    complexity, accuracy, loss, alignment = np.empty((4, len(batch)))
    for chunk in batch.chunks(max(batch.width * batch.stimuli, len(bound.betas))):
        part = batch[chunk]
        words = part.used_words()
        words_used[chunk] = words.counts
        complexity[chunk] = complexity_of_words(words, bound.need)
        accuracy[chunk] = accuracy_of_words(words, joint)
        index[chunk], loss[chunk] = _fit_beta(complexity[chunk], accuracy[chunk], bound, fit)
        alignment[chunk] = 1 - nid_of_labels(part.labels(), bound.mode_maps[index[chunk]], bound.need)
    uninformative = complexity == 0
    distance = _gnid_to_optima(batch, index, bound) if gnid else np.full(len(batch), np.nan)
    return Efficiency(
        words_used=batch.in_given_form(words_used),
        complexity=batch.in_given_form(complexity),
        accuracy=batch.in_given_form(accuracy),
        efficiency_loss=batch.in_given_form(np.where(uninformative, 0.0, loss)),
        beta=batch.in_given_form(np.where(uninformative, np.nan, bound.betas[index])),
        ib_alignment=batch.in_given_form(np.where(uninformative, np.nan, alignment)),
        gnid=batch.in_given_form(np.where(uninformative, np.nan, distance)),
        collapsed=batch.in_given_form(complexity < COLLAPSED_BITS),
    )


def _fit_beta(complexity: Floats, accuracy: Floats, bound: Bound, fit: str) -> tuple[Integers, Floats]:
    """The index of each system's beta, and its loss there."""
    losses = (complexity[:, None] - bound.complexity) / bound.betas - (accuracy[:, None] - bound.accuracy)
    index = (losses if fit == "paper" else losses * bound.betas).argmin(axis=1)
    return index, losses[np.arange(len(index)), index]


def _gnid_to_optima(batch: SystemBatch, index: Integers, bound: Bound) -> Floats:
    """The gNID of each system to the optimum at its own `index` into the bound's betas."""
    result = np.empty(len(batch))
    # Grouped by beta, so that each optimum is rebuilt once and only one is in memory.
    for fitted in np.unique(index):
        optimum = SystemBatch(bound.encoder(fitted)[None])
        members = np.flatnonzero(index == fitted)
        group = batch[members]
        for chunk in group.chunks(group.width * group.stimuli):
            result[members[chunk]] = gnid_of_batches(group[chunk], optimum, bound.need)
    return result
