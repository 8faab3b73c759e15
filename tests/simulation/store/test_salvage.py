"""What is saved of a damaged store goes on to the answers of an unbroken run."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from domains import InputError
from simulation import Results
from simulation.store.salvage import salvage
from tests.learners import Wanderer, quick, small_study

PAGE = 4096
STUDY = small_study({"a": Wanderer()}, replicates=3, generations=12, stop_on_collapse=False)
GENERATIONS = 2 * 3 * 12


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return quick(STUDY, tmp_path_factory.mktemp("whole"))


@pytest.mark.parametrize("harm", ["a lost end", "an overwritten page"])
def test_a_salvaged_run_resumes_to_the_same_answers(whole, tmp_path, harm):
    data = (whole.folder / "run.sqlite").read_bytes()
    damaged = (
        data[: -2 * PAGE] if harm == "a lost end" else data[: -3 * PAGE] + bytes(PAGE) + data[-2 * PAGE :]
    )
    (tmp_path / "run.sqlite").write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        Results(tmp_path)
    assert salvage(tmp_path, tmp_path / "saved") > GENERATIONS / 2
    assert quick(STUDY, tmp_path / "saved").trials.equals(whole.trials)
    assert (tmp_path / "run.sqlite").read_bytes() == damaged


def test_a_chain_is_kept_up_to_its_first_gap(whole, tmp_path):
    with closing(sqlite3.connect(shutil.copy(whole.folder / "run.sqlite", tmp_path))) as db, db:
        db.execute("DELETE FROM phases WHERE chain = 2 AND generation = 5 AND phase = 1")
    assert salvage(tmp_path, tmp_path / "saved") == GENERATIONS - 8
    assert quick(STUDY, tmp_path / "saved").trials.equals(whole.trials)


def test_a_generation_that_lost_part_of_its_game_is_played_again(tmp_path):
    study = small_study({"a": Wanderer()}, vocabulary_sizes=[2], replicates=1, interactions=6)
    trials = quick(study, tmp_path).trials
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as db, db:
        db.execute("DELETE FROM interactions WHERE generation = 3 AND first = 0")
    assert salvage(tmp_path, tmp_path / "saved") == 2
    assert quick(study, tmp_path / "saved").trials.equals(trials)


def test_format_1_is_salvaged_with_its_spending(tmp_path):
    shutil.copy(Path(__file__).parents[2] / "stored" / "format-1-hosted" / "run.sqlite", tmp_path)
    assert salvage(tmp_path, tmp_path / "saved")
    before, after = ([each.usage for each in Results(path).status] for path in (tmp_path, tmp_path / "saved"))
    assert after == before


def test_a_file_with_nothing_to_save_and_an_output_that_holds_a_run_are_refused(whole, tmp_path):
    (tmp_path / "run.sqlite").write_text("not a database at all")
    with pytest.raises(InputError, match="cannot be read"):
        salvage(tmp_path, tmp_path / "saved")
    with pytest.raises(InputError, match="already holds a run"):
        salvage(whole.folder, tmp_path)
