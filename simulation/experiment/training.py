"""The training set that one generation hands to the next."""

import numpy as np

from agents import Place
from agents.randomness import shuffled
from domains.stimuli import Floats, Integers
from simulation.study.design import Design


def training_set(
    place: Place, design: Design, teacher: Integers, need: Floats | None
) -> tuple[Integers, Integers]:
    """The stimuli (e,) and their words (e,) that the generation at `place` gets from a `teacher` (n,).

    They are drawn by `need` (n,) if it is given, and otherwise uniformly and without replacement. A larger
    set begins with a smaller one, and more noise changes the labels that less does, so designs stay paired.
    """
    size = place.vocabulary_size
    count, rng = design.training_size(size), place.rng("training")
    taught = shuffled(rng, len(teacher))[:count] if need is None else draw_by_need(need, rng.random(count))
    words = teacher[taught]
    if design.noise:
        whether, which = place.rng("training", 0).random((count, 2)).T
        others = (words + 1 + (which * (size - 1)).astype(np.intp)) % size
        words = np.where(whether < design.noise, others, words)
    return taught, words


def draw_by_need(need: Floats, uniforms: Floats) -> Integers:
    """A stimulus for each number (m,) from [0, 1), with replacement and in proportion to its need (n,)."""
    cumulative = need.cumsum()
    return cumulative.searchsorted(uniforms * cumulative[-1], side="right")
