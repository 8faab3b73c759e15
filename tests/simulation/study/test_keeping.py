"""A run's folder is enough for a co-author to extend it."""

import shutil

import pytest
from PIL import Image

from domains import InputError
from simulation import Results, merge
from simulation.cli.inputs import score_inputs
from simulation.files import check_named_outputs
from simulation.study import keeping
from tests.learners import quick

PLUG_IN = """
from pathlib import Path
from agents import Agent, Choice

class Shifted(Agent):
    free_settings = ("diary",)

    def __init__(self, shift: Path, key_file: Path, diary: Path):
        self.shift = int(shift.read_text())

    async def choose(self, trial):
        from helpers.picking import pick
        return Choice(pick(trial, self.shift))
"""
STUDY = """
[domain]
kind = "table"
path = "../data/points.csv"
id = "name"
features = ["x"]
image = "picture"
sigma = 1

[agents.mine]  # it's "mine"
kind = "shifted:Shifted"
key_file = "{private}"
diary = "diary.txt"
sweep = {{ shift = ["one.txt", "two.txt"] }}
tags = {{ family = "notes" }}

[agents.nn]
kind = "nearest-neighbor"

[agents.relay]
kind = "mixed"
learners = ["nn"]

[chains]
vocabulary_sizes = [2]
replicates = 1
generations = 2
examples_per_word = 2

[scoring]
references = [{{ path = '{people}', columns = {{ label = "said" }} }}]
"""


@pytest.mark.slow
def test_a_co_author_extends_a_run_from_its_folder_alone(tmp_path, cli):
    lab, private = tmp_path / "lab", tmp_path / "private.txt"
    private.write_text("not for co-authors")
    files = {
        "data/points.csv": "name,x,picture\n" + "".join(f"p{i},{i},pictures/{i}.png\n" for i in range(6)),
        "people.csv": "stimulus,said\n" + "".join(f"p{i},{'ab'[i > 2]}\n" for i in range(6)),
        "work/one.txt": "1",
        "work/two.txt": "2",
        "work/diary.txt": "not for co-authors",
        "work/notes/draft.txt": "not for co-authors",
        "work/shifted.py": PLUG_IN,
        "work/helpers/picking.py": "from .rule import N\npick = lambda t, s: t.labels[t.position // s % N]",
        "work/helpers/rule.py": "N = 2",
        "work/first.toml": STUDY.format(people=lab / "people.csv", private=private),
    }
    for name, text in files.items():
        (lab / name).parent.mkdir(parents=True, exist_ok=True)
        (lab / name).write_text(text)
    (lab / "data/pictures").mkdir()
    for index in range(6):
        Image.new("L", (4, 4), 40 * index).save(lab / f"data/pictures/{index}.png")
    cli("run", "lab/work/first.toml", "--output", "original", "--no-report")
    sent = merge([tmp_path / "original"], tmp_path / "sent", report=False).folder
    shutil.rmtree(lab)
    shutil.rmtree(tmp_path / "original")

    assert not any(b"not for co-authors" in path.read_bytes() for path in sent.rglob("*") if path.is_file())
    assert len(list(sent.rglob("*.png"))) == 6
    study = sent / "first.toml"
    study.write_text(study.read_text().replace("generations = 2", "generations = 3"))
    cli("run", study, "--no-report")
    assert list(Results(sent).final.generation) == [3] * 4
    assert not (tmp_path / "runs").exists()


def test_the_copy_follows_accepted_changes_and_never_replaces_an_edit(study_file, tmp_path):
    path, kept = study_file('[agents.nn]\nkind = "nearest-neighbor"'), tmp_path / "out/study.toml"
    for generations in (3, 4):
        path.write_text(path.read_text().replace("generations = 3", f"generations = {generations}"))
        quick(path, kept.parent)
        assert kept.read_text() == path.read_text()
    path.write_text(f"seed = 2\n{path.read_text()}")
    with pytest.raises(InputError, match="seed"):
        quick(path, kept.parent)
    assert "seed" not in kept.read_text()
    path.write_text(kept.read_text())
    kept.write_text("# edited")
    assert quick(path, kept.parent).finished
    assert kept.read_text() == "# edited"


def test_keys_are_blanked_and_large_inputs_are_only_named(study_file, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_API_KEY", "made-up-0123456789")
    monkeypatch.setattr(keeping, "MOST_BYTES", 10)
    (tmp_path / "us.csv").write_text("stimulus,label\n" + "".join(f"s{i},{i % 2}\n" for i in range(20)))
    rest = '[scoring]\nreferences = ["us.csv"]  # made-up-0123456789'
    quick(study_file('[agents.nn]\nkind = "nearest-neighbor"', rest=rest), tmp_path / "out")
    text = (tmp_path / "out/study.toml").read_text()
    assert "made-up" not in text
    assert '# Not copied there: "us.csv"' in text


def test_a_key_in_a_plug_ins_file_of_settings_is_blanked(study_file, tmp_path):
    (tmp_path / "service.yaml").write_text("header: Bearer made-up-0123456789\nretries: 3\n")
    agent = '[agents.a]\nkind = "tests.learners:Configured"\nconfig = "service.yaml"'
    quick(study_file(agent), tmp_path / "out")
    assert (tmp_path / "out/study.inputs/service.yaml").read_text() == "header: Bearer [key]\nretries: 3\n"


def test_a_merge_keeps_both_study_files(study_file, tmp_path):
    for name in "ab":
        quick(study_file(f'[agents.{name}]\nkind = "nearest-neighbor"'), tmp_path / name)
    merge([tmp_path / "a", tmp_path / "b"], tmp_path / "both", report=False)
    assert "agents.a" in (tmp_path / "both/study.toml").read_text()
    assert "agents.b" in (tmp_path / "both/study-2.toml").read_text()


@pytest.mark.parametrize("name", ["study.toml", "study.inputs/data/points.csv"])
def test_scoring_a_run_does_not_replace_the_study_that_it_keeps(tmp_path, name):
    kept = tmp_path / name
    kept.parent.mkdir(parents=True, exist_ok=True)
    kept.write_text("the only copy")
    with pytest.raises(InputError, match="would replace an input"):
        check_named_outputs([kept], score_inputs([str(tmp_path)], None))


def test_a_study_sent_with_its_store_alone_goes_on_in_that_store(study_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick(study_file('[agents.a]\nkind = "tests.learners:Wanderer"'), tmp_path / "run")
    (tmp_path / "sent").mkdir()
    for name in ("run.sqlite", "study.toml"):
        shutil.copy(tmp_path / "run" / name, tmp_path / "sent")
    assert quick(tmp_path / "sent" / "study.toml", None).folder == tmp_path / "sent"
    assert not (tmp_path / "runs").exists()
