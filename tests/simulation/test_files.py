"""No command replaces an input, or a file that iicll did not write."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from domains import InputError
from simulation import Results, run
from simulation.analysis.results import TABLES
from simulation.cli.commands import app
from simulation.files import replacing, write_csv
from simulation.reporting import gallery, write_report
from simulation.store.migrations import migrate
from tests.learners import Reader, Spy, quick, small_study

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored"
MINE = b"agent,generation,my notes\nnn,1,keep this\n"
PEOPLE = "stimulus,label\n" + "".join(f"i{index},{'aaabbb'[index]}\n" for index in range(6))


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def hidden(folder):
    return [path.name for path in folder.rglob(".*")]


def put_mine(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(MINE)


@pytest.fixture
def old_run(tmp_path):
    """A run over pictures, as the first release left it."""
    folder = tmp_path / "old"
    folder.mkdir()
    for name in ("run.sqlite", "trials.csv", "prompts.jsonl", "generations.csv"):
        shutil.copy(STORED / "format-1-images" / name, folder)
    return folder


@pytest.fixture(autouse=True)
def _one_figure(monkeypatch):
    plan_figures = gallery.plan_figures
    monkeypatch.setattr(gallery, "plan_figures", lambda comparison: plan_figures(comparison)[:1])


@pytest.mark.parametrize(
    "name",
    [
        *(f"{table}.csv" for table in TABLES),
        *("report.html", "events.jsonl", "run.lock", "figures", "figures/plane.png", "figures/chains-2.pdf"),
    ],
)
def test_run_refuses_a_users_file_before_it_asks_anything(tmp_path, name):
    put_mine(tmp_path / name)
    spy = Spy()
    with pytest.raises(InputError, match=f"holds {name}, which iicll did not write"):
        run(small_study({"spy": spy}), tmp_path, progress=False)
    assert not spy.trials
    assert contents(tmp_path) == {tmp_path / name: MINE}


def test_a_users_other_files_do_not_hinder_a_run(tmp_path):
    mine = [tmp_path / name for name in ("trials.csv", "figures/mine.png", ".deadbeef.notes.csv")]
    for path in mine:
        put_mine(path)
    for _ in range(2):
        run(small_study({"spy": Spy()}), tmp_path, progress=False)
    assert [path.read_bytes() for path in mine] == [MINE] * 3


@pytest.mark.parametrize("name", ["trials.csv", "prompts.jsonl"])
def test_export_refuses_a_users_file_and_writes_nothing(tmp_path, name):
    results = quick(small_study({"lm": Reader()}), tmp_path)
    put_mine(tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        results.export(prompts=True)
    assert contents(tmp_path) == before


def test_export_keeps_a_picture_that_was_edited(old_run):
    Results(old_run).export(prompts=True)
    picture = next((old_run / "images").iterdir())
    put_mine(picture)
    with pytest.raises(InputError, match=picture.name):
        Results(old_run).export(prompts=True)
    assert picture.read_bytes() == MINE


@pytest.mark.parametrize("name", ["summary.csv", "report.html", "figures/plane.pdf"])
def test_an_output_that_was_edited_is_the_users(old_run, name):
    command("report", old_run)
    with (old_run / name).open("ab") as file:
        file.write(b"my addition\n")
    before = contents(old_run)
    with pytest.raises(InputError, match=name):
        command("report", old_run)
    assert contents(old_run) == before
    (old_run / name).unlink()
    assert command("report", old_run).exit_code == 0


def test_a_report_leaves_another_runs_folder_as_it_was(old_run, tmp_path):
    other = quick(small_study({"spy": Spy()}), tmp_path / "other").folder
    before = contents(other)
    with pytest.raises(InputError, match="holds a run"):
        command("report", old_run, "--output", other)
    with pytest.raises(InputError, match="holds a run"):
        Results(old_run).write_tables(other)
    assert contents(other) == before


def test_a_table_of_ours_that_a_user_copied_elsewhere_is_theirs(old_run, tmp_path):
    (tmp_path / "paper").mkdir()
    shutil.copy(old_run / "generations.csv", tmp_path / "paper")
    with pytest.raises(InputError, match=r"generations\.csv"):
        command("report", old_run, "--output", tmp_path / "paper")
    assert len(contents(tmp_path / "paper")) == 1


def test_the_outputs_of_the_first_release_are_ours(old_run):
    beginnings = {
        "summary.csv": "agent,generation,chains,share_collapsed,words_used,words_used_low\n",
        "differences.csv": "agent,other,generation,pairs,words_used,words_used_low\n",
        "rotations.csv": "agent,vocabulary_size,replicate,generation,null,rotation,delta_efficiency_loss\n",
        "report.html": '<!doctype html>\n<html lang="en">\n<head>\n<title>old: iicll report</title>\n',
        "figures/plane.png": "iicll figure plane.png",
    }
    (old_run / "figures").mkdir()
    for name, text in beginnings.items():
        (old_run / name).write_text(text)
    command("report", old_run)
    command("export", old_run, "--prompts")
    assert all((old_run / name).stat().st_size > len(text) for name, text in beginnings.items())


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("edit", [lambda t: t.assign(my_note="keep"), lambda t: t.iloc[:, :-1]])
def test_without_the_record_a_table_with_other_columns_is_the_users(tmp_path, name, edit):
    quick(small_study({"spy": Spy()}), tmp_path)
    (tmp_path / "iicll-files.txt").unlink()
    path, spy = tmp_path / f"{name}.csv", Spy()
    edit(pd.read_csv(path)).to_csv(path, index=False)
    edited = path.read_bytes()
    with pytest.raises(InputError, match=f"holds {name}.csv, which"):
        Results(tmp_path).write_tables()
    with pytest.raises(InputError, match=f"holds {name}.csv, which"):
        quick(small_study({"spy": spy}, generations=4), tmp_path)
    assert (path.read_bytes(), spy.trials) == (edited, [])


def test_without_the_record_unedited_tables_hinder_no_run(tmp_path):
    quick(small_study({"spy": Spy()}), tmp_path)
    (tmp_path / "iicll-files.txt").unlink()
    quick(small_study({"spy": Spy(), "other": Spy()}), tmp_path)
    assert set(pd.read_csv(tmp_path / "summary.csv")["agent"]) == {"spy", "other"}


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_first_release_table_is_ours_after_a_migration_unless_it_gained_a_column(tmp_path, is_edited):
    for name in ("run.sqlite", "generations.csv"):  # its last columns are tags
        shutil.copy(STORED / "format-1-plugins" / name, tmp_path)
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as db:
        migrate(db)
    path = tmp_path / "generations.csv"
    if is_edited:
        pd.read_csv(path).assign(my_note="keep").to_csv(path, index=False)
    with pytest.raises(InputError, match=r"generations\.csv") if is_edited else nullcontext():
        Results(tmp_path).write_tables()
    assert ("my_note" if is_edited else "carried") in pd.read_csv(path)


def test_a_first_release_table_is_ours_whichever_version_was_installed_beside_its_code(tmp_path):
    for name in ("run.sqlite", "generations.csv"):
        shutil.copy(STORED / "format-1-plugins" / name, tmp_path)
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as db, db:
        db.execute("UPDATE launches SET json = json_set(json, '$.versions.iicll', '0.2.0')")
    Results(tmp_path).write_tables()
    assert "carried" in pd.read_csv(tmp_path / "generations.csv")


def test_a_moved_folder_keeps_its_record(old_run, tmp_path):
    write_report([Results(old_run)])
    write_csv(old_run / "new.csv", [pd.DataFrame({"x": [1]})])
    moved = shutil.copytree(old_run, tmp_path / "moved")
    write_csv(moved / "new.csv", [pd.DataFrame({"x": [2]})])
    assert (moved / "new.csv").read_text() == "x\n2\n"


@pytest.fixture
def scoring_folder(tmp_path, old_run, monkeypatch):
    shutil.copytree(STORED / "format-1-images" / "pictures", tmp_path / "pictures")
    shutil.copy(STORED / "format-1-images" / "pictures.csv", tmp_path)
    for name in ("x.csv", "h.csv", "theirs.csv"):
        (tmp_path / name).write_text(PEOPLE)
    (tmp_path / "need.csv").write_text("stimulus,need\n" + "".join(f"i{index},1\n" for index in range(6)))
    (tmp_path / "learner.py").write_text("# A plug-in.\n")
    (tmp_path / "config.toml").write_text(
        '[domain]\nkind = "table"\npath = "pictures.csv"\nid = "name"\nimage = "file"\n'
        'coordinates = ["shade"]\nsigma = 1\n'
        '[agents.mine]\nkind = "learner:Mine"\n[scoring]\nreferences = ["theirs.csv"]\n'
    )
    (tmp_path / "link.csv").symlink_to("h.csv")
    shutil.copy(old_run / "run.sqlite", tmp_path / "backup.db")
    monkeypatch.chdir(tmp_path)
    return tmp_path


SCORE = ("score", "x.csv", "--config", "config.toml", "--reference", "h.csv", "--need", "need.csv")


@pytest.mark.parametrize("option", ["--output", "--rotations"])
@pytest.mark.parametrize(
    "name",
    [
        *("x.csv", "h.csv", "pictures/../h.csv", "link.csv", "need.csv", "config.toml", "theirs.csv"),
        *("pictures.csv", "pictures/3.png", "learner.py", "old/run.sqlite", "old/run.sqlite-journal"),
        "backup.db",
    ],
)
def test_score_never_replaces_an_input_or_a_store(scoring_folder, option, name):
    before = contents(scoring_folder)
    with pytest.raises(InputError, match="would replace an input"):
        command(*SCORE, option, name)
    assert contents(scoring_folder) == before


def test_rescoring_never_replaces_what_the_run_was_made_from(tmp_path, monkeypatch):
    home = tmp_path / "home"
    files = {
        "points.csv": "id,x\n" + "".join(f"s{i},{i}\n" for i in range(4)),
        "lab.csv": "stimulus,label\ns0,ka\ns1,po\n",
        "rescored_base.py": "from agents import NearestNeighborAgent\n",
        "rescored.py": "import rescored_base\nclass Mine(rescored_base.NearestNeighborAgent): pass\n",
        "s.toml": '[domain]\nkind = "table"\npath = "points.csv"\nid = "id"\nfeatures = ["x"]\nsigma = 1\n'
        '[agents.mine]\nkind = "rescored:Mine"\n[scoring]\nreferences = ["lab.csv"]\n'
        "[chains]\nvocabulary_sizes = [2]\nexamples_per_word = 1\nreplicates = 1\ngenerations = 1\n",
    }
    home.mkdir()
    for name, text in files.items():
        (home / name).write_text(text)
    folder = tmp_path / "out"
    command("run", str(home / "s.toml"), "--output", str(folder), "--no-report")
    moved = shutil.copytree(home, tmp_path / "moved")
    for place, working_folder in [(home, tmp_path), (moved, moved)]:
        monkeypatch.chdir(working_folder)
        for name in files:
            with pytest.raises(InputError, match="would replace an input"):
                command("score", str(folder), "--output", str(place / name))
    put_mine(home / "scores.csv")
    command("score", str(folder), "--output", str(home / "scores.csv"))


def test_rescoring_a_first_release_run_finds_its_study_by_name(scoring_folder):
    name = Results("old").stored.launches[0]["study"]
    Path("config.toml").rename(f"{name}.toml")
    with pytest.raises(InputError, match="would replace an input"):
        command("score", "old", "--output", "pictures.csv")


def test_the_first_releases_differences_of_a_single_agent_are_ours(old_run):
    (old_run / "differences.csv").write_text("agent,other,generation,pairs\n")
    Results(old_run).write_tables()
    assert (old_run / "slopes.csv").exists()


def test_score_writes_no_csv_under_a_workbooks_name(scoring_folder):
    with pytest.raises(InputError, match="writes CSV text"):
        command(*SCORE, "--output", "out.XLSX")


def test_score_replaces_the_very_file_that_was_named_and_adds_no_other(scoring_folder):
    put_mine(scoring_folder / "scores.csv")
    before = set(contents(scoring_folder))
    with pytest.raises(InputError, match="its own name"):
        command(*SCORE, "--output", "scores.csv", "--rotations", "./scores.csv")
    command(*SCORE, "--output", "scores.csv")
    assert "efficiency_loss" in pd.read_csv("scores.csv")
    assert set(contents(scoring_folder)) == before


def test_a_killed_writers_partial_file_is_deleted_and_a_live_ones_is_not(old_run):
    script = (
        "import sys, pathlib, simulation.files\n"
        "with simulation.files.replacing(pathlib.Path(sys.argv[1])) as partial:\n"
        "    partial.write_text('half')\n"
        "    print(flush=True)\n"
        "    input()\n"
    )
    arguments = [sys.executable, "-c", script, old_run / "prompts.jsonl"]
    with subprocess.Popen(arguments, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        under_way = hidden(old_run)
        Results(old_run).export()
        assert hidden(old_run) == under_way != []
        writer.kill()
    (old_run / ".0a1b2c3d.prompts.jsonl").write_text("as the first release named its partial files")
    Results(old_run).export()
    assert hidden(old_run) == []


def test_a_failed_write_keeps_the_earlier_file_and_it_is_still_ours(tmp_path):
    path = tmp_path / "new.txt"
    for text in ("first", "second"):
        with replacing(path) as partial:
            partial.write_text(text)
        with pytest.raises(InputError, match="intact"), replacing(path) as partial:
            (partial / "impossible").write_text("lost")
        assert path.read_text() == text
    assert hidden(tmp_path) == []


def test_a_table_keeps_all_its_digits_whatever_numpy_is_set_to_print(tmp_path):
    with np.printoptions(legacy="1.13"):  # as after `import colour`
        write_csv(tmp_path / "table.csv", [pd.DataFrame({"loss": [1 / 3]})])
    assert (tmp_path / "table.csv").read_text() == "loss\n0.3333333333333333\n"
