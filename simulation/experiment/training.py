"""The training set that one generation hands to the next."""

from agents import Place
from agents.randomness import shuffled
from domains.stimuli import Integers
from simulation.study.design import Design


def training_set(place: Place, design: Design, teacher: Integers) -> tuple[Integers, Integers]:
    """The stimuli (e,) and their words (e,) that the generation at `place` gets from a `teacher` (n,)."""
    count = design.training_size(place.vocabulary_size)
    taught = shuffled(place.rng("training"), len(teacher))[:count]
    return taught, teacher[taught]
