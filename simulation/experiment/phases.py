"""The paper's phases, and the table of all phases."""

from collections.abc import Sequence

import numpy as np

from agents.randomness import PAPER_PHASE_CODES, shuffled
from domains import InputError
from simulation.experiment.game import LISTENING, SPEAKING
from simulation.experiment.generation import Generation, Questions
from simulation.experiment.phase import Phase
from simulation.experiment.pilot import HELD_OUT
from simulation.study.design import Design


class Start(Phase):
    """Generation 0, which nobody learned."""

    name, asks = "start", False
    code = PAPER_PHASE_CODES[name]


class Training(Phase):
    """The learners are shown the examples of their lesson."""

    name, asks = "training", False
    code = PAPER_PHASE_CODES[name]

    async def run(self, generation: Generation) -> None:
        generation.respondent.show(self.key, generation.lesson.taught, generation.lesson.words)


class Comprehension(Phase):
    """Each training example is asked back once, in random order and with no history."""

    name = "comprehension"
    code = PAPER_PHASE_CODES[name]

    async def run(self, generation: Generation) -> None:
        lesson = generation.lesson
        order = shuffled(generation.place.rng(self.key), len(lesson.taught))
        await generation.ask(Questions(self.key, lesson, lesson.taught[order]))


class Production(Phase):
    """Every stimulus is asked in random order. The answers are the generation's system."""

    name = "production"
    code = PAPER_PHASE_CODES[name]
    has_history = True

    async def run(self, generation: Generation) -> None:
        lesson = generation.lesson
        order = shuffled(generation.place.rng(self.key), len(lesson.stimuli.ids))
        answers = await generation.ask(Questions(self.key, lesson, order, history=self.has_history))
        generation.system = np.empty_like(answers.words)
        generation.system[order] = answers.words


class NamingPhase(Production):
    """The one phase of a naming study: every stimulus is asked alone. It is stored as production."""

    has_history = False


START = Start()
PHASES: dict[str, Phase] = {
    phase.name: phase for phase in (Training(), Comprehension(), SPEAKING, LISTENING, Production(), HELD_OUT)
}
"""The phases that a chain's design can name. A new phase is added here, with a code that none has had."""


def phases_of(design: Design) -> Sequence[Phase]:
    """A design's phases in order."""
    if design.is_naming:
        return [NamingPhase()]
    if unknown := [name for name in design.phases if name not in PHASES]:
        raise InputError(f"This run has the phase {unknown[0]!r}, and the code of that phase is not loaded.")
    return [PHASES[name] for name in design.phases]


async def run_phases(generation: Generation) -> None:
    for phase in phases_of(generation.design):
        await phase.run(generation)
        generation.respondent.finish(phase.key)


def run_phases_now(generation: Generation) -> None:
    """Run the phases with a respondent that never waits, and so needs no event loop."""
    try:
        run_phases(generation).send(None)
    except StopIteration:
        return
    raise RuntimeError("A phase may wait for nothing but `generation.ask`.")
