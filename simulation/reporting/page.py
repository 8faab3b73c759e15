"""The report: one page that needs no other file and no network, and a folder of its figures."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup, escape

from domains.errors import listed
from simulation.analysis.results import Results, refuse_another_runs_folder
from simulation.files import check_outputs, replacing
from simulation.reporting import figure_files, gallery
from simulation.reporting.browser.data import browser_data
from simulation.reporting.comparison import Comparison
from simulation.reporting.figures.style import score_label
from simulation.reporting.prompts import MOST_PROMPTS, sample_prompts
from simulation.reporting.text.definitions import definitions
from simulation.reporting.text.methods import methods_of

COMPARISON_FOLDER = Path("runs/out/comparison")
MOST_STOPS = 600


def write_report(runs: Sequence[Results], output: Path | None = None) -> Path:
    """Write `report.html` and `figures/` into `output`, and return the page's path.

    By default one run's report goes into its folder, and that of several into `runs/out/comparison`.
    Several runs also get their joint tables.
    """
    comparison = Comparison.of(runs)
    runs, plans = comparison.runs, gallery.plan_figures(comparison)
    folder = Path(output or (runs[0].folder if len(runs) == 1 else COMPARISON_FOLDER))
    refuse_another_runs_folder(folder, runs)
    names = [f"figures/{planned.name}.{kind}" for planned in plans for kind in ("png", "pdf")]
    check_outputs(folder, ["report.html", *names])
    figures = [figure_files.save(planned, folder / "figures") for planned in plans]
    with replacing(folder / "report.html") as partial:
        partial.write_text(_render(comparison, figures), encoding="utf-8", errors="xmlcharrefreplace")
    if len(comparison.runs) > 1:
        comparison.joint.write_tables(folder)
    figure_files.remove_stale(folder / "figures", figures)
    return folder / "report.html"


def _number(value: float) -> str:
    return "\N{EN DASH}" if np.isnan(value) else f"{round(value, 3) + 0.0:.3f}"  # adding 0 turns -0 into 0


def _breakable(name: str) -> Markup:
    """A condition's name as HTML, which a narrow column may break before each swept value."""
    return escape(name).replace("[", Markup("<wbr>[")).replace(",", Markup(",<wbr>"))


def _render(comparison: Comparison, figures: Sequence[figure_files.SavedFigure]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simulation.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers: dict[str, Any] = {
        "number": _number,
        "count": "{:,}".format,
        "listed": listed,
        "breakable": _breakable,
        "label": score_label,
    }
    environment.filters |= helpers
    environment.tests["known"] = math.isfinite
    sections: dict[str, list[figure_files.SavedFigure]] = {}
    for figure in figures:
        sections.setdefault(figure.planned.section, []).append(figure)
    names = {(condition.run, condition.record.name): condition.label for condition in comparison.conditions}
    statuses = [(names.get((run, s.agent), s.agent), s) for run in comparison.runs for s in run.status]
    methods = [methods_of(run) for run in comparison.runs]
    prompts, forms = sample_prompts(comparison)
    data = browser_data(comparison)
    conditions = [condition for condition in comparison.conditions if condition.chains]
    findings = comparison.findings
    final, final_notes = comparison.final_summary(conditions[: gallery.MOST_AGENTS])
    return environment.get_template("report.html").render(
        comparison=comparison,
        unfinished=[
            n for n, run in zip(comparison.joint.run_names, comparison.runs, strict=True) if not run.finished
        ],
        conditions=conditions[: gallery.MOST_AGENTS],
        labels={condition.name: condition.label for condition in comparison.conditions},
        shortened=[each for each in conditions if each.label != each.name],
        definitions=definitions(comparison),
        final=final.to_dict("index"),
        final_notes=final_notes,
        contrasts=findings.contrasts.to_dict("records"),
        pair_count=len(findings.pairs),
        settling=findings.settling.head(gallery.MOST_AGENTS).to_dict("records"),
        agent_count=len(conditions),
        scores=["words_used", "complexity", "efficiency_loss", *comparison.alignments, "convexity"],
        sections=sections,
        data=data,
        data_json=htmlsafe_json_dumps(data, separators=(",", ":"), allow_nan=False),
        prompts=prompts,
        prompts_left_out=max(0, forms - MOST_PROMPTS),
        statuses=statuses,
        stop_count=sum(len(status.stops) for _, status in statuses),
        most_stops=max(3, MOST_STOPS // len(statuses)),
        methods=zip(comparison.joint.run_names, methods, strict=True),
        sources=sorted({source for each in methods for source in each.sources}),
    )
