"""Expanding a study's agents into conditions, by their sweeps, their wildcards and the chains' sweep."""

import inspect
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cache, cached_property
from itertools import product
from typing import Any

import attrs

from agents import Agent, AgentStopped, MixedAgent, SlidingWindow, Wording
from agents.interface import COMMON_SETTINGS
from agents.keys import hide_keys_comparably, remember_keys_in
from domains import InputError, Transform, need_of
from domains.errors import listed, unknown
from domains.stimuli import Floats
from simulation.study.blame import source_of
from simulation.study.code import code_digest, code_in
from simulation.study.conditions import Condition, apart_from_design
from simulation.study.design import NAMING, Design
from simulation.study.objects import MAX_CONDITIONS, Chains, Study, Sweep, combinations
from simulation.study.values import is_built_in, to_json_value


def conditions_of(study: Study, only: Sequence[str] = ()) -> list[Condition]:
    """Expand sweeps and wildcards. `only` picks agents, by their own names or by a condition's."""
    expander = _Expander(study)
    conditions: dict[str, Condition] = {}
    values_seen: set[tuple[str, frozenset[Any]]] = set()
    for base in study.agents:
        if only and not any(name == base or name.startswith(f"{base}[") for name in only):
            continue
        for condition in expander.conditions(base):
            values = (base, frozenset(condition.swept.items()))  # by which 1 and 1.0 are one condition
            if condition.name in conditions or values in values_seen:
                raise InputError(f"The condition {condition.name!r} is defined twice.")
            conditions[condition.name] = condition
            values_seen.add(values)
    known = {_in_any_order(name) for name in [*study.agents, *conditions]}
    for name in only:
        if _in_any_order(name) not in known:
            raise unknown("agent", name, dict.fromkeys([*study.agents, *conditions]))
    picked = set(map(_in_any_order, only))
    return [
        each
        for each in conditions.values()
        if not only or each.base in only or _in_any_order(each.name) in picked
    ]


def _in_any_order(name: str) -> tuple[str, ...]:
    """A condition's name without the order of its keys, which a run keeps when the study's changes."""
    base, _, values = name.removesuffix("]").partition("[")
    return base, *sorted(re.split(r",(?=[\w.]+=)", values))


