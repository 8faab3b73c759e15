"""Bringing a store of format 1 up to date."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from simulation import Results
from simulation.store import StoredRun
from tests.learners import quick

ROOT = Path(__file__).parents[3]
FIXTURE = ROOT / "tests" / "stored" / "format-1"
KILLED_AT_STATEMENT = """
import os, sqlite3, sys
from tests.learners import quick

folder, fatal = sys.argv[1:]
connect = sqlite3.connect

def watched(path, *arguments, **options):
    db = connect(path, *arguments, **options)
    if str(path).endswith("run.sqlite"):
        db.execute("PRAGMA cache_size = 1")  # so that a transaction spills into the file before its commit
        db.set_trace_callback(lambda statement: fatal in statement and os.kill(os.getpid(), 9))
    return db

sqlite3.connect = watched
quick("tests/stored/format-1/study.toml", folder)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(FIXTURE / "run.sqlite", tmp_path / "old")
    return tmp_path / "old"


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


@pytest.mark.slow
@pytest.mark.parametrize("fatal", ["UPDATE conditions", "PRAGMA user_version = 2", "INTO row_counts"])
def test_a_migration_that_is_killed_half_way_loses_nothing(folder, tmp_path, fatal):
    before = Results(folder).trials
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_STATEMENT, folder, fatal], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL
    assert Results(folder).trials.equals(before)
    assert quick(FIXTURE / "study.toml", folder).trials.equals(quick(FIXTURE / "study.toml", tmp_path).trials)
    assert contents(folder / "run.format-1.sqlite") == contents(FIXTURE / "run.sqlite")


def columns(db):
    tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    query = "SELECT name, type, pk FROM pragma_table_info(?)"
    return {table: db.execute(query, [table]).fetchall() for table in tables}


def test_a_migrated_store_has_the_columns_and_the_records_of_a_new_one(folder, tmp_path):
    migrated = StoredRun.open(folder)
    quick(FIXTURE / "study.toml", tmp_path / "new")
    new = StoredRun.open(tmp_path / "new")
    assert columns(migrated.db) == columns(new.db)
    assert migrated.settings["procedure"].items() >= new.settings["procedure"].items()
    assert [chain.trials for chain in migrated.chains] == [chain.trials for chain in new.chains]
    assert [each.design for each in migrated.conditions.values()] == [
        c.design for c in new.conditions.values()
    ]


def test_a_run_is_backed_up_before_it_is_migrated_and_reading_changes_nothing(folder):
    Results(folder).export()
    assert [path.name for path in folder.glob("*.sqlite")] == ["run.sqlite"]
    for _ in range(2):
        quick(FIXTURE / "study.toml", folder)
        assert contents(folder / "run.format-1.sqlite") == contents(FIXTURE / "run.sqlite")
