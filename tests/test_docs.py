"""The manual's snippets and the ready-made studies, run as a reader would run them."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from attrs import evolve
from typer.main import get_command
from typer.testing import CliRunner

from agents import AgentStopped
from agents.local.loading import hub
from simulation import load_study, plan
from simulation.cli.commands import app
from tests.learners import quick

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = "python -m simulation "
ANY_COMMAND = r"python -m simulation ([a-z][^`\n]*)"
LINK = r"\]\((?!https?:)([^)#]*)#?([^)]*)\)"
SOURCE_PATH = r"[` ]((?:agents|benchmarks|domains|metrics|runs(?!/out)|simulation|tests)/[\w/.-]*[a-z/])"
SMALL_MODELS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolVLM-256M-Instruct",
    "openai-community/gpt2",
)


@pytest.fixture(autouse=True)
def _only_small_models_and_no_keys(monkeypatch):
    """The hub is out of reach for the large models, as on a machine with no network."""

    def unless_large(function):
        def call(model, *arguments):
            if model not in SMALL_MODELS:
                raise AgentStopped(f"Cannot reach {model}.")
            return function(model, *arguments)

        return call

    for name in ("resolve", "matching_revisions"):
        monkeypatch.setattr(hub, name, unless_large(getattr(hub, name)))
    for name in ("GEMINI_API_KEY", "GOOGLE_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)


def pages_with(pattern):
    """Parametrize a test with the pages that give it something to check."""
    pages = [page for page in PAGES if re.search(pattern, page.read_text(), re.MULTILINE)]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pages_with(LINK)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(LINK, page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pages_with(SOURCE_PATH)
def test_the_files_that_a_page_names_exist(page):
    assert [path for path in re.findall(SOURCE_PATH, page.read_text()) if not (ROOT / path).exists()] == []


@pages_with(ANY_COMMAND)
def test_a_pages_commands_exist_with_their_options(page):
    """This covers the commands that are too costly to run."""
    program = get_command(app)
    for line in re.findall(ANY_COMMAND, page.read_text()):
        name, *arguments = shlex.split(line, comments=True)
        program.commands[name].make_context(name, arguments)


def test_the_readme_lists_every_page():
    linked = {file for file, _ in re.findall(LINK, (ROOT / "README.md").read_text())}
    assert {f"docs/{page.name}" for page in PAGES[1:]} - linked == set()


@pytest.mark.slow
def test_the_readmes_first_command_writes_the_report_that_it_names(tmp_path):
    readme = (ROOT / "README.md").read_text()
    first, second = (line.split()[0] for line in BLOCK.search(readme)[3].splitlines())
    assert os.access(ROOT / second, os.X_OK)
    shutil.copy(ROOT / first, tmp_path)
    shutil.copy(ROOT / "chain.toml", tmp_path)
    programs = tmp_path / ".venv" / "bin"  # this environment stands in for the one that it would install
    programs.mkdir(parents=True)
    for name in ("iicll", "python"):
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        (programs / name).chmod(0o755)
    without_data = os.environ | {"IICLL_DATA": str(tmp_path / "none")}
    subprocess.run([first], cwd=tmp_path, env=without_data, check=True)
    assert (tmp_path / re.search(r"`(\S+/report.html)`", readme)[1]).exists()


def test_the_architecture_lists_every_folder():
    listing = BLOCK.search((ROOT / "docs" / "architecture.md").read_text())[3]
    listed = set(re.findall(r"^  (\w+)/", listing, re.MULTILINE))
    folders = [*ROOT.glob("simulation/*/__init__.py"), *ROOT.glob("agents/*/__init__.py")]
    assert listed == {path.parent.name for path in folders}


@pages_with(r"^```(toml|console|python$)")
@pytest.mark.slow
def test_a_pages_snippets_run_in_order(page, public_data, tmp_path, monkeypatch, capsys):
    """A block with a title is a file to save. `toml` is planned, and `python` and `console` are run.

    An `output` block is what the Python before it prints.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(ROOT / "chain.toml", tmp_path)
    shutil.copytree(ROOT / "runs", tmp_path / "runs", ignore=shutil.ignore_patterns("out"))
    names = {"__name__": "__main__"}
    snippets_run = 0
    for language, title, text in BLOCK.findall(page.read_text()):
        if title or language == "toml":
            Path(title or "snippet.toml").write_text(text)
        if language == "toml":
            assert plan(title or "snippet.toml").forecasts
        elif language == "python" and not title:
            capsys.readouterr()
            exec(compile(text, str(page), "exec"), names)
        elif language == "output":
            assert capsys.readouterr().out.split() == text.split()
        elif language == "console":
            for line in text.splitlines():
                assert line.startswith(COMMAND)
                result = CliRunner().invoke(app, shlex.split(line.removeprefix(COMMAND), comments=True))
                assert result.exit_code == 0, f"{line}\n{result.output}{result.exception!r}"
        else:
            continue
        snippets_run += 1
    assert snippets_run


@pytest.mark.parametrize("path", sorted((ROOT / "runs" / "paper").glob("*.toml")), ids=lambda path: path.name)
@pytest.mark.slow
def test_each_of_the_papers_studies_plans_with_the_calls_that_the_manual_gives(path):
    planned = plan(path)
    calls = sum(forecast.calls for forecast in planned.forecasts)
    assert re.search(rf"`{path.name}` \|[^\n]*\| {calls:,}\b", (ROOT / "docs" / "paper.md").read_text())
    for forecast in planned.forecasts:
        if forecast.agent not in ("nn", "gpt-2"):
            assert forecast.usage.input > 50 * forecast.calls
            assert any(note.startswith(f"Not checked for {forecast.agent}:") for note in planned.notes)


@pytest.mark.slow
def test_the_papers_baseline_runs_in_full(public_data, tmp_path):
    results = quick(ROOT / "runs" / "paper" / "nearest-neighbor.toml", tmp_path)
    assert results.finished
    assert len(results.final) == 24


@pytest.mark.parametrize("path", sorted((ROOT / "runs").glob("local-*.toml")), ids=lambda path: path.name)
@pytest.mark.slow
def test_each_local_study_answers_a_real_trial(path):
    pytest.importorskip("torch")
    study = load_study(path)
    if study.chains:
        study = evolve(study, chains=evolve(study.chains, examples_per_word=1))
    for agent in study.agents.values():
        if getattr(agent, "model", "").startswith("HuggingFaceTB/SmolLM2"):
            agent.model = SMALL_MODELS[0]  # all the sizes have one tokenizer and one template
    assert all(forecast.probe for forecast in plan(study, probe=True).forecasts)


@pytest.mark.slow
def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    runpy.run_path(str(ROOT / "runs" / "examples" / "compare_baselines.py"), run_name="__main__")
    assert pd.read_csv("runs/out/baselines/generations.csv").agent.nunique() == 5
    summary = quick(ROOT / "runs" / "examples" / "vowels.toml", "vowels").summary
    losses = summary.pivot(index="agent", columns="generation", values="efficiency_loss")
    assert (losses[8] < losses[0]).all()
    assert len((ROOT / "runs" / "examples" / "voter.py").read_text().splitlines()) < 20
