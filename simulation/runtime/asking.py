"""Getting one learner's answers to some questions, in the fastest way that it offers."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import numpy as np
from attrs import define, field

from agents import ChainStopped, Choice, Learner, Trial
from agents.learner import Way
from agents.randomness import PhaseName, draw, phase_uniforms
from domains import InputError
from simulation.experiment.generation import UNANSWERED, Answers, Questions
from simulation.runtime.concurrency import for_each
from simulation.runtime.context import RunContext
from simulation.runtime.stopping import Halted
from simulation.study.blame import blaming, source_of

# Handing over to the event loop costs as much as a cheap trial, so such trials go a few at a time.
TURN_SECONDS = 0.0005


@define(eq=False)
class SeatedLearner:
    """A learner in one seat of a generation.

    `keep` is given each single answer as it comes, with its index among the questions. At most `at_once`
    trials, or batches of them, are under way together.
    """

    learner: Learner
    way: Way
    context: RunContext
    keep: Callable[[Questions, int, int, Choice], None]
    at_once: int
    _turn_ends: float = field(default=0.0, init=False)

    @property
    def answers_in_bulk(self) -> bool:
        """Whether it labels many stimuli in one plain call, which leaves no single answers to keep."""
        return self.way in ("word_weights", "label_phase")

    @property
    def is_paid(self) -> bool:
        return self.context.member.agent.paid

    def answer_in_bulk(self, questions: Questions) -> Answers:
        learner: Any = self.learner
        lesson, count = questions.lesson, len(questions.stimuli)
        try:
            if self.way == "word_weights":
                weights = learner.word_weights(lesson, questions.stimuli)
                words = draw(weights, phase_uniforms(lesson.place, questions.phase, questions.first, count))
                if questions.wants_probabilities:
                    return Answers(words, weights / weights.sum(axis=1, keepdims=True))
                return Answers(words)
            phase = PhaseName.of(questions.phase, questions.phase.code, questions.first)
            words = np.asarray(learner.label_phase(lesson, phase, questions.stimuli))
        except (Exception, SystemExit):
            with blaming(self._culprit):
                raise
        size = len(lesson.labels)
        if words.shape != (count,) or words.dtype.kind not in "iu" or words.min() < 0 or words.max() >= size:
            raise _complaint(
                self._culprit, f"must return {count} whole numbers from 0 to {size - 1}, not {words!r}"
            )
        return Answers(words, np.eye(size)[words] if questions.wants_probabilities else None)

    async def answer(self, questions: Questions, answers: Answers) -> None:
        """Fill in those of the `answers` that are still open."""
        words, memory = answers.words, self.context.member.condition.memory
        if questions.history and memory.window:
            for index, trial in enumerate(questions.trials(words, memory)):
                if words[index] == UNANSWERED:
                    await self._ask(questions, answers, [trial], is_batch=False)
            return
        is_batch = self.way == "choose_batch"
        size = self.learner.batch_size if is_batch else 1
        # A half-stored batch is asked again whole, because a batch's numbers depend on its members.
        firsts = np.unique(np.flatnonzero(words == UNANSWERED) // size * size).tolist()

        def ask_batch(first: int) -> Awaitable[None]:
            trials = [questions.trial(index) for index in range(first, min(first + size, len(words)))]
            return self._ask(questions, answers, trials, is_batch)

        await for_each(firsts, ask_batch, self.at_once)
        if words.min() == UNANSWERED:  # a task was cancelled
            raise Halted

    async def _ask(self, questions: Questions, answers: Answers, trials: list[Trial], is_batch: bool) -> None:
        context = self.context
        if time.perf_counter() > self._turn_ends:  # other chains get their turn, even if this one never waits
            await asyncio.sleep(0)
            self._turn_ends = time.perf_counter() + TURN_SECONDS
        if context.state.is_stopping:
            raise Halted
        try:
            if self.is_paid:
                with context.asking(trials):
                    choices = await self._choices(trials, is_batch)
            else:
                choices = await self._choices(trials, is_batch)
            for trial, choice in zip(trials, choices, strict=True):
                index = trial.position - questions.first
                if answers.words[index] == UNANSWERED:
                    word = checked_word(choice, trial, self._culprit)
                    answers.fill(index, word, trial.labels, choice)
                    self.keep(questions, index, word, choice)
            if self.is_paid:
                await context.writer.durable()
        except ChainStopped:
            raise
        except asyncio.CancelledError as error:
            if context.state.is_stopping:
                raise
            # Left alone, this would end the task without a word.
            context.state.halt(_complaint(self._culprit, "awaited something that was cancelled"))
            raise Halted from error
        except Exception as error:
            context.state.halt(error)  # now, and not once the phase's other trials have had their turn
            raise Halted from error

    async def _choices(self, trials: list[Trial], is_batch: bool) -> Sequence[Choice]:
        try:
            if not is_batch:
                return [await self.learner.choose(trials[0])]
            choices = list(await self.learner.choose_batch(trials))
        except (Exception, SystemExit):
            with blaming(self._culprit):
                raise
        if len(choices) != len(trials):
            raise _complaint(
                self._culprit, f"returned {len(choices)} choices for a batch of {len(trials)} trials"
            )
        return choices

    @property
    def _culprit(self) -> type:
        return type(self.context.member.condition.agent)


def checked_word(choice: Any, trial: Trial, culprit: type) -> int:
    """The index among the trial's labels of what an agent of the class `culprit` has returned."""
    if not isinstance(choice, Choice):
        raise _complaint(culprit, f"returned {choice!r}, not a Choice. Return Choice(label)")
    if choice.label not in trial.labels:
        raise _complaint(culprit, f"chose {choice.label!r}, which is not one of {list(trial.labels)}")
    for numbers in (choice.log_probs, choice.probabilities):
        if numbers is not None and not _is_by_label(numbers):
            raise _complaint(culprit, f"gave {numbers!r} where a Choice takes a number for each label")
    if choice.probabilities and not all(0 <= p < math.inf for p in choice.probabilities.values()):
        raise _complaint(culprit, f"gave the probabilities {choice.probabilities}, which must be 0 or more")
    if choice.log_probs and not all(p < math.inf for p in choice.log_probs.values()):
        raise _complaint(culprit, f"gave the log-probabilities {choice.log_probs}, not all of them numbers")
    return trial.labels.index(choice.label)


def _complaint(culprit: type, what: str) -> InputError:
    return InputError(f"{source_of(culprit)} {what}.")


def _is_by_label(numbers: Any) -> bool:
    return hasattr(numbers, "items") and all(hasattr(number, "__float__") for _, number in numbers.items())