class _Expander:
    """Makes a study's conditions, doing once what many of them share."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._designs = [({}, NAMING)] if study.naming else (study.chains or Chains()).designs()
        self._present, self._digest = cache(study.domain.stimuli), cache(code_digest)
        self._variants = cache(self._read_variants)
        self._agents_in_use: set[int] = set()

    @cached_property
    def _need(self) -> Floats:
        """The domain's own need. The one under `[scoring]` never affects an answer."""
        return need_of(self._study.domain.geometry, self._study.domain.default_need)

    def conditions(self, base: str) -> Iterator[Condition]:
        """One agent of the study under each of its own settings, and each of those under each design."""
        if len(self._variants(base)) * len(self._designs) > MAX_CONDITIONS:
            raise InputError(f"The sweeps give {base!r} over the limit of {MAX_CONDITIONS:,} conditions.")
        for variant, (swept, design) in product(self._variants(base), self._designs):
            values = {apart_from_design(key, swept): value for key, value in variant.swept.items()}
            values |= {key: _as_cell(value) for key, value in swept.items()}
            condition = self._under(variant, design, base=base, swept=values, swept_design=tuple(swept))
            yield self._with_members(condition) if isinstance(condition.agent, MixedAgent) else condition

    def _under(self, variant: Condition, design: Design, **fields: Any) -> Condition:
        # An agent may hold a link to its one condition while it runs, so each further one gets a copy.
        agent = _twin_of(variant.agent) if id(variant.agent) in self._agents_in_use else variant.agent
        self._agents_in_use.add(id(variant.agent))
        need = self._need if design.sampling == "need" else None
        return attrs.evolve(variant, agent=agent, design=design, need=need, **fields)

    def _with_members(self, mixed: Condition) -> Condition:
        agent = mixed.agent
        assert isinstance(agent, MixedAgent)
        if self._study.naming:
            raise InputError(f"{mixed.base!r} mixes the generations of a chain, and a naming study has none.")
        if agent.partners and not any(design.interactions for _, design in self._designs):
            raise InputError(f"agents.{mixed.base}.partners play a reference game. Set chains.interactions.")
        partners = agent.partners if mixed.design.interactions else ()
        members = {}
        for name in dict.fromkeys([*agent.learners, *partners]):
            variant = self._named(name, mixed.base)
            members[name] = self._under(variant, mixed.design, base=f"{mixed.base}/{name}", swept=mixed.swept)
        return attrs.evolve(
            mixed,
            learners=tuple(members[name] for name in agent.learners),
            partners=tuple(members[name] for name in partners),
        )

    def _named(self, name: str, mixed: str) -> Condition:
        """The agent that the mixed agent `mixed` means by `name`."""
        agents = self._study.agents
        base = name if name in agents else name.partition("[")[0]
        if base not in agents:
            raise unknown(f"agent in agents.{mixed}:", name, [each for each in agents if each != mixed])
        variants = {variant.name: variant for variant in self._variants(base)}
        if name not in variants:
            raise InputError(f"agents.{mixed} must name one condition of {base!r}: {listed(variants)}.")
        if isinstance(variants[name].agent, MixedAgent):
            raise InputError(f"agents.{mixed} names {name!r}, which is mixed too. Name its learners instead.")
        return variants[name]

    def _read_variants(self, base: str) -> list[Condition]:
        """An agent under each combination of its sweep and each match of its wildcards, with no design."""
        source, variants = self._study.agents[base], []
        for swept in combinations(f"agents.{base}.sweep", source.values if isinstance(source, Sweep) else {}):
            remember_keys_in(swept)
            general = source.make(**swept) if isinstance(source, Sweep) else source
            _check_agent(base, general, self._study)
            remember_keys_in(general.settings())
            show = general.show or self._study.domain.show
            try:
                matches, unavailable = general.variants(), None
            except AgentStopped as reason:
                matches, unavailable = (), str(reason)
            variants += [
                Condition(
                    base=base,
                    swept={key: _as_cell(value) for key, value in {**swept, **match}.items()},
                    agent=attrs.evolve(general, **match) if match else general,  # type: ignore[arg-type]
                    design=Design(),
                    show=show,
                    stimuli=self._present(
                        show, general.transform, (general.prompt_wording or Wording()).decimals
                    ),
                    code=None
                    if is_built_in(type(general))
                    else self._digest(type(general), *_code_given_to(general)),
                    unavailable=unavailable,
                )
                for match in matches or [{}]
            ]
        return variants


def _twin_of(agent: Agent) -> Agent:
    """A copy with dictionaries, lists and sets of its own, since conditions pass through the same places.

    What its constructor was given, and any other object such as a model, is shared.
    """
    twin, given = copy(agent), set(map(id, agent.settings().values()))
    for name, value in vars(agent).items():
        if isinstance(value, dict | list | set) and id(value) not in given:
            vars(twin)[name] = copy(value)
    return twin


def _code_given_to(agent: Agent) -> Iterator[Any]:
    return code_in([value for name, value in agent.settings().items() if name not in agent.free_settings])


def _as_cell(value: Any) -> str | int | float:
    """A swept value as it stands in a condition's name and in a table."""
    value = to_json_value(value, read_files=False)
    if isinstance(value, int | float):
        return value
    return hide_keys_comparably(value if isinstance(value, str) else json.dumps(value, separators=(",", ":")))


def check_interface(agent: Agent) -> None:
    """Refuse an agent that cannot answer, or that misuses the name of a setting that every agent has."""
    cls = type(agent)
    has_no_answers = cls.choose is Agent.choose and cls.learning is Agent.learning and cls is not MixedAgent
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
        used = {key: getattr(wording, key) for key in ("naming", "hint", "decimals", "version")}
        if wording != Wording(**used):
            raise InputError(
                f"A naming study uses only `naming`, `hint` and `decimals` of agents.{name}.wording."
            )
