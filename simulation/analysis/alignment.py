"""Compare systems with those of a human reference, each on the stimuli that it names."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

import metrics
from domains import Reference
from domains.stimuli import Floats, Integers


@frozen(eq=False)
class _SameStimuli:
    """The R final systems of a reference that name the same m stimuli, cut to those."""

    places: Integers  # (R,) among the reference's final systems
    stimuli: Integers  # (m,)
    need: Floats  # (m,)
    encoders: Floats  # (R, m, w)
    mode_maps: Integers  # (R, m)


@frozen(eq=False)
class AlignmentTarget:
    """A reference's final systems, prepared once for comparing many systems with them."""

    reference: Reference
    groups: list[_SameStimuli]

    @classmethod
    def of(cls, reference: Reference, need: Floats) -> Self:
        final, groups = reference.select(reference.final), []
        for places, stimuli in final.by_stimuli_named():
            # A system that shares too little with the domain says nothing about another.
            if np.count_nonzero(need[stimuli]) > 1:
                encoders = final.encoders[np.ix_(places, stimuli)]
                own_need = need[stimuli] / need[stimuli].sum()
                groups.append(_SameStimuli(places, stimuli, own_need, encoders, metrics.mode_map(encoders)))
        return cls(reference, groups)

    def columns(self, systems: NDArray[Any], own: Integers, brief: bool) -> dict[str, NDArray[Any]]:
        """The mean alignment of S systems and, unless `brief`, their least gNID and their nearest system.

        `own` (S,) is each system's own place among the final systems, or -1. It is left out.
        """
        name, final = self.reference.name, self.reference.final
        is_own = own[:, None] == np.arange(len(final))
        alignments, is_compared = np.zeros(is_own.shape), np.zeros(is_own.shape, dtype=bool)
        least_gnid = np.full(len(systems), np.nan)
        for group in self.groups:
            cut = systems if len(group.stimuli) == systems.shape[1] else systems[:, group.stimuli]
            alignments[:, group.places] = metrics.alignments(cut, group.mode_maps, group.need)
            is_compared[:, group.places] = True
            if not brief:
                gnid = metrics.least_gnid(cut, group.encoders, group.need, is_own[:, group.places])
                least_gnid = np.fmin(least_gnid, gnid)
        alignments[is_own] = 0
        others = np.count_nonzero(is_compared & ~is_own, axis=1)
        columns = {f"{name}_alignment": alignments.sum(axis=1) / np.where(others, others, np.nan)}
        if not brief:
            nearest = np.array(self.reference.names, dtype=object)[final][alignments.argmax(axis=1)]
            nearest[alignments.max(axis=1) == 0] = None
            columns |= {f"{name}_gnid": least_gnid, f"nearest_{name}": nearest}
        return columns


def same_systems(scored: Reference, reference: Reference) -> Iterator[tuple[int, int]]:
    """The systems that both hold, as (position in `scored`, position in `reference`).

    Two languages may well have the same one word for each stimulus, so such a system must also have the same
    name. Equal response frequencies are no accident, whatever the systems are called.
    """
    position_of = {name: position for position, name in enumerate(reference.names)}
    top_shares = reference.encoders.max(axis=2)
    for row, (name, encoder) in enumerate(zip(scored.names, scored.encoders, strict=True)):
        top_share = encoder.max(axis=1)
        named = top_share > 0
        candidates = [position_of[name]] if name in position_of else []
        if (top_share[named] < 1).any():
            candidates += np.flatnonzero(np.abs(top_shares - top_share)[:, named].max(axis=1) < 1e-9).tolist()
        for position in candidates:
            if _same_encoder(encoder[named], reference.encoders[position, named]):
                yield row, position
                break


def _same_encoder(first: Floats, second: Floats) -> bool:
    """Whether two encoders (n, w) are equal, but for the order of their words and for unused ones."""
    if np.array_equal(first, second):
        return True
    ours, theirs = (np.unique(each[:, each.any(axis=0)].round(9), axis=1) for each in (first, second))
    return np.array_equal(ours, theirs)
