"""One generation as its phases see it, and the one place where their questions become trials."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol, Self

import numpy as np
from attrs import define, frozen

from agents import Lesson, Place, SlidingWindow, Trial, Turn
from agents.randomness import PhaseName
from domains.stimuli import Floats, Integers
from simulation.study.design import Design

UNANSWERED = -1


class HasProbabilities(Protocol):
    """A learner's `Choice`, or what the store kept of one."""

    @property
    def log_probs(self) -> Mapping[str, float] | None: ...

    @property
    def probabilities(self) -> Mapping[str, float] | None: ...


@define(eq=False)
class Questions:
    """Consecutive trials of one phase, for the learner that has `lesson`, from the position `first`.

    `stimuli` (m,) are indices. With `history`, each trial holds what the learner remembers of those before.
    """

    phase: PhaseName
    lesson: Lesson
    stimuli: Integers
    first: int = 0
    history: bool = False
    wants_probabilities: bool = False

    @property
    def first_word(self) -> int:
        """Where these trials' labels begin in the chain's list of words."""
        return 0

    def trial(self, index: int, history: tuple[Turn, ...] = ()) -> Trial:
        return self.lesson.trial(self.phase, self.first + index, self.stimuli[index], history)

    def trials(self, words: Integers, memory: SlidingWindow) -> Iterator[Trial]:
        """Each trial in order. Its history is read from `words` (m,) only when the trial is reached."""
        items, labels = self.lesson.stimuli.items, self.lesson.labels
        turns: list[Turn] = []
        for index, stimulus in enumerate(self.stimuli.tolist()):
            yield self.trial(index, tuple(memory.recall(turns)))
            if self.history:
                turns.append(Turn(items[stimulus], labels[words[index]]))


@define(eq=False, kw_only=True)
class UtteranceQuestion(Questions):
    """One trial, which asks which of the `candidates` (c,) was meant by `word`.

    `stimuli` holds the target, under which the answer is stored. The trial itself does not give it away.
    """

    word: int
    candidates: Integers

    @property
    def first_word(self) -> int:
        return len(self.lesson.labels)

    def trial(self, index: int, history: tuple[Turn, ...] = ()) -> Trial:
        return self.lesson.listening_trial(self.phase, self.first, self.word, self.candidates.tolist())


@define(eq=False)
class Answers:
    """The `words` (m,) chosen, as indices into the trials' labels.

    If the questions want them, `probabilities` (m, k) are those that each word was drawn with.
    """

    words: Integers
    probabilities: Floats | None = None

    @classmethod
    def open(cls, questions: Questions) -> Self:
        """Answers that are all still to come."""
        count, size = len(questions.stimuli), len(questions.lesson.labels)
        probabilities = np.zeros((count, size)) if questions.wants_probabilities else None
        return cls(np.full(count, UNANSWERED), probabilities)

    def fill(self, index: int, word: int, labels: Sequence[str], details: HasProbabilities) -> None:
        """Take one answer. One that came with no probabilities counts as certain."""
        self.words[index] = word
        if self.probabilities is None:
            return
        weights = np.zeros(len(labels))
        if details.probabilities:
            weights[:] = [details.probabilities.get(label, 0.0) for label in labels]
        elif details.log_probs:
            scores = np.array([details.log_probs.get(label, -np.inf) for label in labels], dtype=float)
            if np.isfinite(scores.max()):
                weights[:] = np.exp(scores - scores.max())
        if weights.any():
            self.probabilities[index] = weights / weights.sum()
        else:
            self.probabilities[index, word] = 1


@frozen(eq=False)
class Interaction:
    """One turn of a reference game. The target, the `candidates` (c,) and the one `chosen` are stimuli."""

    index: int
    target: int
    word: int
    candidates: Integers
    chosen: int


class Respondent(Protocol):
    """Where answers come from: live agents in a run, the store in a transcript, or a pretence in a plan."""

    async def ask(self, questions: Questions) -> Answers:
        """Replay the answers that are stored, and get and store the others."""

    def show(self, phase: PhaseName, stimuli: Integers, words: Integers) -> None:
        """Record labelled stimuli that the learners are shown, and not asked about."""

    def settle(self, interaction: Interaction) -> int:
        """Record an interaction, and return the stimulus that counts as chosen: the stored one, if any."""

    def finish(self, phase: PhaseName) -> None:
        """Record that a phase is complete."""


@define(eq=False)
class Generation:
    """What the phases work on. `lessons` has one for each seat, and a phase may replace them as they grow.

    `need` (n,) is given where the design draws by need. The phase that produces the generation's language
    leaves it in `system` (n,).
    """

    design: Design
    lessons: Sequence[Lesson]
    respondent: Respondent
    need: Floats | None = None
    system: Integers | None = None

    @property
    def lesson(self) -> Lesson:
        """The lesson of the generation's own learner."""
        return self.lessons[0]

    @property
    def place(self) -> Place:
        return self.lessons[0].place

    async def ask(self, questions: Questions) -> Answers:
        return await self.respondent.ask(questions)
