"""What a phase is."""

from functools import cached_property
from typing import ClassVar

from agents.randomness import PhaseName
from simulation.experiment.generation import Generation


class Phase:
    """One part of a generation.

    `code` keys the phase's random draws and its stored rows, so it is permanent. It says nothing about the
    order, which a design gives. A phase keeps no state, and takes its draws from `generation.place`, so that
    a resumed run, a transcript and a plan all meet the same questions.
    """

    name: ClassVar[str]
    code: ClassVar[int]
    asks: ClassVar[bool] = True
    """Whether its rows are a learner's answers, rather than something that the learner was shown."""

    @cached_property
    def key(self) -> PhaseName:
        """The name and the code together, as trials and generators take them."""
        return PhaseName.of(self.name, self.code)

    async def run(self, generation: Generation) -> None:
        """Ask this phase's trials, through `generation.ask`."""
