"""A design: how one generation passes its language on to the next."""

from typing import Literal

from attrs import frozen

from agents.trials import Growth


@frozen(kw_only=True)
class Design:
    """What one condition's generations go through. `Chains` explains each setting.

    `phases` names them in order. The defaults are those of the paper's chains.
    """

    task: Literal["chains", "naming"] = "chains"
    phases: tuple[str, ...] = ("training", "comprehension", "production")
    examples_per_word: int = 6
    examples: int | None = None
    sampling: Literal["uniform", "need"] = "uniform"
    noise: float = 0.0
    interactions: int = 0
    candidates: int = 4
    listener: Literal["infer", "ask"] = "infer"
    feedback: Literal["successes", "all"] = "successes"

    @property
    def is_naming(self) -> bool:
        return self.task == "naming"

    @property
    def seats(self) -> int:
        """How many learners a generation has: two if they play a reference game."""
        return 2 if self.interactions else 1

    @property
    def growth(self) -> Growth:
        if not self.interactions:
            return Growth()
        lettered = self.candidates if self.listener == "ask" else 0
        return Growth(self.interactions, self.feedback == "all", lettered)

    def training_size(self, vocabulary_size: int) -> int:
        return self.examples_per_word * vocabulary_size if self.examples is None else self.examples


NAMING = Design(task="naming", phases=("production",), examples_per_word=0)
