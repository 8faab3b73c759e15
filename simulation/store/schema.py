"""The format of `run.sqlite`. docs/store.md describes it; a change needs a new version and a migration."""

import io
import json
import sqlite3
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from domains import InputError
from domains.stimuli import Integers

FILE_NAME = "run.sqlite"
# Rows wait in this file, which has the same tables, while another program's query locks the store.
PENDING_FILE_NAME = "run.pending.sqlite"
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"IICL")
INDEX = np.dtype("<u2")
ROWS_PER_STATEMENT = 2000

Rows: TypeAlias = Mapping[str, Sequence[Sequence[Any]]]
"""Rows by the name of their table."""

TABLES = {
    "settings": "(name TEXT PRIMARY KEY, json TEXT)",
    "snapshots": "(name TEXT PRIMARY KEY, npz BLOB)",
    "launches": "(id INTEGER PRIMARY KEY, json TEXT)",
    "displays": """(digest TEXT, stimulus INT, text TEXT, image BLOB, mime_type TEXT,
        PRIMARY KEY (digest, stimulus))""",
    "conditions": "(id INTEGER PRIMARY KEY, json TEXT)",
    "chains": """(id INTEGER PRIMARY KEY, condition INT, replicate INT, labels TEXT, generations INT,
        stopped TEXT, size INT, trials INT)""",
    "phases": """(chain INT, generation INT, phase INT, stimuli BLOB, words BLOB,
        PRIMARY KEY (chain, generation, phase))""",
    "answers": """(chain INT, generation INT, phase INT, position INT, stimulus INT, word INT, log_probs TEXT,
        model_version TEXT, probabilities TEXT, seat INT,
        PRIMARY KEY (chain, generation, phase, position)) WITHOUT ROWID""",
    "interactions": """(chain INT, generation INT, first INT, targets BLOB, words BLOB, candidates BLOB,
        chosen BLOB, PRIMARY KEY (chain, generation, first))""",
    "calls": """(id INTEGER PRIMARY KEY, condition INT, chain INT, generation INT, phase INT, position INT,
        time REAL, outcome TEXT, estimated INT, input INT, output INT, thinking INT, cached INT)""",
}


class StoreError(InputError):
    """The run's file cannot be read or written."""


def format_of(db: sqlite3.Connection) -> int:
    """The store's format version, or 0 for a file with nothing in it."""
    return db.execute("PRAGMA user_version").fetchone()[0]


def create_tables(db: sqlite3.Connection) -> None:
    with db:
        db.execute("BEGIN")
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        for name, columns in TABLES.items():
            db.execute(f"CREATE TABLE {name} {columns}")
        # Each commit brings this up to date, so a copy that mixes the pages of several commits shows.
        db.execute("CREATE TABLE row_counts (name TEXT PRIMARY KEY, rows INT)")
        recount_rows(db)


def recount_rows(db: sqlite3.Connection) -> None:
    for name in TABLES:
        db.execute(f"INSERT OR REPLACE INTO row_counts SELECT ?, count(*) FROM {name}", [name])


def miscounted_tables(db: sqlite3.Connection) -> list[str]:
    """The tables that hold more or fewer rows than the last commit left in them."""
    counts = dict(db.execute("SELECT * FROM row_counts"))
    return [
        name
        for name in TABLES
        if name in counts and counts[name] != db.execute(f"SELECT count(*) FROM {name}").fetchone()[0]
    ]


def insert_rows(db: sqlite3.Connection, tables: Rows) -> None:
    """Insert or replace rows, within the caller's transaction."""
    for name, rows in tables.items():
        # Many rows go into one statement, because `executemany` gives up the interpreter lock at each row,
        # and a busy event loop then keeps it for milliseconds.
        for first in range(0, len(rows), ROWS_PER_STATEMENT):
            some = rows[first : first + ROWS_PER_STATEMENT]
            slots = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            values = list(chain.from_iterable(some))
            new = db.execute(f"INSERT OR IGNORE INTO {name} VALUES {slots}", values).rowcount
            if new < len(some):
                db.execute(f"INSERT OR REPLACE INTO {name} VALUES {slots}", values)
            db.execute("UPDATE row_counts SET rows = rows + ? WHERE name = ?", [new, name])


def all_rows(db: sqlite3.Connection) -> Rows:
    with db:
        db.execute("BEGIN")
        return {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in TABLES if format_of(db)}


def pack(indices: ArrayLike) -> bytes:
    return np.asarray(indices, INDEX).tobytes()


def unpack(blob: bytes) -> Integers:
    return np.frombuffer(blob, INDEX)


def to_json(value: Any) -> str:
    """A script's settings may hold NumPy's numbers."""
    return json.dumps(value, default=lambda number: number.item())


def to_npz(fields: Mapping[str, Any]) -> bytes:
    """A record's arrays, with its other fields as JSON under the name `json`."""
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    rest = to_json({name: value for name, value in fields.items() if name not in arrays})
    buffer = io.BytesIO()
    np.savez(buffer, json=np.array(rest), allow_pickle=False, **arrays)
    return buffer.getvalue()


def from_npz(data: bytes) -> dict[str, Any]:
    arrays = dict(np.load(io.BytesIO(data)))
    rest = json.loads(str(arrays.pop("json")))
    return {name: tuple(v) if isinstance(v, list) else v for name, v in rest.items()} | arrays
