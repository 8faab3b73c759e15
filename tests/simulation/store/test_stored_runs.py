"""Runs that earlier releases stored must open whole, and extend to the same answers.

Each folder of `tests/stored` holds a study, its `run.sqlite` stopped in mid-generation, and what the release
that made it exported. `extended/` holds that release's exports after it had finished the run and added one
generation (in a naming study, one replicate). No fixture is ever made again: see docs/store.md.
"""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from simulation import Results, run
from simulation.reporting import write_report
from tests.fakes import KEY, FakeGemini, FakeOpenAI

STORED = Path(__file__).parents[2] / "stored"
QUICK = ["format-1-hosted", "format-1-images", "format-1-naming", "format-1-plugins", "format-2-game"]
FIXTURES = ["format-1", "format-1-local", *QUICK]
CHAIN = ["agent", "vocabulary_size", "replicate"]
TRIAL = [*CHAIN, "generation", "phase", "position"]


def copy_of(name, tmp_path):
    """A run's folder that holds the fixture's store and nothing else."""
    folder = tmp_path / "run"
    folder.mkdir()
    shutil.copy(STORED / name / "run.sqlite", folder)
    return folder


def read_trials(folder):
    return pd.read_csv(folder / "trials.csv", dtype=str, keep_default_na=False)


def read_prompts(folder):
    path = folder / "prompts.jsonl"
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    rows = [json.loads(line) for line in lines]
    by_trial = {tuple(row[key] for key in TRIAL): row for row in rows}
    assert len(by_trial) == len(rows)
    return by_trial


def assert_same_exports(results, expected_folder, tolerance):
    """Compare on the columns and keys that the fixture has, since later releases add others."""
    results.export(prompts=True)
    expected = read_trials(expected_folder)
    pd.testing.assert_frame_equal(read_trials(results.folder)[expected.columns], expected)
    found, expected = read_prompts(results.folder), read_prompts(expected_folder)
    assert list(found) == list(expected)
    for trial, row in expected.items():
        if "log_probs" in row:
            row["log_probs"] = pytest.approx(row["log_probs"], rel=0, abs=tolerance)
        assert {key: found[trial][key] for key in row} == row


def assert_same_status(results, expected_folder):
    expected = json.loads((expected_folder / "status.json").read_text())
    for status, figures in zip(results.status, expected, strict=True):
        usage = figures.pop("usage")
        assert {name: getattr(status.usage, name) for name in usage} == usage
        assert {name: getattr(status, name) for name in figures} == pytest.approx(figures)


@pytest.mark.parametrize("name", FIXTURES)
def test_a_stored_run_gives_the_same_trials_prompts_and_scores(name, tmp_path):
    results = Results(copy_of(name, tmp_path))
    assert_same_exports(results, STORED / name, tolerance=0)

    results.write_tables()
    found, expected = (pd.read_csv(folder / "generations.csv") for folder in (results.folder, STORED / name))
    if "carried" not in expected:
        found = found[~found["carried"]].reset_index(drop=True)
    # Beta, and with it the nearest optimal system, moves along a flat part of the bound at no cost.
    steady = expected.columns.difference(["beta", "ib_alignment", "gnid"])
    pd.testing.assert_frame_equal(found[steady], expected[steady], check_dtype=False, rtol=0, atol=0.001)
    fitted = expected.columns.difference(steady)
    pd.testing.assert_frame_equal(found[fitted], expected[fitted], rtol=0.01, atol=0.01)

    if name == "format-1":
        assert [(status.answered, status.calls) for status in results.status] == [(24, 0), (24, 0), (15, 15)]
    else:
        assert_same_status(results, STORED / name)
    assert (results.folder / "run.sqlite").read_bytes() == (STORED / name / "run.sqlite").read_bytes()


def test_stored_pictures_are_exported_as_they_were_shown(tmp_path):
    folder = copy_of("format-1-images", tmp_path)
    Results(folder).export(prompts=True)
    shown = {path.read_bytes() for path in (STORED / "format-1-images" / "pictures").iterdir()}
    assert {path.read_bytes() for path in (folder / "images").glob("*.png")} == shown


@pytest.mark.slow
@pytest.mark.parametrize("name", FIXTURES)
def test_a_stored_run_gets_a_report(name, tmp_path):
    folder = copy_of(name, tmp_path)
    page = write_report([Results(folder)]).read_text(encoding="utf-8")
    for agent in read_trials(STORED / name)["agent"].unique():
        assert agent.partition("[")[0] in page
    assert (folder / "run.sqlite").read_bytes() == (STORED / name / "run.sqlite").read_bytes()


@pytest.mark.parametrize("name", [*QUICK, pytest.param("format-1-local", marks=pytest.mark.slow)])
def test_a_stored_run_extends_to_the_same_answers(name, tmp_path, monkeypatch):
    monkeypatch.setenv("STORED_RUN_KEY", KEY)
    folder = copy_of(name, tmp_path)
    calls_before = sum(status.calls for status in Results(folder).status)
    study = shutil.copytree(STORED / name, tmp_path / "study") / "study.toml"
    text = study.read_text(encoding="utf-8")
    key = "replicates" if "[naming]" in text else "generations"
    text = re.sub(rf"{key} = (\d+)", lambda match: f"{key} = {int(match[1]) + 1}", text)
    with FakeGemini() as gemini, FakeOpenAI() as openai:
        addresses = {"http://127.0.0.1:1": gemini.url, "http://127.0.0.1:2": openai.url}
        text = re.sub(r"http://127\.0\.0\.1:\d", lambda match: addresses[match[0]], text)
        study.write_text(text, encoding="utf-8")
        results = run(study, folder, progress=False, report=False)

    assert results.finished
    # A local model's log-probabilities differ a little between processors.
    assert_same_exports(results, STORED / name / "extended", tolerance=0.002)
    assert_same_status(results, STORED / name / "extended")
    calls_after = sum(status.calls for status in results.status)
    assert len(gemini.calls) + len(openai.calls) == calls_after - calls_before


def test_the_first_stored_run_resumes_to_the_answers_of_a_fresh_one(tmp_path):
    study = STORED / "format-1" / "study.toml"
    resumed = run(study, copy_of("format-1", tmp_path), progress=False, report=False)
    assert resumed.trials.equals(run(study, tmp_path / "fresh", progress=False, report=False).trials)
