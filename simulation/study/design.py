"""A design: how one generation passes its language on to the next."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, TypeVar

from attrs import frozen

from agents.trials import Growth

T = TypeVar("T")
Task: TypeAlias = Literal["chains", "naming", "pilot"]
Sampling: TypeAlias = Literal["uniform", "need"]
Listener: TypeAlias = Literal["infer", "ask"]
Feedback: TypeAlias = Literal["successes", "all"]

GAME_SETTINGS = ("candidates", "listener", "feedback")
SWEEPABLE = ("examples_per_word", "examples", "sampling", "noise", "interactions", *GAME_SETTINGS)


@frozen(kw_only=True)
class Design:
    """What one condition's generations go through. `Chains` explains each setting.

    `phases` names them in order. The defaults are those of the paper's chains.
    """

    task: Task = "chains"
    phases: tuple[str, ...] = ("training", "comprehension", "production")
    examples_per_word: int = 6
    examples: int | None = None
    sampling: Sampling = "uniform"
    noise: float = 0.0
    interactions: int = 0
    candidates: int = 4
    listener: Listener = "infer"
    feedback: Feedback = "successes"

    @property
    def is_naming(self) -> bool:
        return self.task == "naming"

    @property
    def seats(self) -> int:
        """How many learners a generation has: two if they play a reference game."""
        return 2 if self.interactions else 1

    def growth(self, is_language_model: bool) -> Growth:
        """What the game adds to a learner's trials. Only a prompt can show failures and candidates."""
        if not (self.interactions and is_language_model):
            return Growth(self.interactions)
        lettered = self.candidates if self.listener == "ask" else 0
        return Growth(self.interactions, self.feedback == "all", lettered)

    def seated(self, generation: int, learners: Sequence[T], partners: Sequence[T]) -> tuple[T, ...]:
        """Who is in each seat of a generation. Each list repeats, and the partner is by default a learner."""
        seats = (learners, partners or learners)[: self.seats]
        return tuple(turns[(generation - 1) % len(turns)] for turns in seats)

    def training_size(self, vocabulary_size: int) -> int:
        return self.examples_per_word * vocabulary_size if self.examples is None else self.examples


NAMING = Design(task="naming", phases=("production",), examples_per_word=0)
