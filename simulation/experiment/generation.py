"""One generation as its phases see it, and the one place where their questions become trials."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from attrs import define

from agents import Lesson, Place, SlidingWindow, Trial, Turn
from agents.randomness import PhaseName
from domains.stimuli import Floats, Integers
from simulation.study.design import Design

UNANSWERED = -1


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


@define(eq=False)
class Answers:
    """The `words` (m,) chosen, as indices into the trials' labels."""

    words: Integers


class Respondent(Protocol):
    """Where answers come from: live agents in a run, the store in a transcript, or a pretence in a plan."""

    async def ask(self, questions: Questions) -> Answers:
        """Replay the answers that are stored, and get and store the others."""

    def show(self, phase: PhaseName, stimuli: Integers, words: Integers) -> None:
        """Record labelled stimuli that the learners are shown, and not asked about."""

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
