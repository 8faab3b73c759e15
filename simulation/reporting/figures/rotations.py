"""How the final systems compare with rotations or shuffles of themselves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import metrics
from simulation.analysis.scorer import Scorer
from simulation.reporting.comparison import Comparison, Runs
from simulation.reporting.figures.curves import draw_band
from simulation.reporting.figures.panels import PanelGrid, label_axes, letter_panels, panels
from simulation.reporting.figures.style import SeriesStyle, score_label, styled

MOST_ROTATED_HUMANS = 200


def signed_rotations(scorer: Scorer) -> list[int]:
    """What a figure calls rotations 0 to r: those past half a turn count as negative. Shuffles just count."""
    null, permutations = scorer.null
    count = len(permutations) + 1
    return [r - count if null == "rotation" and r > count // 2 else r for r in range(count)]


def _legend_label(name: str, final: pd.DataFrame) -> str:
    return f"{name}: {final['complexity'].mean():.2f} bits, {final['collapsed'].mean():.0%} collapsed"


@styled
def plot_rotations(
    results: Runs, axes: Sequence[Axes] | None = None, *, agents: Sequence[str] | None = None
) -> list[Axes]:
    """Rotated minus actual loss and alignments of the final systems. A domain without hues is shuffled."""
    comparison = Comparison.of(results)
    series = [
        (
            _legend_label(condition.name, condition.final),
            SeriesStyle.of_agent(condition.number),
            condition.rows_of(condition.run.rotations),
        )
        for condition in comparison.pick(agents)
        if len(condition.final)
    ]
    small = [humans for humans in comparison.references if len(humans.reference.final) <= MOST_ROTATED_HUMANS]
    series += [
        (
            _legend_label(humans.label, humans.table.iloc[humans.reference.final]),
            SeriesStyle.of_reference(n),
            humans.rotations,
        )
        for n, humans in enumerate(comparison.references)
        if humans in small
    ]
    # One system's alignment with itself falls from 1, which would flatten every other line.
    trivial = [
        (_legend_label(h.label, h.table), f"{h.reference.name}_alignment") for h in small if len(h.table) == 1
    ]
    scores = ["efficiency_loss", *comparison.alignments]
    left_out = "".join(
        f"{each.label} left out for its size; " for each in comparison.references if each not in small
    )
    note = f"{left_out}means over final systems with 95% intervals; {comparison.scoring_note}"
    grid = PanelGrid(count=len(scores), columns=3 if len(scores) % 3 == 0 else 2, height=2.2)
    axes = panels(axes, grid, note, [(name, style.line) for name, style, _ in series])
    shifts = np.array(signed_rotations(comparison.scorer))
    order = shifts.argsort()
    is_rotation = comparison.scorer.null[0] == "rotation"
    for ax, score in zip(axes, scores, strict=True):
        ax.axhline(0, color="#bbbbbb", linewidth=0.6)
        for name, style, table in series:
            deltas = table[f"delta_{score}"].to_numpy(float).reshape(-1, len(shifts) - 1)
            if (name, score) in trivial:
                continue
            # A system differs from itself by 0, unless it has no such score at all.
            deltas = np.column_stack([deltas[:, 0] * 0, deltas])
            draw_band(ax, shifts[order], metrics.mean_interval(deltas[:, order]), style, name, len(series))
        x = "Rotation (grid columns)" if is_rotation else "Shuffle (0 = actual)"
        label_axes(ax, x, f"Δ {score_label(score)}", whole_x=True)
    letter_panels(axes)
    return axes
