"""A chain whose generations are learned by different agents."""

from collections.abc import Sequence
from typing import ClassVar

from attrs import define, field

from agents.interface import COMMON_SETTINGS, Agent, StatedIdentity
from domains import Description, InputError
from domains.stimuli import Aspect


@define(slots=False, eq=False)
class MixedAgent(Agent):
    """Names other agents of the study, and answers nothing itself.

    Generation g is learned by `learners[(g - 1) % n]`. In a reference game it plays with `partners`, taken
    in the same way, or by default with a second learner of its own agent.
    """

    learners: Sequence[str]
    partners: Sequence[str] = field(default=(), kw_only=True)

    stated_identity: ClassVar[StatedIdentity] = StatedIdentity("mixed", ("learners", "partners"))

    def __attrs_post_init__(self) -> None:
        for setting, names in (("learners", self.learners), ("partners", self.partners)):
            if isinstance(names, str) or not all(isinstance(name, str) for name in names):
                raise InputError(f"{setting} must be a list of the names of other agents, not {names!r}.")
        if not self.learners:
            raise InputError("learners must name at least one other agent of the study.")
        for setting, default in COMMON_SETTINGS.items():
            if setting != "tags" and getattr(self, setting) != default:
                name = "window or stride" if setting == "memory" else setting
                raise InputError(f"A mixed agent has no {name} of its own. Set that on its learners.")

    @property
    def perceives(self) -> tuple[Aspect, ...]:
        return ()

    @property
    def reads_history(self) -> bool:
        return False

    def describe(self) -> Description:
        text = f"was a mixed chain, whose generations were learned by {_in_turn(self.learners)}"
        if self.partners:
            text += f", playing with {_in_turn(self.partners)}"
        return Description(text, ["Its chains mix agents; each of the paper's chains has one."])


def _in_turn(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]} in turn"
