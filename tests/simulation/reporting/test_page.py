"""The report's files: what they hold, where they go, and what they refuse."""

import base64
import html
import shutil

import numpy as np
import pytest

from agents import NearestNeighborAgent, Wording
from domains import InputError
from simulation import Chains, Naming, Results, Scoring
from simulation.files import FIGURE_FILES, report_files
from simulation.reporting import gallery, plot_chains, plot_curves, plot_plane, write_report
from simulation.reporting.browser import agents as browser_agents
from simulation.reporting.browser.data import browser_data
from simulation.reporting.comparison import Comparison

pytestmark = pytest.mark.slow


def text_of(path):
    return html.unescape(path.read_text(encoding="utf-8"))


@pytest.fixture
def one_figure(monkeypatch):
    """Drawing is most of the time, and these tests are about the rest."""
    entries = gallery.plan_figures
    monkeypatch.setattr(gallery, "plan_figures", lambda comparison: entries(comparison)[:1])


def test_each_figure_is_a_png_and_a_pdf_that_the_page_holds(chains, report):
    assert report == chains.folder / "report.html"
    page, images = report.read_text(encoding="utf-8"), list(report.parent.glob("figures/*.png"))
    assert {"plane", "trajectories", "curves", "models", "chains-3", "rotations"} < {p.stem for p in images}
    for image in images:
        assert image.read_bytes().startswith(b"\x89PNG")
        assert base64.b64encode(image.with_suffix(".pdf").read_bytes()).decode() in page
    assert "Unfinished" not in page


def test_the_page_leads_with_the_paired_comparison(chains, report):
    page = text_of(report)
    assert page.index('id="contrasts"') < page.index('id="slopes"') < page.index('id="final"')
    row = chains.differences.query("agent == 'stubborn' and other == 'nn'").iloc[-1]
    margin = row.efficiency_loss_high - row.efficiency_loss
    assert f"{row.efficiency_loss:.3f} <small>±\xa0{margin:.3f}" in page.partition('id="slopes"')[0]


def test_a_naming_study_has_models_and_no_generations(naming):
    names = {path.stem for path in write_report([naming]).parent.glob("figures/*.pdf")}
    assert {"plane", "models", "sizes", "checkpoints", "systems"} < names
    assert not names & {"curves", "chains-1", "trajectories"}


def test_a_run_knows_the_name_of_every_figure_before_it_starts(report, game):
    planned = {each.name for each in gallery.plan_figures(Comparison.of(game))}
    assert "success" in planned
    assert all(FIGURE_FILES.fullmatch(f"{name}.pdf") for name in planned)
    written = {f"figures/{path.name}" for path in (report.parent / "figures").iterdir()}
    assert written == set(report_files(report.parent)) - {"report.html"}


def test_stale_figures_go_and_the_users_files_stay(make_run, report, tmp_path, one_figure):
    figures = shutil.copytree(report.parent / "figures", tmp_path / "figures")
    shutil.copy(figures / "curves.pdf", figures / "curves-2.pdf")
    (figures / "mine.png").write_bytes(b"mine")
    write_report([make_run()], tmp_path)
    assert {path.name for path in figures.iterdir()} == {"plane.png", "plane.pdf", "curves-2.pdf", "mine.png"}


def test_runs_go_side_by_side_and_never_over_their_own_reports(make_run, tmp_path, monkeypatch, one_figure):
    monkeypatch.chdir(tmp_path)
    runs = [make_run(folder=tmp_path / name / "run", seed=seed) for seed, name in enumerate("ab")]
    assert write_report(runs).resolve() == tmp_path / "runs/out/comparison/report.html"
    [ax] = plot_curves(runs, scores=["accuracy"])
    drawn = {line.get_label(): line.get_ydata().tolist() for line in ax.lines}
    assert drawn == {
        f"nn ({n}/run)": run.summary["accuracy"].tolist() for n, run in zip("ab", runs, strict=True)
    }
    for some in (runs, runs[1:]):
        with pytest.raises(InputError, match="holds a run"):
            write_report(some, runs[0].folder)
    with pytest.raises(InputError, match="given twice"):
        write_report([runs[0], Results(runs[0].folder)])
    assert not (runs[0].folder / "report.html").exists()


