"""A study's agents, expanded once into named conditions, and what identifies each."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from enum import Enum
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from agents import Agent, AgentStopped, Briefing, LanguageAgent, Prices, SlidingWindow, VectorAgent, Wording
from domains import InputError, Stimuli
from domains.errors import unknown
from simulation.plugins import blaming
from simulation.procedure import Procedure
from simulation.study import MAX_CHAINS, Study, Sweep

MAX_CONDITIONS = 5_000
MAX_LABELS = 1_000_000_000


def plain(value: Any) -> Any:
    """Describe a setting as JSON. A file counts by content, and an opaque object by its type alone."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return hashlib.sha256(value.read_bytes()).hexdigest()[:16] if value.is_file() else value.name
    if attrs.has(type(value)):
        return plain(attrs.asdict(value, recurse=False))
    if is_dataclass(value) and not isinstance(value, type):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    if isinstance(value, partial):
        return plain([value.func, value.args, value.keywords])
    if hasattr(value, "to_dict"):
        return plain(value.to_dict())
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"


@attrs.frozen(eq=False, slots=False)
class Condition:
    """One agent with one combination of settings. `name` is the `agent` column of the results."""

    name: str
    agent: Agent
    show: str
    stimuli: Stimuli
    memory: SlidingWindow  # as it applies: empty in naming, and for an agent that ignores history
    tags: Mapping[str, Any]
    unavailable: str | None = None

    @property
    def kind(self) -> str:
        """The class: by import path if it is a user's."""
        kind = type(self.agent)
        return kind.__name__ if kind.__module__.startswith("agents.") else plain(kind)

    @property
    def prices(self) -> Prices | None:
        return getattr(self.agent, "prices", None) if self.agent.paid else None

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Everything known to affect answers, short of the facts that `prepare` finds."""
        agent = self.agent
        settings = {name: v for name, v in agent.settings().items() if name not in agent.free_settings}
        return plain(
            settings
            | {"kind": self.kind, "show": self.show, "transform": agent.transform, "memory": self.memory}
            | {"stimuli": {aspect: self.stimuli.digest(aspect) for aspect in agent.perceives}}
        )

    def briefing(self, procedure: Procedure, **known: Any) -> Briefing:
        each_chain = isinstance(self.agent, LanguageAgent) and not procedure.is_naming
        chains = product(range(procedure.replicates if each_chain else 1), procedure.vocabulary_sizes)
        lessons = tuple(procedure.first_lesson(size, replicate, self.stimuli) for replicate, size in chains)
        return Briefing(self.stimuli, lessons, min(self.memory.most, len(procedure.ids) - 1), **known)

    async def prepare(self, briefing: Briefing) -> Mapping[str, Any]:
        if self.unavailable:
            raise AgentStopped(self.unavailable)
        try:
            with blaming(type(self.agent)):
                return await self.agent.prepare(briefing) or {}
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error


def _label(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else json.dumps(plain(value), separators=(",", ":"))


def _name(base: str, swept: Mapping[str, Any]) -> str:
    return f"{base}[{','.join(f'{key}={value}' for key, value in swept.items())}]" if swept else base


def _expand(base: str, source: Agent | Sweep) -> Iterator[tuple[Agent, dict[str, Any]]]:
    """Each agent of a sweep, with the values that set it apart."""
    if not isinstance(source, Sweep):
        yield source, {}
        return
    for key, values in source.values.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InputError(f"agents.{base}.sweep.{key} must be a list of values.")
    if math.prod(map(len, source.values.values())) > MAX_CONDITIONS:
        raise InputError(f"agents.{base}.sweep passes the limit of {MAX_CONDITIONS:,} conditions.")
    for values in product(*source.values.values()):
        combination = dict(zip(source.values, values, strict=True))
        yield source.make(**combination), {key: _label(value) for key, value in combination.items()}


def _check(name: str, agent: Agent, study: Study) -> None:
    if not isinstance(agent, Agent):
        raise InputError(f"The agent {name!r} must be an Agent object, not {agent!r}.")
    if not isinstance(agent.memory, SlidingWindow):
        raise InputError(f"{type(agent).__name__}.memory must be a SlidingWindow. Give yours another name.")
    asks_for_color = isinstance(agent, LanguageAgent) and agent.wording.naming == Wording().naming
    if study.naming and asks_for_color and study.domain.kind != "wcs":
        raise InputError(f"The default naming prompt asks for a colour. Set agents.{name}.wording.naming.")


def conditions_of(study: Study, procedure: Procedure, only: Sequence[str] = ()) -> list[Condition]:
    """Expand sweeps and patterns. `only` picks agents, by their own names or by a condition's."""
    present = cache(study.domain.stimuli)
    conditions: dict[str, Condition] = {}
    for base, source in study.agents.items():
        if only and not any(name == base or name.startswith(f"{base}[") for name in only):
            continue
        for general, swept in _expand(base, source):
            _check(base, general, study)
            show = general.show or study.domain.show
            stimuli = present(show, general.transform)
            remembers = not (procedure.is_naming or isinstance(general, VectorAgent))
            memory = general.memory if remembers else SlidingWindow(0)
            try:
                variants, unavailable = general.variants(), None
            except AgentStopped as reason:
                variants, unavailable = (), str(reason)
            for variant in variants or [{}]:
                agent = attrs.evolve(general, **variant) if variant else general  # type: ignore[arg-type]
                name = _name(base, {**swept, **variant})
                if name in conditions:
                    raise InputError(f"The condition {name!r} is defined twice.")
                tags = plain({**agent.tags, **swept, **variant})
                conditions[name] = Condition(name, agent, show, stimuli, memory, tags, unavailable)
    for name in only:
        if name not in conditions and name not in study.agents:
            raise unknown("agent", name, dict.fromkeys([*study.agents, *conditions]))
    chosen = [c for c in conditions.values() if not only or {c.name, c.name.partition("[")[0]} & set(only)]
    chains = len(chosen) * len(procedure.vocabulary_sizes) * procedure.replicates
    labels = chains * procedure.generations * len(procedure.ids)
    if chains > MAX_CHAINS or labels > MAX_LABELS:
        raise InputError(
            f"This study has {chains:,} chains and {labels:,} labels (chains x generations x stimuli). "
            f"The limits for one run are {MAX_CHAINS:,} and {MAX_LABELS:,}."
        )
    return chosen
