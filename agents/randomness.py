"""Every random draw of a run follows from the seed and from the place at which it is made."""

from functools import lru_cache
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


def code_of(phase: str) -> int:
    return phase.code if isinstance(phase, PhaseName) else PAPER_PHASE_CODES[phase]


def _first_position(phase: str) -> int:
    return phase.first if isinstance(phase, PhaseName) else 0


@frozen
class Place:
    """One generation of one chain. Every agent has the same places, and so the same random draws.

    A chain that goes on from another run had `earlier_generations` there, whose draws it does not repeat.
    """

    seed: int = 0
    vocabulary_size: int = 0
    replicate: int = 0
    generation: int = 0
    earlier_generations: int = 0

    def rng(self, phase: str, position: int | None = None) -> np.random.Generator:
        """The generator of one trial or, without a position, of the phase's own order."""
        slot = 0 if position is None else _first_position(phase) + position + 1
        return self.stream(code_of(phase), slot)

    def learner_rng(self, seat: int) -> np.random.Generator:
        """The generator of the learner in `seat`, which no phase shares."""
        return self.stream(LEARNER_CODE, seat)

    def stream(self, code: int, slot: int) -> np.random.Generator:
        """The generator in one slot of the streams that a code keys."""
        key = (self.vocabulary_size, self.replicate, self.earlier_generations + self.generation, code, slot)
        return np.random.Generator(np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=key)))


def phase_uniforms(place: Place, phase: str, position: int, count: int) -> Floats:
    """A number from [0, 1) for each of `count` trials from `position`, all from one stream of the phase.

    A trial gets the same number whether it is asked alone or with others, and no generator of its own.
    """
    first = _first_position(phase) + position
    # Rounding the length up lets the many short requests of a game share one array.
    length = 1 << max((first + count).bit_length(), 9)
    return _uniforms(place, code_of(phase), length)[first : first + count]


@lru_cache(maxsize=64)
def _uniforms(place: Place, code: int, length: int) -> Floats:
    return place.stream(code, 1).random(length)


def shuffled(rng: np.random.Generator, count: int) -> Integers:
    """The numbers below `count` in random order."""
    # NumPy may change how `permutation` uses the stream, and a run must resume under a later release.
    return rng.random(count).argsort()


def draw(weights: Floats, uniforms: Floats) -> Integers:
    """Pick an index from each row of unnormalised `weights` (..., k), given draws (...) from [0, 1)."""
    cumulative = weights.cumsum(axis=-1)
    return (cumulative <= uniforms[..., None] * cumulative[..., -1:]).sum(axis=-1)
