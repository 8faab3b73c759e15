"""The reference game, in which a generation's learner and its partner use their words to communicate.

In each interaction the speaker names a target, and the listener picks among candidates. A word that is
understood becomes an example for both. The two alternate as speaker, and the learner begins.
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from agents import Lesson
from agents.randomness import draw
from agents.trials import Growth
from domains.stimuli import Floats, Integers
from simulation.experiment.generation import Generation, Interaction, Questions, UtteranceQuestion
from simulation.experiment.phase import Phase
from simulation.experiment.training import draw_by_need
from simulation.study.design import Design


class Listening(Phase):
    """The listeners' trials. They alternate with the speakers', so `Speaking` asks them."""

    name, code = "listening", 5


LISTENING = Listening()


class Speaking(Phase):
    """The speakers' trials, each of which opens an interaction."""

    name, code = "speaking", 4

    async def run(self, generation: Generation) -> None:
        draws = self._draw(generation)
        examples = _SharedExamples(generation.lesson, generation.design.interactions)
        positions = first_listening_positions(generation.design, [each.growth for each in generation.lessons])
        for index, candidates in enumerate(draws.candidates):
            speaker, listener = generation.lessons[index % 2], generation.lessons[1 - index % 2]
            target = draws.targets[index : index + 1]
            word = int((await generation.ask(Questions(self.key, speaker, target, index))).words[0])
            position = int(positions[index])
            if listener.growth.lettered_candidates:
                question = UtteranceQuestion(
                    LISTENING.key, listener, target, position, word=word, candidates=candidates
                )
                picked = (await generation.ask(question)).words[0]
            else:
                questions = Questions(LISTENING.key, listener, candidates, position, wants_probabilities=True)
                probabilities = (await generation.ask(questions)).probabilities
                assert probabilities is not None
                picked = _pick(probabilities[:, word], draws.picks[index])
            interaction = Interaction(index, int(target[0]), word, candidates, int(candidates[picked]))
            if generation.respondent.settle(interaction) == interaction.target:
                generation.lessons = examples.add(generation.lessons, interaction.target, word)
            else:
                generation.lessons = [_after_failure(lesson, interaction) for lesson in generation.lessons]

    def _draw(self, generation: Generation) -> "_Draws":
        """Each interaction has a row of numbers to itself, so a longer game begins as a shorter one does."""
        design, stimuli = generation.design, len(generation.lesson.stimuli.ids)
        for_targets, picks = generation.place.rng(self.key).random((design.interactions, 2)).T
        if generation.need is None:
            targets = (for_targets * stimuli).astype(np.intp)
        else:
            targets = draw_by_need(generation.need, for_targets)
        uniforms = generation.place.rng(LISTENING.key).random((design.interactions, 2, design.candidates))
        candidates = _with_others(targets, stimuli, uniforms[:, 0, 1:])
        return _Draws(targets, np.take_along_axis(candidates, uniforms[:, 1].argsort(axis=1), axis=1), picks)


SPEAKING = Speaking()


@frozen(eq=False)
class _Draws:
    """For each of t interactions: its target (t,), its candidates in random order (t, c), and a number (t,)
    from [0, 1) by which a listener who infers picks among them."""

    targets: Integers
    candidates: Integers
    picks: Floats


def _with_others(targets: Integers, stimuli: int, uniforms: Floats) -> Integers:
    """Each target (t,), followed by a different stimulus for each of its `uniforms` (t, c - 1)."""
    chosen = targets[:, None]
    for column in uniforms.T:
        # A place among the stimuli that are left becomes an index by stepping over those that are taken.
        other = (column * (stimuli - chosen.shape[1])).astype(np.intp)
        for taken in np.sort(chosen, axis=1).T:
            other += other >= taken
        chosen = np.column_stack([chosen, other])
    return chosen


def _pick(likelihoods: Floats, uniform: np.float64) -> int:
    """A candidate in proportion to its probability (c,) of the speaker's word, or any if all are 0."""
    if not likelihoods.any():
        return int(uniform * len(likelihoods))
    return int(draw(likelihoods, uniform))  # type: ignore[arg-type]


def first_listening_positions(design: Design, growths: Sequence[Growth]) -> Integers:
    """The position (t,) of each interaction's first listening trial, given each seat's part in the game."""
    trials = [1 if growths[seat].lettered_candidates else design.candidates for seat in (1, 0)]
    counts = np.resize(trials, design.interactions)
    return counts.cumsum() - counts


class _SharedExamples:
    """The players' examples, in arrays with room for a whole game, of which each lesson is a view."""

    def __init__(self, lesson: Lesson, interactions: int) -> None:
        self._count = len(lesson.taught)
        self._taught, self._words = (
            np.pad(each, (0, interactions)) for each in (lesson.taught, lesson.words)
        )

    def add(self, lessons: Sequence[Lesson], stimulus: int, word: int) -> list[Lesson]:
        self._taught[self._count], self._words[self._count] = stimulus, word
        self._count += 1
        taught, words = self._taught[: self._count], self._words[: self._count]
        return [lesson.with_examples(taught, words) for lesson in lessons]


def _after_failure(lesson: Lesson, interaction: Interaction) -> Lesson:
    return (
        lesson.with_failure(interaction.target, interaction.word) if lesson.growth.shows_failures else lesson
    )
