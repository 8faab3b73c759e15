"""Saving what can still be read of a damaged store."""

import sqlite3
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from simulation.files import replacing
from simulation.store.merging import CHAIN_TABLES
from simulation.store.migrations import migrate
from simulation.store.reader import StoredRun
from simulation.store.records import ChainRecord
from simulation.store.schema import APPLICATION_ID, FILE_NAME, TABLES, StoreError, format_of, recount_rows


def salvage(folder: str | Path, output: str | Path) -> int:
    """Write into `output` each chain's generations up to its first damaged one, and return their number.

    The damaged store is only read. Running the study in `output` then asks the rest again.
    """
    source, target = Path(folder).resolve() / FILE_NAME, Path(output) / FILE_NAME
    if target.exists():
        raise StoreError(f"{output} already holds a run, and is left as it is. Choose a new folder.")
    db = sqlite3.connect(":memory:")
    try:
        with closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as damaged:
            _copy_readable_rows(damaged, db)
        migrate(db)
        run = StoredRun(db)
        run.snapshot("geometry")
        with db:
            for table in CHAIN_TABLES:
                db.execute(f"DELETE FROM {table} WHERE chain NOT IN (SELECT id FROM chains)")
            kept = sum(_cut_at_first_gap(run, chain) for chain in run.chains)
            recount_rows(db)
    except (sqlite3.Error, KeyError, TypeError, ValueError) as error:
        raise StoreError(
            f"{source} has lost its settings, so its answers cannot be read: {error!r}"
        ) from error
    with replacing(target, named_by_user=True) as partial, closing(sqlite3.connect(partial)) as saved:
        db.backup(saved)
    return kept


def _copy_readable_rows(damaged: sqlite3.Connection, db: sqlite3.Connection) -> None:
    damaged.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file that has lost its end
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {format_of(damaged)}")
    with db:
        for name, definition in damaged.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"):
            db.execute(definition)
            rows = _readable_rows(damaged, name) if name in TABLES else []
            if name in ("calls", "launches"):  # the next one is numbered by counting these
                rows = [(number, *row[1:]) for number, row in enumerate(sorted(rows, key=lambda r: r[0]), 1)]
            for row in rows:
                db.execute(f"INSERT OR IGNORE INTO {name} VALUES ({','.join('?' * len(row))})", row)


def _readable_rows(damaged: sqlite3.Connection, table: str) -> list[tuple[Any, ...]]:
    """Read a table from each end, as far as the damage."""
    backwards = "1 DESC, 2 DESC, 3 DESC, 4 DESC" if table == "answers" else "rowid DESC"
    rows: dict[tuple[Any, ...], None] = {}
    for order in ("", f"ORDER BY {backwards}"):
        with suppress(sqlite3.DatabaseError):
            for row in damaged.execute(f"SELECT * FROM {table} NOT INDEXED {order}"):
                rows[row] = None
    return list(rows)


def _cut_at_first_gap(run: StoredRun, chain: ChainRecord) -> int:
    """Delete a chain's rows from its first incomplete generation on. Return how many generations are left."""
    design = run.conditions[chain.condition].design
    phases = defaultdict(set)
    for generation, code in run.db.execute(
        "SELECT generation, phase FROM phases WHERE chain = ?", [chain.id]
    ):
        phases[generation].add(run.phase_names[code])
    query = "SELECT generation, sum(length(targets)) / 2 FROM interactions WHERE chain = ? GROUP BY 1"
    interactions = dict(run.db.execute(query, [chain.id]))
    gap = 1 if design.is_naming or phases[0] else 0
    while phases[gap] >= set(design.phases) and interactions.get(gap, 0) == design.interactions:
        gap += 1
    for table in CHAIN_TABLES:
        run.db.execute(f"DELETE FROM {table} WHERE chain = ? AND generation >= ?", [chain.id, gap])
    return max(gap - 1, 0)
