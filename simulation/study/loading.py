"""Reading a study file into the objects that a script would build."""

import inspect
import tomllib
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve

from agents import BUILT_IN_AGENTS, Agent, SlidingWindow
from agents.interface import COMMON_SETTINGS
from agents.keys import SECRET_NAME
from domains import Domain, InputError
from domains.errors import unknown
from domains.sheets import read_text
from simulation.study.blame import blaming
from simulation.study.misplaced import (
    DOMAINS,
    KEYS_OF_EVERY_AGENT,
    KEYS_OF_EVERY_DOMAIN,
    MEMORY_KEYS,
    unknown_key,
)
from simulation.study.objects import Scoring, Study, Sweep
from simulation.study.plugins import load_class
from simulation.study.settings import build, checked_arguments, convert, naming_table, parameters
from simulation.study.sweeps import check_interface

T = TypeVar("T")


def load_study(path: str | Path) -> Study:
    """Read and check a study file. Paths and `module:Class` resolve beside it."""
    tables, folder = read_study_file(Path(path))
    domain = _domain(tables.pop("domain", {}), folder)
    entries = convert(tables.pop("agents", {}), dict[str, dict[str, Any]], "agents", folder)
    learners = {name: _agents(table, f"agents.{name}", folder) for name, table in entries.items()}
    known: dict[str, Any] = {
        "name": Path(path).stem,
        "file": Path(path).resolve(),
        "domain": domain,
        "agents": learners,
    }
    return build(Study, tables, "", folder, **known)


def as_study(source: Study | str | Path) -> Study:
    return source if isinstance(source, Study) else load_study(source)


def load_scoring(path: str | Path) -> Scoring:
    """Read only a study file's `[scoring]`."""
    tables, folder = read_study_file(Path(path))
    return build(Scoring, tables.get("scoring", {}), "scoring", folder)


def load_domain(path: str | Path) -> Domain | None:
    """Read only a study file's `[domain]`, if it has one."""
    tables, folder = read_study_file(Path(path))
    return _domain(tables["domain"], folder) if "domain" in tables else None


def read_study_file(path: Path) -> tuple[dict[str, Any], Path]:
    """The file's tables, and the folder in which its paths and plug-ins resolve."""
    try:
        tables = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in quotes, and paths use /."
        ) from error
    beside = path.resolve().parent
    folder = convert(tables.pop("inputs", ""), Path, "inputs", beside)
    valid = [key for key in parameters(Study) if key not in ("name", "file")]
    for key in tables:
        if key not in valid:
            raise unknown_key("", key, valid)
    return tables, folder


def _class(kind: Any, where: str, base: type[T], known: dict[str, type[T]], folder: Path) -> type[T]:
    if kind is None:
        raise InputError(f'{where}.kind is required: one of {", ".join(known)}, or "module:Class".')
    kind = convert(kind, str, f"{where}.kind", folder)
    if ":" in kind:
        return load_class(kind, base, folder)
    if kind not in known:
        raise unknown(f"{where}.kind", kind, [*known, "module:Class"])
    return known[kind]


def agent_class(kind: Any, folder: Path, where: str = "agents") -> type[Agent]:
    return _class(kind, where, Agent, BUILT_IN_AGENTS, folder)


def _domain(table: Any, folder: Path) -> Domain:
    settings = convert(table, dict[str, Any], "domain", folder) or {"kind": "wcs"}
    cls = _class(settings.pop("kind", None), "domain", Domain, DOMAINS, folder)
    show = convert(settings.pop("show", ""), str, "domain.show", folder)
    with blaming(cls):
        domain = build(cls, settings, "domain", folder, KEYS_OF_EVERY_DOMAIN)
    if show and show not in domain.shows:
        raise unknown("domain.show", show, domain.shows)
    domain.show = show or domain.show
    return domain


def _agents(table: dict[str, Any], where: str, folder: Path) -> Agent | Sweep:
    values = convert(table.pop("sweep", {}), dict[str, list[Any]], f"{where}.sweep", folder)
    for key, swept in values.items():
        _check_nothing_is_dropped(table.get(key), swept, where, key)
    make = partial(_agent, table, where, folder)
    return Sweep(make, values) if values else make()


def _check_nothing_is_dropped(own: Any, swept: list[Any], where: str, key: str) -> None:
    """A swept table, such as a wording, takes the place of the agent's `own`, and is not added to it."""
    for value in swept:
        if isinstance(own, dict) and isinstance(value, dict) and (lost := sorted(own.keys() - value.keys())):
            raise InputError(
                f"Each table in {where}.sweep.{key} replaces the whole of {where}.{key}, so {lost[0]!r} "
                f"would be lost. Write each swept table in full, and remove {where}.{key}."
            )


def _agent(table: dict[str, Any], where: str, folder: Path, /, **swept: Any) -> Agent:
    """Build an agent as a script would. A key goes to the constructor if that names it."""
    settings = table | swept
    cls = agent_class(settings.pop("kind", None), folder, where)
    if secret := next(filter(SECRET_NAME.search, settings), None):
        raise InputError(f"{where}.{secret}: keys come from the environment only, as api_key_env names it.")
    own = parameters(cls)
    memory = {key: settings.pop(key) for key in MEMORY_KEYS if key in settings and key not in own}
    memory = checked_arguments(SlidingWindow, memory, where, folder)
    named = inspect.signature(cls.__init__).parameters
    common = {
        name: convert(settings.pop(name), parameters(Agent)[name].annotation, f"{where}.{name}", folder)
        for name in COMMON_SETTINGS
        if name in settings and name not in named
    }
    arguments = checked_arguments(cls, settings, where, folder, KEYS_OF_EVERY_AGENT)
    with blaming(cls), naming_table(where):
        if memory and "memory" in named:
            start = arguments.get("memory", own["memory"].default)
            is_window = isinstance(start, SlidingWindow)
            arguments["memory"] = evolve(start if is_window else cls.memory, **memory)
        elif memory:
            common["memory"] = evolve(common.get("memory", cls.memory), **memory)
        # The settings that every agent has are in place before its constructor runs, which may read them.
        agent = cls.__new__(cls, **arguments)
        vars(agent).update(common)
        agent.__init__(**arguments)  # type: ignore[misc]
        check_interface(agent)
        if memory and "memory" not in named:
            # The constructor may have set a memory of its own, of which the file changes only what it names.
            common["memory"] = evolve(agent.memory, **memory)
    vars(agent).update(common)
    return agent
