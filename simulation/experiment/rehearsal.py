"""Going through a generation with no agent, to learn what it will ask."""

import numpy as np
from attrs import Factory, define, frozen

from agents.randomness import PhaseName
from domains.stimuli import Integers
from simulation.experiment.generation import Answers, Generation, Interaction, Questions
from simulation.experiment.phases import run_phases_now
from simulation.experiment.procedure import Procedure
from simulation.study.conditions import Condition


@define
class _Pretence:
    """A respondent that keeps the questions, and answers with the labels in turn.

    Every interaction succeeds, so that prompts grow as long as they can.
    """

    asked: list[tuple[Questions, Answers]] = Factory(list)

    async def ask(self, questions: Questions) -> Answers:
        answers = Answers.open(questions)
        answers.words[:] = np.arange(len(questions.stimuli)) % len(questions.lesson.labels)
        self.asked.append((questions, answers))
        return answers

    def show(self, phase: PhaseName, stimuli: Integers, words: Integers) -> None:
        """Nothing is recorded."""

    def settle(self, interaction: Interaction) -> int:
        return interaction.target

    def finish(self, phase: PhaseName) -> None:
        """Nothing is recorded."""


def rehearse(
    procedure: Procedure, condition: Condition, size: int, generation: int = 1
) -> list[tuple[Questions, Answers]]:
    """The questions of one generation of a condition's first chain of this size, with pretended answers."""
    pretence = _Pretence()
    lessons = procedure.first_lessons(condition, size, 0, generation)
    run_phases_now(Generation(condition.design, lessons, pretence, condition.need))
    return pretence.asked


@frozen
class TrialCounts:
    """The trials of generations 1, 2 and so on, up to where the counts repeat."""

    cycle: tuple[int, ...]

    def total(self, generations: int) -> int:
        cycles, rest = divmod(generations, len(self.cycle))
        return cycles * sum(self.cycle) + sum(self.cycle[:rest])


def count_trials(procedure: Procedure, condition: Condition, size: int) -> TrialCounts:
    rehearsals = (rehearse(procedure, condition, size, first) for first in range(1, condition.period + 1))
    return TrialCounts(tuple(sum(len(questions.stimuli) for questions, _ in asked) for asked in rehearsals))
