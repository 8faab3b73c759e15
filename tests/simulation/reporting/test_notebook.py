"""What a notebook and a Python prompt show."""

import base64
import io

import pytest
from PIL import Image

from agents import NearestNeighborAgent
from simulation import Chains, Study, plan

SETUP = """
import sys, time, agents, domains, simulation
from simulation.reporting import plot_curves, plot_plane

class Slow(agents.NearestNeighborAgent):
    async def choose(self, trial):
        time.sleep(0.004)  # long enough for the progress display to start
        return await super().choose(trial)

chains = simulation.Chains(vocabulary_sizes=[2], replicates=1, generations=2)
scoring = simulation.Scoring(references=[])
circles = domains.ShepardCircles()
study = simulation.Study(domain=circles, agents={"a": Slow()}, chains=chains, scoring=scoring)
results = simulation.run(study, "out", report=False)
"""


@pytest.mark.slow
def test_a_fresh_kernel_shows_each_figure_once_and_gives_no_warning(tmp_path, monkeypatch, pytestconfig):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    pictures = ["plot_plane(results)", "plot_curves(results)", "plot_plane(results).figure"]
    sources = [SETUP, *pictures, "results", "assert 'matplotlib.pyplot' not in sys.modules"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    nbclient.execute(notebook, cwd=str(tmp_path))
    setup, *figures, results, _ = notebook.cells
    assert "Warning" not in str(setup.outputs)
    for cell in figures:
        [output] = cell.outputs
        assert Image.open(io.BytesIO(base64.b64decode(output.data["image/png"]))).width > 1000
    assert "<table>" in results.outputs[0].data["text/html"]


def test_results_plans_and_status_are_tables_in_which_names_stay_text(chains, tiles, markup):
    design = Chains(vocabulary_sizes=[2], replicates=3, generations=2)
    forecast = plan(Study(domain=tiles(), agents={markup: NearestNeighborAgent()}, chains=design))
    for shown, number in (
        (chains, "6/6"),
        (chains.status, "6/6"),
        (chains.status[2], "6/6"),
        (forecast, "168"),
    ):
        [row] = [line for line in repr(shown).splitlines() if line.startswith(f"{markup}  ")]
        assert number in row.split()
        assert f"<td>{number}</td>" in shown._repr_html_()
        assert "&lt;img src=x" in shown._repr_html_()
        assert "<img" not in shown._repr_html_()


def test_chains_that_ended_early_are_counted_and_not_listed(chains):
    assert [(each.ended_early, each.stops) for each in chains.status] == [(0, []), (6, []), (0, [])]
    assert "6 of 18 chains had one word twice running, and ended early." in repr(chains.status)
