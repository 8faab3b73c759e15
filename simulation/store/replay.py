"""Going through the phases again with the stored answers, to resume a generation or to rebuild its trials."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import groupby
from typing import Self

import numpy as np

from agents import Lesson, Place, Trial
from agents.randomness import PhaseName
from domains import Stimuli
from domains.stimuli import Integers
from simulation.experiment.generation import UNANSWERED, Answers, Generation, Interaction, Questions
from simulation.experiment.phases import run_phases_now
from simulation.store.reader import TRAINING, StoredRun
from simulation.store.records import AnswerDetails, ChainRecord, ConditionRecord, GameRecord, PhaseRecord
from simulation.store.schema import StoreError


class StoredAnswers:
    """The stored answers of one generation. Without `details`, each counts as having been certain."""

    def __init__(
        self,
        phases: Iterable[PhaseRecord],
        game: GameRecord | None,
        details: Mapping[tuple[int, int, int], AnswerDetails] | None = None,
    ) -> None:
        self._phases = {record.phase: record for record in phases}
        self._game, self._details = game, details or {}

    @classmethod
    def unfinished(cls, run: StoredRun, chain: ChainRecord) -> Self | None:
        """Those of the generation in which a chain stopped, if it has any."""
        progress = run.progress[chain.id]
        if not progress.partial:
            return None
        generation = progress.generation + 1
        game = run.games(chain, generation).get(generation)
        return cls(progress.partial, game, run.details(chain, generation))

    def answers_to(self, questions: Questions) -> Answers:
        """The stored answers, with `UNANSWERED` for each question that has none."""
        answers, first = Answers.open(questions), questions.first
        record = self._phases.get(questions.phase.code)
        if record is None:
            return answers
        rows = slice(*record.positions.searchsorted([first, first + len(questions.stimuli)]))
        indices = record.positions[rows] - first
        if not np.array_equal(record.stimuli[rows], questions.stimuli[indices]):
            raise StoreError(f"The stored {questions.phase} order is not the one that this seed gives.")
        answers.words[indices] = record.words[rows] - questions.first_word
        if questions.wants_probabilities:
            for index in indices.tolist():
                details = self._details.get((record.generation, record.phase, first + index), AnswerDetails())
                answers.fill(index, answers.words[index], questions.lesson.labels, details)
        return answers

    def chosen(self, interaction: Interaction) -> int | None:
        """The stimulus that the listener chose, if this interaction is stored."""
        if self._game is None or interaction.index >= len(self._game.chosen):
            return None
        return int(self._game.chosen[interaction.index])


class _EndOfRecord(Exception):
    """The run stopped before it had answered these questions."""


class _Playback:
    """A respondent that gives the stored answers, and keeps them with their questions."""

    def __init__(self, stored: StoredAnswers) -> None:
        self._stored = stored
        self.asked: list[tuple[Questions, Answers]] = []

    async def ask(self, questions: Questions) -> Answers:
        answers = self._stored.answers_to(questions)
        self.asked.append((questions, answers))
        if UNANSWERED in answers.words:
            raise _EndOfRecord
        return answers

    def show(self, phase: PhaseName, stimuli: Integers, words: Integers) -> None:
        """It is stored already."""

    def settle(self, interaction: Interaction) -> int:
        if (chosen := self._stored.chosen(interaction)) is None:
            raise _EndOfRecord
        return chosen

    def finish(self, phase: PhaseName) -> None:
        """It is stored already."""


class Replay:
    """Rebuilds a run's trials from the store alone. Only a language model's have their stimuli as shown."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._stimuli = cache(self._read_stimuli)

    def trials(self, chain: ChainRecord) -> Iterator[tuple[ConditionRecord, Trial, str, str]]:
        """Each answered trial in order: who answered it, the trial, its stimulus's id, and the label."""
        run, condition = self._run, self._run.conditions[chain.condition]
        for generation, phases in groupby(run.phases(chain), lambda record: record.generation):
            if generation == 0:
                continue
            seated = [run.conditions[id_] for id_ in condition.seated(generation)]
            for questions, answers in self.questions(chain, generation, list(phases)):
                member, words = seated[questions.lesson.seat], answers.words
                for index, trial in enumerate(questions.trials(words, member.memory)):
                    if words[index] != UNANSWERED:
                        yield (
                            member,
                            trial,
                            run.geometry.ids[questions.stimuli[index]],
                            trial.labels[words[index]],
                        )

    def questions(
        self, chain: ChainRecord, generation: int, phases: list[PhaseRecord]
    ) -> list[tuple[Questions, Answers]]:
        """What one generation was asked, given its stored `phases`, as far as it got."""
        run, condition = self._run, self._run.conditions[chain.condition]
        seed = run.settings["procedure"]["seed"]
        place = Place(seed, chain.size, chain.replicate, generation, run.earlier_generations)
        taught = words = np.empty(0, np.intp)
        for record in phases:
            if record.phase == TRAINING:
                taught, words = record.stimuli.astype(np.intp), record.words.astype(np.intp)
        lessons = [
            Lesson(
                place,
                self._stimuli(id_),
                chain.labels,
                taught,
                words,
                seat,
                condition.design.growth(run.conditions[id_].wording is not None),
            )
            for seat, id_ in enumerate(condition.seated(generation))
        ]
        playback = _Playback(StoredAnswers(phases, run.games(chain, generation, generation).get(generation)))
        with suppress(_EndOfRecord):
            run_phases_now(Generation(condition.design, lessons, playback, run.need(condition)))
        return playback.asked

    def _read_stimuli(self, id_: int) -> Stimuli:
        member, ids = self._run.conditions[id_], self._run.geometry.ids
        nothing = np.empty((len(ids), 0))
        return Stimuli(ids, self._run.shown(member) if member.wording else ids, nothing, nothing)
