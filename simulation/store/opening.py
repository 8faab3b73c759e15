"""Copying a store into memory, and refusing one that is damaged or that mixes several commits."""

import sqlite3
from contextlib import closing
from pathlib import Path

from simulation.store.migrations import migrate
from simulation.store.schema import (
    APPLICATION_ID,
    FILE_NAME,
    FORMAT_VERSION,
    PENDING_FILE_NAME,
    Rows,
    StoreError,
    all_rows,
    create_tables,
    format_of,
    insert_rows,
    miscounted_tables,
)

LOCK_WAIT_SECONDS = 60

# Phase 3 is production.
_GAP_IN_GENERATIONS = """SELECT chain FROM phases WHERE phase = 3 GROUP BY chain
    HAVING count(*) != max(generation) OR chain NOT IN (SELECT id FROM chains)"""
# Format 1 has no counts of rows, but its tables must agree. A complete phase has all its single answers,
# or none, and a generation has answers or calls only once the one before it is complete.
_GAP_IN_FORMAT_1 = """
    SELECT chain FROM (SELECT chain, generation, phase, count(*) AS answers FROM answers GROUP BY 1, 2, 3)
        JOIN phases USING (chain, generation, phase) WHERE 2 * answers != length(words)
    UNION ALL
    SELECT chain FROM (SELECT chain, generation FROM answers UNION SELECT chain, generation FROM calls) met
        WHERE generation > 1 AND NOT EXISTS (
            SELECT 1 FROM phases WHERE chain = met.chain AND generation = met.generation - 1 AND phase = 3
        )
"""


def pending_rows(folder: Path) -> Rows:
    """The rows that a launch had to set aside, because another program's query locked the store."""
    path = (folder / PENDING_FILE_NAME).resolve()
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", LOCK_WAIT_SECONDS, uri=True)) as db:
            return all_rows(db)
    except sqlite3.OperationalError:
        if path.exists():
            raise
        return {}


def copy_into_memory(folder: Path) -> sqlite3.Connection:
    """The store in the present format, with its pending rows. The files are left as they are."""
    path = folder / FILE_NAME
    copy = sqlite3.connect(":memory:", check_same_thread=False)
    # In this order no row is missed if a running launch moves its pending rows into the store meanwhile.
    pending = pending_rows(folder)
    if path.exists():
        with closing(sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS)) as db:
            db.backup(copy)
    if not copy.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        create_tables(copy)
    if copy.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise StoreError(f"{path} is not an iicll run.")
    if (version := format_of(copy)) > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format {version}, and this iicll reads up to {FORMAT_VERSION}. Upgrade it."
        )
    # The full check compares each table with its index, which a copy of a changing file can set at odds.
    if (verdict := copy.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))
    if version == 1 and (gap := copy.execute(_GAP_IN_FORMAT_1).fetchone()):
        raise sqlite3.DatabaseError(f"chain {gap[0]} lacks some of its rows")
    migrate(copy)
    if tables := miscounted_tables(copy):
        raise sqlite3.DatabaseError(f"rows of `{tables[0]}` are missing or out of place")
    if not set(pending.get("launches", ())) <= set(copy.execute("SELECT * FROM launches")):
        raise StoreError(
            f"{folder / PENDING_FILE_NAME} holds the last answers of a {FILE_NAME} that is no longer beside "
            "it. Put that store back or, to do without those answers, delete this file."
        )
    with copy:
        insert_rows(copy, pending)
    if gap := copy.execute(_GAP_IN_GENERATIONS).fetchone():
        raise sqlite3.DatabaseError(f"chain {gap[0]} lacks some of its rows")
    return copy
