"""What the terminal says about a run's scores."""

import math
from collections.abc import Mapping
from typing import Any

from metrics import COLLAPSED_BITS
from simulation.analysis.findings import Findings
from simulation.analysis.joint import JointResults
from simulation.analysis.results import Results
from simulation.cli.terminal import say, show_scores, show_table

MOST_ROWS = 12


def show_findings(results: Results) -> None:
    """The final systems, the paired differences, and whether the chains have settled."""
    findings = Findings(JointResults([results]))
    final, notes = findings.final_systems()
    if final.empty:
        return
    say("Final systems, as means over chains:")
    show_scores(final, ["agent", "vocabulary_size", "generation"])
    say(f"A system counts as collapsed if its complexity is under {COLLAPSED_BITS} bit.")
    for note in notes:
        say(note)
    if len(findings.contrasts):
        _show_contrasts(findings)
    if len(findings.settling):
        _show_settling(findings)


def _with_interval(row: Mapping[Any, Any], column: str) -> str:
    if math.isnan(row[column]):
        return ""
    margin = row[f"{column}_high"] - row[column]
    text = f"{round(row[column], 3) + 0.0:.3f}"  # adding 0 turns -0 into 0
    return text if math.isnan(margin) else f"{text} +- {margin:.3f}"


def _show_contrasts(findings: Findings) -> None:
    scores = ["complexity", "efficiency_loss", "efficiency_loss_adjusted"]
    rows = findings.contrasts.head(MOST_ROWS).to_dict("records")
    say("Paired differences, with 95% intervals:")
    show_table(
        [
            "agent",
            "minus",
            "generation",
            "pairs",
            "complexity",
            "efficiency_loss",
            "loss at equal_complexity",
        ],
        [
            [row["agent"], row["other"], row["generation"], row["pairs"]]
            + [_with_interval(row, score) for score in scores]
            for row in rows
        ],
    )
    for row in rows:
        if row["note"]:
            say(f"{row['agent']} minus {row['other']}: {row['note']}")
    if len(findings.pairs) > MOST_ROWS:
        say("differences.csv has more pairs.")


def _show_settling(findings: Findings) -> None:
    say("Have the chains settled? Change for each generation, with 95% intervals:")
    show_table(
        ["agent", "generations", "chains", "complexity", "efficiency_loss", "verdict"],
        [
            [row["agent"], f"{row['first_generation']} to {row['generation']}", row["chains"]]
            + [_with_interval(row, slope) for slope in ("complexity_slope", "efficiency_loss_slope")]
            + [row["verdict"]]
            for row in findings.settling.head(MOST_ROWS).to_dict("records")
        ],
    )
    if len(findings.settling) > MOST_ROWS:
        say("slopes.csv has more agents.")
