"""How the final systems compare with rotations or shuffles of themselves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from attrs import frozen
from matplotlib.axes import Axes

import metrics
from domains.stimuli import Floats, Integers
from simulation.analysis.scorer import Scorer
from simulation.reporting.comparison import Comparison, Runs
from simulation.reporting.figures.curves import draw_band
from simulation.reporting.figures.panels import PanelGrid, label_axes, letter_panels, panels
from simulation.reporting.figures.style import SeriesStyle, score_label, styled

MOST_ROTATED_HUMANS = 200
SIGNIFICANT = 0.05


def signed_rotations(scorer: Scorer) -> list[int]:
    """What a figure calls rotations 0 to r: those past half a turn count as negative. Shuffles just count."""
    null, permutations = scorer.null
    count = len(permutations) + 1
    return [r - count if null == "rotation" and r > count // 2 else r for r in range(count)]


@frozen(eq=False)
class RotatedSystems:
    """The `final` systems of one condition or reference, and their rows of the table of `rotations`."""

    name: str
    style: SeriesStyle
    final: pd.DataFrame
    rotations: pd.DataFrame
    sizes: Integers | None = None  # each system's vocabulary size, where the design fixes it

    def deltas(self, score: str) -> Floats:
        """Rotated minus actual, (systems, rotations)."""
        return self.rotations[f"delta_{score}"].to_numpy(float).reshape(len(self.final), -1)

    @property
    def label(self) -> str:
        ranks = self.rotations.loc[self.rotations["rotation"] == 1, "rank_p"]
        return (
            f"{self.name}: {self.final['complexity'].mean():.2f} bits, "
            f"{self.final['collapsed'].mean():.0%} collapsed, "
            f"rank p ≤ {SIGNIFICANT} in {(ranks <= SIGNIFICANT).sum():,} of {len(ranks):,}"
        )


@styled
def plot_rotations(
    results: Runs, axes: Sequence[Axes] | None = None, *, agents: Sequence[str] | None = None
) -> list[Axes]:
    """Rotated minus actual loss, complexity and alignments of each finished chain's last system.

    A domain without hues is shuffled. Shuffles have no order, so each agent gets one mean over them.
    """
    comparison = Comparison.of(results)
    series = [
        RotatedSystems(
            condition.label,
            SeriesStyle.of(condition),
            condition.final,
            condition.rows_of(condition.run.rotations),
            condition.final["vocabulary_size"].to_numpy(),
        )
        for condition in comparison.pick(agents)
        if len(condition.final)
    ]
    notes = comparison.partial_notes(final_only=True)
    for number, humans in enumerate(comparison.references):
        final = humans.table.loc[humans.complete_final]
        if len(final) > MOST_ROTATED_HUMANS:
            notes.append(f"{humans.label} left out for its size")
        elif len(final):
            series.append(
                RotatedSystems(humans.label, SeriesStyle.of_reference(number), final, humans.rotations)
            )
    is_rotation = comparison.scorer.null[0] == "rotation"
    if is_rotation:
        notes.append(
            "means over each chain's last system, with 95% bands that hold for all rotations at once"
        )
    else:
        notes.append("means over all shuffles of each chain's last system, with 95% intervals over chains")
    scores = ["efficiency_loss", "complexity", *comparison.alignments]
    grid = PanelGrid(count=len(scores), columns=2 if len(scores) == 4 else 3, height=2.0)
    legend = [
        (each.label, each.style.line | ({} if is_rotation else {"linestyle": "none"})) for each in series
    ]
    axes = panels(axes, grid, "; ".join([*notes, comparison.scoring_note]), legend)
    for ax, score in zip(axes, scores, strict=True):
        ax.axhline(0, color="#bbbbbb", linewidth=0.6)
        if is_rotation:
            _draw_rotations(ax, series, score, np.array(signed_rotations(comparison.scorer)))
        else:
            _draw_shuffles(ax, series, score)
    letter_panels(axes)
    return axes


def _draw_rotations(ax: Axes, series: Sequence[RotatedSystems], score: str, shifts: Integers) -> None:
    order = shifts.argsort()
    # Bonferroni's correction: of 39 plain 95% intervals, some would leave out 0 by chance alone.
    confidence = 1 - SIGNIFICANT / (len(shifts) - 1)
    means = []
    for each in series:
        deltas = each.deltas(score)
        unrotated = np.where(np.isnan(deltas[:, 0]), np.nan, 0)
        interval = metrics.mean_interval(
            np.column_stack([unrotated, deltas])[:, order], each.sizes, confidence
        )
        draw_band(ax, shifts[order], interval, each.style, each.label, len(series))
        means.append(interval.mean)
    # The band of two or three chains is so wide that it would flatten every line.
    reach = 3 * np.nanmax(np.abs(means), initial=0.01)
    ax.set_ylim(max(ax.get_ylim()[0], -reach), min(ax.get_ylim()[1], reach))
    label_axes(ax, "Rotation (grid columns)", f"Δ {score_label(score)}", whole_x=True)


def _draw_shuffles(ax: Axes, series: Sequence[RotatedSystems], score: str) -> None:
    for place, each in enumerate(series):
        mean, low, high = metrics.mean_interval(each.deltas(score).mean(axis=1), each.sizes)
        ax.plot(place, mean, each.style.marker, color=each.style.color, markersize=5, label=each.label)
        ax.vlines(place, low, high, color=each.style.color, linewidth=1)
    label_axes(ax, "Shuffled minus actual", f"Δ {score_label(score)}")
    ax.set(xticks=[], xlim=(-0.7, len(series) - 0.3))
    # Under uniform need a shuffle keeps the complexity, and rounding error must not fill the panel.
    ax.set_ylim(min(ax.get_ylim()[0], -0.01), max(ax.get_ylim()[1], 0.01))
