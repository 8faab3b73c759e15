"""The tutorial notebook, run from top to bottom in a fresh kernel."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "docs" / "tutorial.ipynb"


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def test_the_notebook_is_committed_without_outputs():
    cells = code_cells(nbformat.read(NOTEBOOK, as_version=4))
    assert cells
    assert not any(cell.outputs or cell.execution_count for cell in cells)


@pytest.mark.slow
def test_the_notebook_shows_each_figure_once_and_warns_of_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("IICLL_DATA", str(tmp_path / "no-data"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    for cell in code_cells(notebook):
        assert cell.outputs, cell.source
        pictures = [output for output in cell.outputs if "image/png" in output.get("data", {})]
        assert len(pictures) == ("plot_" in cell.source), cell.source
        assert "Warning" not in "".join(output.get("text", "") for output in cell.outputs), cell.source
    assert (tmp_path / "runs/out/two-bottlenecks/figure-1.pdf").read_bytes().startswith(b"%PDF")