@pytest.mark.parametrize(
    ("scoring", "message"),
    [(Scoring(sigma=1.5), "sigma: 0.7 against 1.5"), (Scoring(fit="zaslavsky2018"), "fit: paper against")],
)
def test_different_scoring_is_refused(chains, make_run, tmp_path, scoring, message):
    with pytest.raises(InputError, match=message):
        write_report([chains, make_run(scoring=scoring)], tmp_path)
    assert not list(tmp_path.iterdir())


def test_scoring_is_compared_by_content(chains, make_run, tiles, tmp_path):
    def scored_with(key, name, column, values):
        path = tmp_path / name
        rows = [f"{id_},{value}" for id_, value in zip(tiles.ids, values, strict=True)]
        path.write_text("\n".join([f"stimulus,{column}", *rows]))
        return make_run(scoring=Scoring(**{key: path if key == "need" else [path]}))

    flat = scored_with("need", "need.csv", "need", [3] * 16)
    assert len(Comparison.of([chains, flat]).conditions) == 4
    with pytest.raises(InputError, match=r"need: both are called need\.csv, but their values differ"):
        Comparison.of([flat, scored_with("need", "need.csv", "need", range(1, 17))])
    halves, stripes = (scored_with("references", "us.csv", "label", w) for w in ("a" * 8 + "b" * 8, "ab" * 8))
    with pytest.raises(InputError, match="references: both are called us"):
        Comparison.of([halves, stripes])
    with pytest.raises(InputError, match=r"references: \[] against \['us']"):
        Comparison.of([chains, halves])

    class Stretched(tiles):
        coordinates = tiles.coordinates * [1, 2]

    with pytest.raises(InputError, match="coordinates"):
        Comparison.of([chains, make_run(domain=Stretched())])


def test_an_unfinished_run_says_so_and_why(make_run, reader):
    results = make_run({"early": reader(stop_at=1), "late": reader(stop_at=2), "nn": NearestNeighborAgent()})
    page = text_of(write_report([results]))
    assert 'id="unfinished"' in page
    assert "late: k = 2, replicate 1: The <u>filter</u> refused." in page
    assert page.count("none has finished") == 2
    ax = plot_plane(results)
    assert "unfinished run" in ax.figure.texts[0].get_text()
    assert [len(line.get_xdata()) for line in ax.lines] == [len(results.scorer.bound.betas) + 1, 2]


def test_a_run_without_a_single_system(make_run, reader):
    agent = reader(stop_at=1, wording=Wording(naming="Name {stimulus}."))
    results = make_run({"silent": agent}, naming=Naming(labels=["a", "b"]))
    page = text_of(write_report([results]))
    assert "No generation is complete yet" in page
    assert "The <u>filter</u> refused." in page
    assert plot_chains(results).get_title() == "No system is complete yet."


def test_a_large_run_is_sampled_and_says_so(make_run, monkeypatch, one_figure):
    monkeypatch.setattr(browser_agents, "MOST_CHAINS", 8)
    monkeypatch.setattr(browser_agents, "MOST_GENERATIONS", 3)
    monkeypatch.setattr(gallery, "MOST_AGENTS", 1)
    design = Chains(vocabulary_sizes=[3, 4], replicates=5, generations=4, examples_per_word=4)
    results = make_run({name: NearestNeighborAgent() for name in "ab"}, chains=design)
    page = text_of(write_report([results]))
    assert "holds 8 of 20 chains" in page
    assert "the first 1 of 2 agents" in page
    for agent in browser_data(Comparison.of(results))["agents"]:
        assert [c["name"] for c in agent["chains"]] == [
            f"k = {k}, replicate {r}" for k in (3, 4) for r in (0, 1)
        ]
        assert all(chain["generations"] == [0, 2, 4] and chain["isSampled"] for chain in agent["chains"])
    packed = base64.b64decode(agent["chains"][0]["systems"])
    rows = results.generations.query("agent == 'b'").index[[0, 2, 4]]
    assert np.frombuffer(packed, "u1").tolist() == results.systems[rows].ravel().tolist()
