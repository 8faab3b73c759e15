"""Commands, exports and forecasts."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from agents import AgentStopped, SlidingWindow
from domains import ShepardCircles
from simulation import Results, Scoring, plan
from simulation.cli.starter import starter_study
from simulation.cli.terminal import show_plan
from tests.learners import Line, Reader, quick, small_study

ROOT = Path(__file__).parents[3]
ODD_LABELS = ["=SUM(A1)", 'say "hi", now', "NA", "синий", "@x", "007"]


def test_the_command_the_citation_and_the_changelog_name_one_release(cli):
    name, release = cli("--version").split()
    assert name == "iicll"
    assert f"\nversion: {release}\n" in (ROOT / "CITATION.cff").read_text()
    assert (ROOT / "CHANGELOG.md").read_text().split("\n## ")[1].split()[0] == release


@pytest.mark.slow
def test_the_quick_start_runs_with_no_data(cli, tmp_path):
    assert (ROOT / "chain.toml").read_text() == starter_study(offline=True)
    cli("init", "--offline")
    assert "already exists" in cli("init", status=2)
    output = cli("run", "chain.toml", env={"IICLL_DATA": str(tmp_path / "none")})
    assert "uniform need" in output
    folder = tmp_path / "runs/out/chain"
    table = pd.read_csv(folder / "generations.csv")
    assert table.groupby(["vocabulary_size", "replicate"]).ngroups == 24
    assert list(table.columns) == [
        *("agent", "vocabulary_size", "replicate", "generation", "words_used", "complexity", "accuracy"),
        *("efficiency_loss", "beta", "ib_alignment", "gnid", "nearest_wcs", "convexity", "collapsed"),
        *(
            "transmission_error",
            "comprehension",
            "comprehension_chance",
            "consistency",
            "success",
            "learner",
            "carried",
        ),
        *("need", "sigma", "fit", "systems"),
    ]
    assert "<html" in (folder / "report.html").read_text()
    assert json.loads((folder / "events.jsonl").read_text().splitlines()[-1])["event"] == "run ended"
    assert "24/24" in cli("status", folder)
    assert not (tmp_path / "none").exists()


@pytest.mark.slow
def test_exit_statuses(cli, study_file):
    paid = '[agents.a]\nkind = "tests.learners:Paid"'
    assert "budget of 5 calls" in cli("run", study_file(paid, rest="[budget]\nmax_calls = 5"), status=3)
    assert "will stop early: it needs 300" in cli("plan", "study.toml")
    assert "Cannot read absent.toml" in cli("run", "absent.toml", status=2)
    assert "holds no run" in cli("status", "nowhere", status=2)


def test_another_package_named_agents_gives_a_message(cli, tmp_path):
    (tmp_path / "agents").mkdir()
    (tmp_path / "agents" / "__init__.py").write_text("class Agent: ...")
    assert "openai-agents" in cli("init", status=2)


def test_score_rescores_a_run_without_touching_it(cli, tmp_path):
    quick(small_study({"a": Reader()}), tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    cli("score", "out", "--sigma", 4, "--output", "wide.csv")
    expected = Results(tmp_path / "out", Scoring(sigma=4)).generations
    assert list(pd.read_csv(tmp_path / "wide.csv").accuracy) == pytest.approx(list(expected.accuracy))
    assert before == {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}


@pytest.mark.parametrize("domain", [Line(), ShepardCircles()], ids=["text", "images"])
def test_exported_prompts_are_those_that_were_sent(tmp_path, domain):
    reader = Reader(memory=SlidingWindow(3, 2))
    offline = {"scoring": Scoring(references=[])}
    study = small_study(
        {"lm": reader}, domain, offline, vocabulary_sizes=[6], labels=ODD_LABELS, generations=2
    )
    _, path = quick(study, tmp_path).export(prompts=True)
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    assert len(rows) == len(reader.sent)
    for row in rows:
        sent = reader.sent[
            row["vocabulary_size"], row["replicate"], row["generation"], row["phase"], row["position"]
        ]
        assert [message["role"] for message in row["messages"]] == [message.role for message in sent]
        for message, original in zip(row["messages"], sent, strict=True):
            parts = (
                [{"text": message["content"]}] if isinstance(message["content"], str) else message["content"]
            )
            found = [part.get("text") or (tmp_path / part["path"]).read_bytes() for part in parts]
            assert found == [getattr(part, "data", part) for part in original.parts]
        assert row["label"] in row["log_probs"]


def test_no_cell_is_a_spreadsheet_formula(tmp_path):
    study = small_study({"=cmd": Reader(tags={"+tag": "-1+1"})}, vocabulary_sizes=[6], labels=ODD_LABELS)
    results = quick(study, tmp_path)
    results.export()
    assert set(results.trials.label) == set(ODD_LABELS)
    cells = {cell for path in tmp_path.glob("*.csv") for row in csv.reader(path.open()) for cell in row}
    assert {"'=cmd", "'+tag", "'-1+1", "'=SUM(A1)", "'@x", *ODD_LABELS[1:4], "007"} <= cells
    assert not any(cell.startswith(("=", "+", "@")) for cell in cells)


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize("is_available", [True, False])
def test_plan_shows_roles_only_in_a_prompt_that_has_them(capsys, chat, is_available):
    class Model(Reader):
        def settings(self):
            return {"chat": chat}

        async def prepare(self, preflight):
            if not is_available:
                raise AgentStopped("The model cannot be reached.")
            return {"chat": chat}

    show_plan(plan(small_study({"lm": Model()})))
    shown = capsys.readouterr().out
    assert "-> Label:" in shown
    assert ("[user]" in shown, "[assistant]" in shown) == (chat, chat)


def test_plan_counts_calls_exactly_and_tokens_nearly(tmp_path):
    reader = Reader()
    study = small_study({"lm": reader})
    (forecast,) = plan(study).forecasts
    assert not reader.sent
    quick(study, tmp_path)
    assert forecast.calls == len(reader.sent)
    assert forecast.usage.input == pytest.approx(
        sum(map(reader.estimate_tokens, reader.sent.values())), rel=0.02
    )
    assert forecast.prompt[0] == reader.sent[2, 0, 1, "production", 0][0]
    reader.sent.clear()
    assert plan(study, probe=True).forecasts[0].probe
    assert len(reader.sent) == 1


@pytest.mark.slow
def test_a_run_without_a_report_says_that_the_one_in_its_folder_is_older(cli, study_file):
    study = study_file('[agents.nn]\nkind = "nearest-neighbor"')
    assert "from before" not in cli("run", study, "--no-report") + cli("run", study)
    assert "from before this launch" in cli("run", study, "--no-report")
