"""Study files."""

import tomllib
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import agents
import domains
from agents import Agent, SlidingWindow
from agents.interface import COMMON_SETTINGS
from domains import Domain, InputError
from domains.errors import unknown
from domains.sheets import read_text
from simulation.study.conditions import SECRET
from simulation.study.objects import Scoring, Study, Sweep
from simulation.study.plugins import blaming, load_class
from simulation.study.settings import build, convert, parameters

T = TypeVar("T")

DOMAINS = {"wcs": "WCSColors", "shepard": "ShepardCircles", "table": "TableDomain"}
AGENTS = {
    "nearest-neighbor": "NearestNeighborAgent",
    "exemplar": "ExemplarAgent",
    "prototype": "PrototypeAgent",
    "logprob": "LogProbAgent",
    "gemini": "GeminiAgent",
    "openai": "OpenAIAgent",
}
MEMORY_KEYS = ("window", "stride")


def load_study(path: str | Path) -> Study:
    """Read and check a study file. Paths and `module:Class` resolve beside it."""
    tables, folder = _read(Path(path))
    domain = _domain(tables.pop("domain", {}), folder)
    entries = convert(tables.pop("agents", {}), dict[str, dict[str, Any]], "agents", folder)
    learners = {name: _agents(table, f"agents.{name}", folder) for name, table in entries.items()}
    return build(Study, {"name": Path(path).stem} | tables, "", folder, domain=domain, agents=learners)


def as_study(source: Study | str | Path) -> Study:
    return source if isinstance(source, Study) else load_study(source)


def load_scoring(path: str | Path) -> Scoring:
    """Read only a study file's `[scoring]`."""
    tables, folder = _read(Path(path))
    return build(Scoring, tables.get("scoring", {}), "scoring", folder)


def load_domain(path: str | Path) -> Domain | None:
    """Read only a study file's `[domain]`, if it has one."""
    tables, folder = _read(Path(path))
    return _domain(tables["domain"], folder) if "domain" in tables else None


def _read(path: Path) -> tuple[dict[str, Any], Path]:
    try:
        tables = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in quotes, and paths use /."
        ) from error
    valid = [key for key in parameters(Study) if key != "name"]
    for key in tables:
        if key not in valid:
            raise unknown(f"key in {path}:", key, valid)
    return tables, path.resolve().parent


def _class(kind: Any, where: str, base: type[T], known: dict[str, str], folder: Path) -> type[T]:
    if kind is None:
        raise InputError(f'{where}.kind is required: one of {", ".join(known)}, or "module:Class".')
    kind = convert(kind, str, f"{where}.kind", folder)
    if ":" in kind:
        return load_class(kind, base, folder)
    if kind not in known:
        raise unknown(f"{where}.kind", kind, [*known, "module:Class"])
    return getattr(agents if base is Agent else domains, known[kind])


def _domain(table: Any, folder: Path) -> Domain:
    settings = convert(table, dict[str, Any], "domain", folder) or {"kind": "wcs"}
    cls = _class(settings.pop("kind", None), "domain", Domain, DOMAINS, folder)
    show = convert(settings.pop("show", ""), str, "domain.show", folder)
    with blaming(cls):
        domain = build(cls, settings, "domain", folder, ["kind", "show"])
    if show and show not in domain.shows:
        raise unknown("domain.show", show, domain.shows)
    domain.show = show or domain.show
    return domain


def _agents(table: dict[str, Any], where: str, folder: Path) -> Agent | Sweep:
    values = convert(table.pop("sweep", {}), dict[str, list[Any]], f"{where}.sweep", folder)
    make = partial(_agent, table, where, folder)
    return Sweep(make, values) if values else make()


def _agent(table: dict[str, Any], where: str, folder: Path, /, **swept: Any) -> Agent:
    settings = table | swept
    cls = _class(settings.pop("kind", None), where, Agent, AGENTS, folder)  # type: ignore[type-abstract]
    if secret := next(filter(SECRET.search, settings), None):
        raise InputError(f"{where}.{secret}: keys come from the environment only, as api_key_env names it.")
    common = {
        name: convert(settings.pop(name), parameters(Agent)[name].annotation, f"{where}.{name}", folder)
        for name in COMMON_SETTINGS
        if name in settings
    }
    memory = {key: settings.pop(key) for key in MEMORY_KEYS if key in settings}
    if memory:
        common["memory"] = build(SlidingWindow, memory, where, folder)
    with blaming(cls):
        agent = build(cls, settings, where, folder, ["kind", "sweep", *MEMORY_KEYS, *COMMON_SETTINGS])
    # Set afterwards, because a user's constructor need not take the settings that every agent has.
    vars(agent).update(common)
    return agent
