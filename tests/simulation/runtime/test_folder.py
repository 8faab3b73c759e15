"""By default a folder belongs to one study."""

import runpy

import pytest

from domains import InputError
from tests.learners import quick

AGENT = '[agents.a]\nkind = "tests.learners:Paid"'
SCRIPT = "from tests.learners import *\nquick(small_study({'a': Paid()}, generations=1), None)"


@pytest.fixture
def place(study_file, tmp_path, monkeypatch):
    """Write `study.toml` into a folder."""
    monkeypatch.chdir(tmp_path)

    def write(folder, generations=1):
        (tmp_path / folder).mkdir(exist_ok=True)
        return study_file(AGENT, f"generations = {generations}").rename(tmp_path / folder / "study.toml")

    return write


def test_a_second_study_of_the_same_name_does_not_get_the_firsts_answers(place, tmp_path):
    first = quick(place("exp1"), None)
    with pytest.raises(InputError, match=r"exp1.study\.toml, which has the same name.*--output"):
        quick(place("exp2"), None)
    assert quick(place("exp2"), "second").finished
    assert quick(place("exp2"), first.folder).status == first.status


def test_a_study_that_was_edited_or_moved_resumes(place, tmp_path, monkeypatch):
    quick(place("exp1"), None)
    calls = quick(place("exp1", generations=2), None).status[0].calls
    (tmp_path / "exp1").rename(tmp_path / "renamed")
    assert quick("renamed/study.toml", None).status[0].calls == calls
    with pytest.raises(InputError, match="same name"):
        quick(place("exp2"), None)

    (tmp_path / "project").mkdir()
    for name in ("renamed", "runs"):
        (tmp_path / name).rename(tmp_path / "project" / name)
    monkeypatch.chdir(tmp_path / "project")
    assert quick("renamed/study.toml", None).status[0].calls == calls


def test_two_scripts_that_name_no_study_do_not_share_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("first.py", "second.py"):
        (tmp_path / name).write_text(SCRIPT)
    for _ in range(2):
        runpy.run_path("first.py", run_name="__main__")
    with pytest.raises(InputError, match="same name"):
        runpy.run_path("second.py", run_name="__main__")
