"""A study's agents, expanded into conditions. A condition is one agent under one design."""

import inspect
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache, cached_property
from itertools import product
from typing import Any

import attrs
import numpy as np

from agents import Agent, AgentStopped, Prices, SlidingWindow, Wording
from agents.interface import COMMON_SETTINGS
from domains import InputError, Stimuli, Transform
from domains.errors import unknown
from simulation.study.blame import source_of
from simulation.study.code import code_digest, code_in
from simulation.study.design import NAMING, Design
from simulation.study.objects import Chains, Study, Sweep
from simulation.study.values import is_built_in, to_json_value

MAX_CONDITIONS = 5_000


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Condition:
    """One agent with one combination of settings, under one design.

    `base` is the agent's name in the study, and `swept` the values that set this condition apart from the
    others of that agent. `unavailable` says why it cannot run now, if it cannot.
    """

    base: str
    swept: Mapping[str, Any]
    agent: Agent
    design: Design
    show: str
    stimuli: Stimuli
    code: str | None
    unavailable: str | None = None

    @cached_property
    def name(self) -> str:
        """Its value in the `agent` column of the results, such as `exemplar[c=10]`."""
        if not self.swept:
            return self.base
        return f"{self.base}[{','.join(f'{key}={value}' for key, value in self.swept.items())}]"

    @cached_property
    def memory(self) -> SlidingWindow:
        """The memory as it applies: empty in naming, and for an agent that ignores history."""
        if self.design.is_naming or not self.agent.reads_history:
            return SlidingWindow(0)
        return self.agent.memory

    @property
    def tags(self) -> dict[str, Any]:
        return to_json_value({**self.agent.tags, **self.swept}, read_files=False)

    @property
    def prices(self) -> Prices | None:
        return getattr(self.agent, "prices", None) if self.agent.paid else None

    @property
    def members(self) -> Sequence["Condition"]:
        """The conditions whose agents answer in this one's chains."""
        return (self,)

    @property
    def period(self) -> int:
        """After how many generations the same members are seated again."""
        return 1

    def seated(self, generation: int) -> Sequence["Condition"]:
        """The member in each seat of a generation."""
        return (self,) * self.design.seats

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
        return to_json_value(
            {
                "kind": cls.stated_identity.kind if is_built_in(cls) else cls,
                "settings": settings,
                "show": self.show,
                "transform": agent.transform,
                "memory": self.memory,
                "wording": wording,
                "stimuli": {aspect: self.stimuli.digest(aspect) for aspect in agent.perceives},
            }
        )

    @property
    def free_settings(self) -> dict[str, Any]:
        """The settings that affect no answer, as JSON."""
        free = {
            name: value for name, value in self.agent.settings().items() if name in self.agent.free_settings
        }
        return to_json_value(free | {"prices": self.prices}, read_files=False)


def conditions_of(study: Study, only: Sequence[str] = ()) -> list[Condition]:
    """Expand sweeps and wildcards. `only` picks agents, by their own names or by a condition's."""
    present, digest = cache(study.domain.stimuli), cache(code_digest)
    conditions: dict[str, Condition] = {}
    in_use: set[int] = set()
    for base in study.agents:
        if only and not any(name == base or name.startswith(f"{base}[") for name in only):
            continue
        for condition in _conditions_of_agent(study, base, present, digest):
            if id(condition.agent) in in_use:  # an agent may hold a link to its one condition while it runs
                condition = attrs.evolve(condition, agent=copy(condition.agent))
            in_use.add(id(condition.agent))
            if conditions.setdefault(condition.name, condition) is not condition:
                raise InputError(f"The condition {condition.name!r} is defined twice.")
    for name in only:
        if name not in conditions and name not in study.agents:
            raise unknown("agent", name, dict.fromkeys([*study.agents, *conditions]))
    return [each for each in conditions.values() if not only or each.name in only or each.base in only]


def _conditions_of_agent(
    study: Study, base: str, present: Callable[..., Stimuli], digest: Callable[..., str]
) -> Iterator[Condition]:
    design = NAMING if study.naming else (study.chains or Chains()).design()
    for general, swept in _expand_sweep(base, study.agents[base]):
        _check_agent(base, general, study)
        show = general.show or study.domain.show
        try:
            variants, unavailable = general.variants(), None
        except AgentStopped as reason:
            variants, unavailable = (), str(reason)
        for variant in variants or [{}]:
            yield Condition(
                base=base,
                swept={**swept, **variant},
                agent=attrs.evolve(general, **variant) if variant else general,  # type: ignore[arg-type]
                design=design,
                show=show,
                stimuli=present(show, general.transform),
                code=None if is_built_in(type(general)) else digest(type(general), *_code_given_to(general)),
                unavailable=unavailable,
            )


def _code_given_to(agent: Agent) -> Iterator[Any]:
    return code_in([value for name, value in agent.settings().items() if name not in agent.free_settings])


def _expand_sweep(base: str, source: Agent | Sweep) -> Iterator[tuple[Agent, dict[str, Any]]]:
    """Each agent of a sweep, with the values that set it apart."""
    if not isinstance(source, Sweep):
        yield source, {}
        return
    for key, values in source.values.items():
        if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not len(values):
            raise InputError(f"agents.{base}.sweep.{key} must be a list of values.")
    if math.prod(map(len, source.values.values())) > MAX_CONDITIONS:
        raise InputError(f"agents.{base}.sweep passes the limit of {MAX_CONDITIONS:,} conditions.")
    for values in product(*source.values.values()):
        combination = dict(zip(source.values, values, strict=True))
        yield source.make(**combination), {key: _as_cell(value) for key, value in combination.items()}


def _as_cell(value: Any) -> str | int | float:
    """A swept value as it stands in a condition's name and in a table."""
    value = to_json_value(value, read_files=False)
    return value if isinstance(value, str | int | float) else json.dumps(value, separators=(",", ":"))


def check_interface(agent: Agent) -> None:
    """Refuse an agent that cannot answer, or that misuses the name of a setting that every agent has."""
    cls = type(agent)
    has_no_answers = cls.choose is Agent.choose and cls.learning is Agent.learning
    if has_no_answers or not inspect.iscoroutinefunction(agent.choose):
        raise InputError(f"{source_of(cls)} must define choose, as `async def choose(self, trial)`.")
    for setting, kind in (("memory", SlidingWindow), ("transform", Transform), ("tags", Mapping)):
        if not isinstance(value := getattr(agent, setting), kind) and value is not COMMON_SETTINGS[setting]:
            raise InputError(
                f"{source_of(type(agent))}: an agent's `{setting}` is a {kind.__name__}, not {value!r}. "
                "Give your own attribute another name."
            )


def _check_agent(name: str, agent: Agent, study: Study) -> None:
    if not isinstance(agent, Agent):
        raise InputError(f"The agent {name!r} must be an Agent object, not {agent!r}.")
    check_interface(agent)
    if study.naming and (wording := agent.prompt_wording):
        if wording.naming == Wording().naming and study.domain.kind != "wcs":
            raise InputError(
                f"The default naming prompt asks for a colour. Set agents.{name}.wording.naming."
            )
        if attrs.evolve(wording, naming=Wording().naming, hint="", version=Wording().version) != Wording():
            raise InputError(f"A naming study uses only `naming` and `hint` of agents.{name}.wording.")
