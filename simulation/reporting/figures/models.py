"""The scores of final systems, by model, by size and by checkpoint."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import NullLocator

from domains import InputError
from domains.stimuli import Floats
from simulation.reporting.comparison import Comparison, ConditionResults, Runs, evenly_spaced
from simulation.reporting.figures.curves import LOSS_AND_CONTEXT
from simulation.reporting.figures.markers import (
    AgentMarkers,
    family_of,
    is_instructed,
    sees_images,
    size_of,
    swept_groups,
)
from simulation.reporting.figures.notebook import PanelList
from simulation.reporting.figures.panels import LegendEntries, PanelGrid, label_axes, letter_panels, panels
from simulation.reporting.figures.style import SMALL_POINTS, SeriesStyle, score_label, styled
from simulation.reporting.figures.text_layout import fit_text, height_of, width_of

NOTE = "Final systems: means with 95% intervals where there are several"
MOST_TICKS = 16


def _intervals(summary: pd.DataFrame, conditions: Sequence[ConditionResults], score: str) -> Floats:
    """The means, the low ends and the high ends (3, conditions), with NaN where there is none."""
    names = [condition.name for condition in conditions]
    return summary.reindex(index=names, columns=[score, f"{score}_low", f"{score}_high"]).to_numpy(float).T


def _small_print(comparison: Comparison, notes: Sequence[str]) -> str:
    return " ".join([*notes, f"{NOTE}; {comparison.scoring_note}"])


def _human_alignments(comparison: Comparison) -> list[str]:
    return comparison.alignments[1:] or comparison.alignments


@styled
def plot_models(
    results: Runs, axes: Sequence[Axes] | None = None, *, agents: Sequence[str] | None = None
) -> list[Axes]:
    """A row for each agent, by family and size: alignments, loss, complexity and the share collapsed."""
    comparison = Comparison.of(results)
    markers, scores = AgentMarkers.of(comparison), [*_human_alignments(comparison), *LOSS_AND_CONTEXT]
    conditions = sorted(
        comparison.pick(agents),
        key=lambda each: (markers.families.index(family_of(each)), size_of(each) or 0),
    )
    names = [fit_text(condition.label, 2.4, SMALL_POINTS, 2) for condition in conditions]
    indent = max(width_of(name, SMALL_POINTS) for name in names) + 0.05
    rows = np.cumsum([height_of(name, SMALL_POINTS) + 0.04 for name in names])
    rows -= np.diff(rows, prepend=0) / 2
    depth = rows[-1] + 0.12
    labels = [fit_text(score_label(s), (7 - indent) / len(scores) - 0.08, 7) for s in scores]
    label_height = max(height_of(label, 7) for label in labels)
    grid = PanelGrid(count=len(scores), columns=len(scores), height=max(depth, 0.5) + 0.45 + label_height)
    summary, notes = comparison.final_summary(conditions)
    axes = panels(axes, grid, _small_print(comparison, notes), markers.legend_entries(conditions))
    colors = [markers.style(condition).color for condition in conditions]
    for ax, score, label in zip(axes, scores, labels, strict=True):
        means, lows, highs = _intervals(summary, conditions, score)
        ax.hlines(rows, 0, 1, transform=ax.get_yaxis_transform(), color="#eeeeee", linewidth=0.5, zorder=0)
        bars = np.stack([np.column_stack([lows, rows]), np.column_stack([highs, rows])], axis=1)
        ax.add_collection(LineCollection(list(bars), colors=colors, linewidths=1), autolim=False)
        for condition, mean, row in zip(conditions, means, rows, strict=True):
            ax.plot(mean, row, label=condition.label, **markers.marker(condition))
        right = 1 if score == "share_collapsed" else np.nanmax([0.1, *means, *highs])
        label_axes(ax, "", "")
        ax.set_xlabel(label, size=7)
        ax.locator_params(axis="x", nbins=3)
        ax.set(xlim=(-0.08 * right, 1.08 * right), ylim=(depth, -0.04), yticks=[])
    axes[0].set_yticks(rows, names, size=SMALL_POINTS)
    letter_panels(axes)
    return axes


def _alignment_panels(
    comparison: Comparison,
    axes: Sequence[Axes] | None,
    grid: PanelGrid,
    legend: LegendEntries,
    notes: Sequence[str],
) -> dict[str, Axes]:
    """A panel for each alignment and one for complexity."""
    scores = [*_human_alignments(comparison), "complexity"]
    axes = panels(axes, evolve(grid, count=len(scores)), _small_print(comparison, notes), legend)
    for ax, score in zip(axes, scores, strict=True):
        label_axes(ax, "", score_label(score))
    letter_panels(axes)
    return dict(zip(scores, axes, strict=True))


def _draw_series(ax: Axes, x: Sequence[Any], intervals: Floats, **line: Any) -> None:
    means, lows, highs = intervals
    ax.plot(x, means, **line)
    if np.isfinite(lows).any():
        ax.vlines(x, lows, highs, color=line["color"], linewidth=0.7)
    ax.update_datalim([(x[0], 0)])


@styled
def plot_sizes(
    results: Runs, axes: Sequence[Axes] | None = None, *, agents: Sequence[str] | None = None
) -> list[Axes]:
    """Alignment and complexity against the tag `size`, with a line through each family."""
    comparison = Comparison.of(results)
    markers = AgentMarkers.of(comparison)
    conditions = [condition for condition in comparison.pick(agents) if size_of(condition)]
    if not conditions:
        raise InputError('No agent has a size. Give each one, such as tags = { size = "7B" }.')
    lines: dict[tuple[str, bool, bool], list[ConditionResults]] = {}
    for condition in sorted(conditions, key=lambda condition: size_of(condition) or 0):
        lines.setdefault(
            (markers.name(condition), is_instructed(condition), sees_images(condition)), []
        ).append(condition)
    legend = [
        *{markers.name(each): markers.legend_marker(each) for each in conditions}.items(),
        *markers.legend_entries(conditions),
    ]
    summary, notes = comparison.final_summary(conditions)
    drawn = _alignment_panels(comparison, axes, PanelGrid(columns=3, height=2.4), legend, notes)
    powers = 10.0 ** np.arange(np.floor(np.log10(markers.sizes[0])), np.log10(markers.sizes[-1]) + 1)
    ticks = powers if markers.sizes[-1] > 30 * markers.sizes[0] else np.outer(powers, [1, 2, 5]).ravel()
    for score, ax in drawn.items():
        for line in lines.values():
            sizes = [size_of(condition) for condition in line]
            # Several conditions of one size, such as checkpoints, have no order along this axis.
            joined = {"linestyle": "-" if len(set(sizes)) == len(sizes) else "none", "linewidth": 0.6}
            _draw_series(
                ax,
                sizes,
                _intervals(summary, line, score),
                **markers.marker(line[0]) | joined | {"markersize": 4.5},
            )
        ax.set(xscale="log", xlabel="Parameters (billions)")
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set_xlim(markers.sizes[0] / 1.6, markers.sizes[-1] * 1.6)
    return PanelList(drawn.values())


def _without_revision(name: str) -> str:
    """`m[revision=main,show=lab]` becomes `m[show=lab]`, and `m[revision=main]` becomes `m`."""
    name = re.sub(r"revision=[^],]*", "", name)
    return re.sub(r"\[]|(?<=\[),|,(?=[],])", "", name)  # the brackets and commas that are left over


def _in_training_order(revisions: Sequence[str]) -> list[str]:
    """By the numbers in them, with `main` last, if the rest all count steps; otherwise as given."""
    if not all(name == "main" or re.search(r"(step|checkpoint|ckpt)\D?\d", name) for name in revisions):
        return list(revisions)
    return sorted(revisions, key=lambda name: (name == "main", list(map(int, re.findall(r"\d+", name)))))


@styled
def plot_checkpoints(
    results: Runs, axes: Sequence[Axes] | None = None, *, agents: Sequence[str] | None = None
) -> list[Axes]:
    """Alignment and complexity over the swept `revision`, with a line for each model."""
    comparison = Comparison.of(results)
    lines = swept_groups(comparison.pick(agents), "revision")
    if not lines:
        raise InputError("No agent has several checkpoints. Sweep its `revision`.")
    by_revision = [{str(each.record.tags["revision"]): each for each in line} for line in lines]
    order = _in_training_order(list(dict.fromkeys(name for line in by_revision for name in line)))
    names = [_without_revision(line[0].label) for line in lines]
    styles = [SeriesStyle.of_agent(number).line for number in range(len(lines))]
    ticks = evenly_spaced(len(order), MOST_TICKS)
    labels = [fit_text(order[tick], 2, SMALL_POINTS, 1) for tick in ticks]
    grid = PanelGrid(width=5.5, height=2.0)
    summary, notes = comparison.final_summary([condition for line in lines for condition in line])
    drawn = _alignment_panels(comparison, axes, grid, list(zip(names, styles, strict=True)), notes)
    for score, ax in drawn.items():
        for line, name, style in zip(by_revision, names, styles, strict=True):
            places = [place for place, revision in enumerate(order) if revision in line]
            intervals = _intervals(summary, [line[order[place]] for place in places], score)
            _draw_series(ax, places, intervals, label=name, **style)
        ax.set(xticks=ticks, xticklabels=[], xlim=(-0.4, len(order) - 0.6))
    ax.set_xticklabels(labels, rotation=45, ha="right", rotation_mode="anchor", size=SMALL_POINTS)
    ax.set_xlabel("Checkpoint (evenly spaced)")
    return PanelList(drawn.values())
