"""Every random draw of a run follows from the seed and from the place at which it is made."""

from typing import Self

import numpy as np
from attrs import frozen

from domains.stimuli import Floats, Integers

# The paper's phases can be named by plain text. These codes are in every stored run, and never change.
PAPER_PHASE_CODES = {"start": 0, "training": 1, "comprehension": 2, "production": 3}
# Phases have codes below this one, which keys the learners' own streams.
LEARNER_CODE = 1000


class PhaseName(str):
    """A phase's name, as a learner sees it. It also carries what `Place.rng` needs to know.

    Positions count from `first`, so a learner that labels a later part of a phase gets fresh draws.
    """

    code: int
    first: int

    @classmethod
    def of(cls, name: str, code: int, first: int = 0) -> Self:
        phase = cls(name)
        phase.code, phase.first = code, first
        return phase


@frozen
class Place:
    """One generation of one chain. Every agent has the same places, and so the same random draws."""

    seed: int = 0
    vocabulary_size: int = 0
    replicate: int = 0
    generation: int = 0

    def rng(self, phase: str, position: int | None = None) -> np.random.Generator:
        """The generator of one trial or, without a position, of the phase's own order."""
        if isinstance(phase, PhaseName):
            code, first = phase.code, phase.first
        else:
            code, first = PAPER_PHASE_CODES[phase], 0
        return self._stream(code, 0 if position is None else first + position + 1)

    def learner_rng(self, seat: int) -> np.random.Generator:
        """The generator of the learner in `seat`, which no phase shares."""
        return self._stream(LEARNER_CODE, seat)

    def _stream(self, code: int, slot: int) -> np.random.Generator:
        key = (self.vocabulary_size, self.replicate, self.generation, code, slot)
        return np.random.Generator(np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=key)))


def shuffled(rng: np.random.Generator, count: int) -> Integers:
    """The numbers below `count` in random order."""
    # NumPy may change how `permutation` uses the stream, and a run must resume under a later release.
    return rng.random(count).argsort()


def draw(weights: Floats, uniforms: Floats) -> Integers:
    """Pick an index from each row of unnormalised `weights` (..., k), given draws (...) from [0, 1)."""
    cumulative = weights.cumsum(axis=-1)
    return (cumulative <= uniforms[..., None] * cumulative[..., -1:]).sum(axis=-1)
