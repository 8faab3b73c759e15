"""A study's agents, expanded once into named conditions, and what identifies each."""

import hashlib
import inspect
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import is_dataclass
from enum import Enum
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from agents import Agent, AgentStopped, LanguageAgent, Preflight, Prices, SlidingWindow, VectorAgent, Wording
from agents.interface import COMMON_SETTINGS
from domains import InputError, Stimuli, Transform
from domains.errors import unknown
from domains.stimuli import digest_of
from simulation.experiment.procedure import Procedure
from simulation.study.objects import MAX_CHAINS, Study, Sweep
from simulation.study.plugins import blaming, source_of

MAX_CONDITIONS = 5_000
MAX_LABELS = 1_000_000_000


# Settings that are never stored, and those stored as a hash because their name leaves it in doubt.
SECRET = re.compile(r"(api.?key|secret|password|authorization|(access|auth|api|hf).?token)$", re.IGNORECASE)
MAYBE_SECRET = re.compile(r"(^|[_-])(key|token)$", re.IGNORECASE)


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith(("agents.", "domains."))


def _unless_secret(name: str, value: Any) -> Any:
    return digest_of([value]) if isinstance(value, str) and MAYBE_SECRET.search(name) else plain(value)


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
    if attrs.has(kind := type(value)) or is_dataclass(kind):
        names = attrs.fields_dict(kind) if attrs.has(kind) else value.__dataclass_fields__
        whose = {} if _is_ours(kind) else {"class": kind}
        return plain(whose | {name: getattr(value, name) for name in names})
    if isinstance(value, Mapping):
        return {
            str(k): _unless_secret(str(k), item) for k, item in value.items() if not SECRET.search(str(k))
        }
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
        return kind.__name__ if _is_ours(kind) else plain(kind)

    @property
    def prices(self) -> Prices | None:
        return getattr(self.agent, "prices", None) if self.agent.paid else None

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Everything known to affect answers, short of the facts that `prepare` finds."""
        agent = self.agent
        settings = {name: v for name, v in agent.settings().items() if name not in agent.free_settings}
        if isinstance(agent, LanguageAgent):
            settings["wording"] = agent.wording
        return plain(
            settings
            | {"kind": self.kind, "show": self.show, "transform": agent.transform, "memory": self.memory}
            | {"stimuli": {aspect: self.stimuli.digest(aspect) for aspect in agent.perceives}}
        )

    def preflight(self, procedure: Procedure, **known: Any) -> Preflight:
        each_chain = isinstance(self.agent, LanguageAgent) and not procedure.is_naming
        chains = product(range(procedure.replicates if each_chain else 1), procedure.vocabulary_sizes)
        lessons = tuple(procedure.first_lesson(size, replicate, self.stimuli) for replicate, size in chains)
        return Preflight(self.stimuli, lessons, min(self.memory.most, len(procedure.ids) - 1), **known)

    async def prepare(self, preflight: Preflight) -> Mapping[str, Any]:
        if self.unavailable:
            raise AgentStopped(self.unavailable)
        try:
            with blaming(type(self.agent)):
                return await self.agent.prepare(preflight) or {}
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error


def _label(value: Any) -> Any:
    value = plain(value.name if isinstance(value, Path) else value)
    return value if isinstance(value, str | int | float) else json.dumps(value, separators=(",", ":"))


def _name(base: str, swept: Mapping[str, Any]) -> str:
    return f"{base}[{','.join(f'{key}={value}' for key, value in swept.items())}]" if swept else base


def _expand(base: str, source: Agent | Sweep) -> Iterator[tuple[Agent, dict[str, Any]]]:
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
        yield source.make(**combination), {key: _label(value) for key, value in combination.items()}


def _check(name: str, agent: Agent, study: Study) -> None:
    if not isinstance(agent, Agent):
        raise InputError(f"The agent {name!r} must be an Agent object, not {agent!r}.")
    if not inspect.iscoroutinefunction(agent.choose):
        raise InputError(f"{source_of(type(agent))} must define `async def choose`.")
    for setting, kind in (("memory", SlidingWindow), ("transform", Transform), ("tags", Mapping)):
        if not isinstance(value := getattr(agent, setting), kind) and value is not COMMON_SETTINGS[setting]:
            whose = source_of(type(agent))
            raise InputError(f"{whose}: an agent's `{setting}` is a {kind.__name__}, not {value!r}.")
    if study.naming and isinstance(agent, LanguageAgent):
        if agent.wording.naming == Wording().naming and study.domain.kind != "wcs":
            raise InputError(
                f"The default naming prompt asks for a colour. Set agents.{name}.wording.naming."
            )
        if attrs.evolve(agent.wording, naming=Wording().naming, hint="") != Wording():
            raise InputError(f"A naming study uses only `naming` and `hint` of agents.{name}.wording.")


def conditions_of(study: Study, procedure: Procedure, only: Sequence[str] = ()) -> list[Condition]:
    """Expand sweeps and patterns. `only` picks agents, by their own names or by a condition's."""
    present = cache(study.domain.stimuli)
    conditions: dict[str, Condition] = {}
    in_use: set[int] = set()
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
                if id(agent) in in_use:  # it may hold a link to its one condition while it runs
                    agent = copy(agent)
                in_use.add(id(agent))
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
