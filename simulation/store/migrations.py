"""Bringing a store of an earlier format up to date.

Each step spells out the two formats that it joins, and is never changed once it has been released.
"""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from agents import BUILT_IN_AGENTS
from agents.interface import describe_unknown
from domains import BUILT_IN_DOMAINS, Description, InputError
from domains.base import NOT_THE_PAPERS_DOMAIN
from simulation.files import replacing
from simulation.store.records import description_as_json
from simulation.store.schema import FORMAT_VERSION, format_of, from_npz, to_json

# Format 1 knew a built-in agent by the name of its class.
_KINDS = {
    "NearestNeighborAgent": "nearest-neighbor",
    "ExemplarAgent": "exemplar",
    "PrototypeAgent": "prototype",
    "LogProbAgent": "logprob",
    "GeminiAgent": "gemini",
    "OpenAIAgent": "openai",
}


def migrate(db: sqlite3.Connection) -> None:
    """Take every step that the store lacks in one transaction, so that a kill leaves it as it was."""
    if (version := format_of(db)) == FORMAT_VERSION:
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        for step in range(version, FORMAT_VERSION):
            STEPS[step](db)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def back_up(db: sqlite3.Connection, path: Path) -> None:
    """Keep a copy of the store at `path` beside it, which the release that wrote it can still open."""
    backup = path.with_name(f"{path.stem}.format-{format_of(db)}{path.suffix}")
    with replacing(backup) as partial, closing(sqlite3.connect(partial)) as copy:
        db.backup(copy)


def _from_1_to_2(db: sqlite3.Connection) -> None:
    for statement in (
        "ALTER TABLE chains ADD COLUMN size INT",
        "ALTER TABLE chains ADD COLUMN trials INT",
        "ALTER TABLE answers ADD COLUMN probabilities TEXT",
        "ALTER TABLE answers ADD COLUMN seat INT DEFAULT 0",
        """CREATE TABLE interactions (chain INT, generation INT, first INT, targets BLOB, words BLOB,
            candidates BLOB, chosen BLOB, PRIMARY KEY (chain, generation, first))""",
        "CREATE TABLE row_counts (name TEXT PRIMARY KEY, rows INT)",
    ):
        db.execute(statement)
    stored = db.execute("SELECT json FROM settings WHERE name = 'procedure'").fetchone()
    if stored is None:
        return
    procedure = json.loads(stored[0])
    geometry = from_npz(db.execute("SELECT npz FROM snapshots WHERE name = 'geometry'").fetchone()[0])
    checks_per_word = procedure["examples_per_word"] if procedure["comprehension_check"] else 0
    for id_, labels, generations in db.execute("SELECT id, labels, generations FROM chains").fetchall():
        size = len(json.loads(labels))
        trials = generations * (len(geometry["ids"]) + checks_per_word * size)
        db.execute("UPDATE chains SET size = ?, trials = ? WHERE id = ?", [size, trials, id_])
    for id_, text in db.execute("SELECT * FROM conditions").fetchall():
        condition = _condition_in_format_2(json.loads(text), procedure)
        db.execute("UPDATE conditions SET json = ? WHERE id = ?", [to_json(condition), id_])
    domain = Description("stimuli", [NOT_THE_PAPERS_DOMAIN])
    if geometry["kind"] in BUILT_IN_DOMAINS:
        domain = BUILT_IN_DOMAINS[geometry["kind"]]().describe()
    phases = {
        name: {"code": code, "asks": code >= 2}
        for code, name in enumerate(["start", "training", "comprehension", "production"])
    }
    if procedure["task"] == "chains":
        procedure |= {"examples": None, "sampling": "uniform", "noise": 0.0, "interactions": 0}
    for name, value in {
        "domain": description_as_json(domain),
        "phases": phases,
        "procedure": procedure,
    }.items():
        db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, to_json(value)])


def _condition_in_format_2(old: dict[str, Any], procedure: dict[str, Any]) -> dict[str, Any]:
    # Format 1 kept an agent's own settings among ours, where those of the same name were lost.
    settings = dict(old["identity"])
    identity = {name: settings.pop(name) for name in ("kind", "show", "transform", "memory", "stimuli")}
    class_name = identity["kind"]
    wording = None
    if old["wording"]:
        settings.pop("wording", None)
        wording = old["wording"] | {"version": 1}
    description = _described(class_name, settings, old["free"])
    if (revision := str(old["facts"].get("revision"))).startswith("folder-"):
        settings["weights"] = revision
    elif "model" in settings and {"revision", "dtype", "chat"} <= old["facts"].keys():
        settings["weights"] = None
    base, _, bracket = old["name"].partition("[")
    if procedure["task"] == "naming":
        phases = ["production"]
    elif procedure["comprehension_check"]:
        phases = ["training", "comprehension", "production"]
    else:
        phases = ["training", "production"]
    kept = {name: old[name] for name in ("id", "name", "facts", "notes", "free", "tags", "caveat", "stopped")}
    return kept | {
        "base": base,
        "swept": {key: value for key, value in old["tags"].items() if f",{key}={value}" in f",{bracket}"},
        "design": {
            "task": procedure["task"],
            "phases": phases,
            "examples_per_word": procedure["examples_per_word"],
        },
        "identity": identity
        | {"kind": _KINDS.get(class_name, class_name), "settings": settings, "wording": wording},
        "code": None,
        "code_changes": [],
        "description": description_as_json(description),
        "reads_history": _KINDS.get(class_name) not in ("nearest-neighbor", "exemplar", "prototype"),
        "learners": [],
        "partners": [],
        "member_of": None,
    }


def _described(class_name: str, settings: dict[str, Any], free: dict[str, Any]) -> Description:
    """Format 1 stored no description, so a built-in agent is made again from its settings and asked."""
    address: dict[str, Any] = {"base_url": "http://localhost"} if free.get("base_url") else {}
    if class_name in _KINDS:
        with suppress(InputError):  # a run must open even if its settings would now be refused
            return BUILT_IN_AGENTS[_KINDS[class_name]](**settings, **address).describe()
    return describe_unknown(class_name.rpartition(":")[2])


STEPS: dict[int, Callable[[sqlite3.Connection], None]] = {1: _from_1_to_2}
"""By the format that each step starts from."""
