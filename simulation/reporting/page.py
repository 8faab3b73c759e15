"""The report as one page."""

from collections.abc import Sequence
from pathlib import Path

from simulation.files import replacing
from simulation.results import Results


def write_report(runs: Sequence[Results], output: Path | None = None) -> Path:
    """Write `report.html` into `output`, and return its path."""
    folder = output or (runs[0].folder if len(runs) == 1 else Path("runs/out/comparison"))
    folder.mkdir(parents=True, exist_ok=True)
    tables = "".join(run.summary.to_html(index=False) for run in runs)
    with replacing(folder / "report.html") as partial:
        partial.write_text(f"<!doctype html><meta charset='utf-8'><title>Report</title>{tables}", "utf-8")
    return folder / "report.html"
