"""The records that pass between the engine and a learner."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from attrs import frozen

from domains import Stimuli, Stimulus
from domains.stimuli import Floats, Integers

Phase: TypeAlias = Literal["start", "training", "comprehension", "production"]
PHASES: tuple[Phase, ...] = ("start", "training", "comprehension", "production")


@frozen
class Place:
    """One generation of one chain. Every agent has the same places, and so the same random draws."""

    seed: int = 0
    vocabulary_size: int = 0
    replicate: int = 0
    generation: int = 0

    def rng(self, phase: Phase, position: int | None = None) -> np.random.Generator:
        """The generator of one trial or, without a position, of the phase's own order."""
        slot = 0 if position is None else position + 1
        key = (self.vocabulary_size, self.replicate, self.generation, PHASES.index(phase), slot)
        return np.random.Generator(np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=key)))


@frozen
class Turn:
    """A labelled stimulus: a training example, or an earlier answer."""

    stimulus: Stimulus
    label: str


@frozen(eq=False, slots=False)
class Trial:
    """One question. A naming trial has no examples and no history."""

    stimulus: Stimulus
    labels: tuple[str, ...]
    examples: tuple[Turn, ...] = ()
    history: tuple[Turn, ...] = ()
    place: Place = Place()
    phase: Phase = "production"
    position: int = 0

    @cached_property
    def rng(self) -> np.random.Generator:
        """This trial's own generator. Draw from no other, and a run repeats exactly."""
        return self.place.rng(self.phase, self.position)


@frozen
class Choice:
    """An answer, with the normalised log-probability of each label where the learner has them."""

    label: str
    log_probs: Mapping[str, float] | None = None
    model_version: str | None = None


@frozen(eq=False, slots=False)
class Lesson:
    """What one generation learns from: the `taught` stimuli (e,) and their `words` (e,), as indices."""

    place: Place
    stimuli: Stimuli
    labels: tuple[str, ...]
    taught: Integers
    words: Integers

    @cached_property
    def examples(self) -> tuple[Turn, ...]:
        return self.turns(self.taught, self.words)

    def turns(self, stimuli: Integers, words: Integers) -> tuple[Turn, ...]:
        items = self.stimuli.items
        return tuple(Turn(items[s], self.labels[w]) for s, w in zip(stimuli, words, strict=True))

    def trial(self, phase: Phase, position: int, stimulus: int, history: tuple[Turn, ...] = ()) -> Trial:
        item = self.stimuli.items[stimulus]
        return Trial(item, self.labels, self.examples, history, self.place, phase, position)


def draw(weights: Floats, uniforms: Floats) -> Integers:
    """Pick an index from each row of unnormalised `weights` (..., k), given draws (...) from [0, 1)."""
    cumulative = np.cumsum(weights, axis=-1)
    return (cumulative <= uniforms[..., None] * cumulative[..., -1:]).sum(axis=-1)
