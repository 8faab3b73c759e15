"""One generation's answers during a run: replayed from the store, or else asked for and stored."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial

from agents import Choice, Learner, Lesson
from agents.interface import learner_to_ask
from agents.learner import fastest_way
from agents.randomness import PhaseName
from domains import InputError
from domains.stimuli import Integers
from simulation.experiment.generation import UNANSWERED, Answers, Interaction, Questions
from simulation.runtime.agenda import Member
from simulation.runtime.asking import SeatedLearner
from simulation.runtime.context import RunContext
from simulation.store import ChainRecord
from simulation.store.replay import StoredAnswers
from simulation.study.blame import entering, source_of


class LiveRespondent(AsyncExitStack):
    """The `Respondent` of a run. Leaving it lets go of the generation's learners.

    `contexts` and `lessons` have an entry for each seat. `advance` is told of new answers: their
    phase's code, and how many.
    """

    def __init__(
        self,
        chain: ChainRecord,
        contexts: Sequence[RunContext],
        lessons: Sequence[Lesson],
        stored: StoredAnswers | None,
        advance: Callable[[int, int], None],
        at_once: int,
    ) -> None:
        super().__init__()
        self._contexts, self._lessons, self._stored = contexts, lessons, stored
        self._advance, self._at_once = advance, at_once
        self._writer = contexts[0].writer
        self._where = (chain.id, lessons[0].place.generation)
        self._seats: dict[int, SeatedLearner] = {}
        # Only where all of a generation's learners are unpaid and answer in bulk is one row a phase enough.
        self._stores_each_answer = True
        self._interactions: list[Interaction] = []
        self._so_far: defaultdict[int, list[tuple[Integers, Integers]]] = defaultdict(list)

    async def ask(self, questions: Questions) -> Answers:
        answers = self._stored.answers_to(questions) if self._stored else None
        if answers is None or answers.words.min() == UNANSWERED:
            answers = await self._ask_learner(questions, answers)
        words = answers.words + questions.first_word if questions.first_word else answers.words
        self._so_far[questions.phase.code].append((questions.stimuli, words))
        return answers

    def show(self, phase: PhaseName, stimuli: Integers, words: Integers) -> None:
        self._so_far[phase.code].append((stimuli, words))

    def settle(self, interaction: Interaction) -> int:
        if self._stored and (chosen := self._stored.chosen(interaction)) is not None:
            return chosen
        self._interactions.append(interaction)
        if self._stores_each_answer:
            self._store_interactions()
        return interaction.chosen

    def _store_interactions(self) -> None:
        if self._interactions:
            self._writer.put_interactions(*self._where, self._interactions)
            self._interactions = []

    def finish(self, phase: PhaseName) -> None:
        self._store_interactions()
        parts = self._so_far.pop(phase.code, [])
        stimuli, words = [each for each, _ in parts], [each for _, each in parts]
        self._writer.put_phase(*self._where, phase.code, stimuli, words)

    async def _ask_learner(self, questions: Questions, stored: Answers | None) -> Answers:
        if not self._seats:
            await self._seat_learners()
        learner = self._seats[questions.lesson.seat]
        if not learner.answers_in_bulk:
            answers = stored or Answers.open(questions)
            await learner.answer(questions, answers)
            return answers
        answers = learner.answer_in_bulk(questions)
        if self._stores_each_answer:
            for index, word in enumerate(answers.words.tolist()):
                self._keep(questions, index, word, _as_choice(questions, answers, index))
        else:
            self._advance(questions.phase.code, len(answers.words))
        if learner.is_paid:
            await self._writer.durable()
        return answers

    async def _seat_learners(self) -> None:
        contexts = self._contexts
        # `learning` may wait for room. With one order for all generations, no two can wait for each other.
        for seat in sorted(range(len(contexts)), key=lambda seat: _room_of(contexts[seat].member)):
            context, member = contexts[seat], contexts[seat].member
            # An agent that answers for itself cannot tell its seats apart, so it learns once for both.
            is_seated = any(seated.learner is member.agent for seated in self._seats.values())
            learner = member.agent if is_seated else await self._learn(member, self._lessons[seat])
            way = member.way if learner is member.agent else fastest_way(learner)
            self._seats[seat] = SeatedLearner(learner, way, context, self._keep, self._at_once)
        self._stores_each_answer = any(
            seated.is_paid or not seated.answers_in_bulk for seated in self._seats.values()
        )

    async def _learn(self, member: Member, lesson: Lesson) -> Learner:
        agent, culprit = member.agent, type(member.condition.agent)
        yielded = await self.enter_async_context(entering(culprit, partial(agent.learning, lesson)))
        if not isinstance(yielded, Learner | None):
            raise InputError(f"{source_of(culprit)}: `learning` must yield a Learner, not {yielded!r}.")
        return learner_to_ask(agent, yielded)

    def _keep(self, questions: Questions, index: int, word: int, choice: Choice) -> None:
        trial = (*self._where, questions.phase.code, questions.first + index)
        stimulus, seat = int(questions.stimuli[index]), questions.lesson.seat
        self._writer.put_answer(trial, seat, stimulus, questions.first_word + word, choice)
        self._advance(questions.phase.code, 1)


def _room_of(member: Member) -> str:
    """A name for where an agent's learners wait. Those in one room enter it in the order of their seats."""
    weights = member.agent.exclusive
    return member.record.name if weights is None else repr(weights)


def _as_choice(questions: Questions, answers: Answers, index: int) -> Choice:
    labels, probabilities = questions.lesson.labels, None
    if answers.probabilities is not None:
        probabilities = dict(zip(labels, answers.probabilities[index], strict=True))
    return Choice(labels[answers.words[index]], probabilities=probabilities)
