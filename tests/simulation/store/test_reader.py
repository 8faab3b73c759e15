"""A slow copy of a live store holds pages from several commits. It opens whole, or is refused."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from domains import InputError
from simulation.store import StoredRun
from simulation.store.writer import Writer
from tests.learners import Paid, quick, small_study

STORED = Path(__file__).parents[2] / "stored"
PAGE = 4096


@pytest.fixture(scope="module")
def commits(tmp_path_factory):
    """The bytes of a real run's store after each of its commits."""
    folder, states, commit = tmp_path_factory.mktemp("live"), [], Writer._commit

    def commit_and_copy(writer):
        commit(writer)
        states.append((folder / "run.sqlite").read_bytes())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Writer, "_commit", commit_and_copy)
        quick(small_study({"a": Paid()}, replicates=8, generations=4, stop_on_collapse=False), folder)
    return states


def slow_copy(states, rng):
    """Read the pages in order, as `cp` does, while now and then commits change the file."""
    now, pages = rng.randrange(len(states)), []
    while len(pages) * PAGE < len(states[now]):
        pages.append(states[now][len(pages) * PAGE :][:PAGE])
        if rng.random() < 0.1:
            now = min(now + rng.randint(1, 6), len(states) - 1)
    return b"".join(pages)


def answers_in(data, folder):
    (folder / "run.sqlite").write_bytes(data)
    run = StoredRun.open(folder)
    return tuple(frozenset(run.db.execute(f"SELECT * FROM {table}")) for table in ("answers", "phases"))


def test_a_torn_copy_holds_exactly_the_answers_of_one_commit_or_is_refused(commits, tmp_path):
    whole, rng, refusals = {answers_in(state, tmp_path) for state in commits}, random.Random(0), []
    for _ in range(300):
        try:
            assert answers_in(slow_copy(commits, rng), tmp_path) in whole
        except InputError as error:
            refusals.append(str(error))
    assert all("merge RUN --output COPY" in refusal for refusal in refusals)
    assert any("missing or out of place" in refusal for refusal in refusals)  # SQLite's check passes these


@pytest.mark.parametrize(
    "lost",
    [
        "answers WHERE generation = 1 AND phase = 3 AND position = 1",
        "phases WHERE generation = 1 AND phase = 3",
        "phases WHERE generation > 0",
    ],
)
def test_format_1_is_refused_where_its_tables_disagree(tmp_path, lost):
    shutil.copy(STORED / "format-1-hosted" / "run.sqlite", tmp_path)
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as db, db:
        assert db.execute(f"DELETE FROM {lost}").rowcount
    with pytest.raises(InputError, match="lacks some of its rows"):
        StoredRun.open(tmp_path)
