"""A condition is one agent under one design."""

import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import attrs

from agents import Agent, Prices, SlidingWindow
from domains import Stimuli
from domains.stimuli import PAPER_DECIMALS, Floats, digest_of, format_numbers
from simulation.study.design import Design
from simulation.study.values import is_built_in, to_json_value, weights_at


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Condition:
    """One agent with one combination of settings, under one design.

    `base` is the agent's name in the study, and `swept` the values that set this condition apart from the
    others of that agent. `unavailable` says why it cannot run now, if it cannot. `need` (n,) is given
    where the design draws by need. A mixed condition has `learners` and `partners`, which are conditions too.
    """

    base: str
    swept: Mapping[str, Any]
    agent: Agent
    design: Design
    swept_design: Collection[str] = ()  # those keys of `swept` that the chains sweep, and not the agent
    show: str
    stimuli: Stimuli
    code: str | None
    unavailable: str | None = None
    need: Floats | None = None
    learners: tuple["Condition", ...] = ()
    partners: tuple["Condition", ...] = ()

    @cached_property
    def name(self) -> str:
        """Its value in the `agent` column of the results, such as `exemplar[c=10]`."""
        return condition_name(self.base, self.swept)

    @cached_property
    def memory(self) -> SlidingWindow:
        """The memory as it applies: empty in naming, and for an agent that ignores history."""
        if self.design.is_naming or not self.agent.reads_history:
            return SlidingWindow(0)
        return self.agent.memory

    @property
    def tags(self) -> dict[str, Any]:
        own = {apart_from_design(key, self.swept_design): value for key, value in self.agent.tags.items()}
        return to_json_value({**own, **self.swept}, read_files=False)

    @property
    def prices(self) -> Prices | None:
        return getattr(self.agent, "prices", None) if self.agent.paid else None

    @property
    def lost_in_rounding(self) -> str:
        """A sentence on different stimuli whose numbers look alike in a prompt, or nothing if none do."""
        wording, shown, features = self.agent.prompt_wording, self.stimuli.shown, self.stimuli.features
        if wording is None or self.stimuli.has_pictures or (ways := len(set(shown))) == len(shown):
            return ""
        are_numbers = wording.decimals < PAPER_DECIMALS or shown[0] == format_numbers(features[0])
        if not are_numbers or ways >= len(set(map(tuple, features))):
            return ""
        loss = "all look the same" if ways == 1 else f"are shown in only {ways:,} different ways"
        return (
            f"{self.base}: with wording.decimals = {wording.decimals}, the {len(shown):,} stimuli {loss}, so "
            "the model cannot tell some apart. Keep more decimals, or raise transform.scale."
        )

    @property
    def members(self) -> Sequence["Condition"]:
        """The conditions whose agents answer in this one's chains."""
        return list(dict.fromkeys([*self.learners, *self.partners])) or [self]

    @property
    def period(self) -> int:
        """After how many generations the same members are seated again."""
        return math.lcm(len(self.learners) or 1, len(self.partners) or 1)

    def seated(self, generation: int) -> Sequence["Condition"]:
        """The member in each seat of a generation."""
        return self.design.seated(generation, self.learners or (self,), self.partners)

    def with_prompt_version(self, version: int) -> "Condition":
        """This condition with its prompts put together as an earlier release did."""
        wording = self.agent.prompt_wording
        if wording is None or wording.version == version:
            return self
        agent = copy(self.agent)
        vars(agent)["wording"] = attrs.evolve(wording, version=version)  # type: ignore[arg-type]
        return attrs.evolve(self, agent=agent)

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that is known to affect its answers, short of its code and of what `prepare` finds."""
        agent, cls, wording = self.agent, type(self.agent), self.agent.prompt_wording
        settings = {
            name: value for name, value in agent.settings().items() if name not in agent.free_settings
        }
        if wording is not None:
            settings.pop("wording", None)
        weight_files = {
            name: digest
            for name, value in settings.items()
            if name not in agent.stated_identity.settings and (digest := weights_at(value))
        }
        return to_json_value(
            {
                "kind": cls.stated_identity.kind if is_built_in(cls) else cls,
                "settings": settings,
                "show": self.show,
                "transform": agent.transform,
                "memory": self.memory,
                "wording": wording,
                "need": None if self.need is None else digest_of(self.need.round(12)),
                "stimuli": {aspect: self.stimuli.digest(aspect) for aspect in agent.perceives},
            }
            | ({"weight_files": weight_files} if weight_files else {})
        )

    @property
    def free_settings(self) -> dict[str, Any]:
        """The settings that affect no answer, as JSON."""
        free = {
            name: value for name, value in self.agent.settings().items() if name in self.agent.free_settings
        }
        return to_json_value(free | {"prices": self.prices}, read_files=False)


def condition_name(base: str, swept: Mapping[str, Any]) -> str:
    if not swept:
        return base
    return f"{base}[{','.join(f'{key}={value}' for key, value in swept.items())}]"


def sweeps_agree(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two conditions have the same values for the keys that both sweep.

    A key is left aside if it is the agent's in one of them, and the chains' in the other.
    """
    in_both, in_one = first.keys() & second.keys(), first.keys() ^ second.keys()
    return all(first[key] == second[key] for key in in_both if f"agent_{key}" not in in_one)


def apart_from_design(key: str, swept_design: Collection[str]) -> str:
    """The column of an agent's own setting or tag, which may have the name of one that the chains sweep."""
    return f"agent_{key}" if key in swept_design else key
