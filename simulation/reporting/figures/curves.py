"""Scores over generations, as means with 95% intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

import metrics
from domains.errors import unknown
from simulation.analysis import summaries
from simulation.analysis.findings import on_shared_chains
from simulation.reporting.comparison import Comparison, ConditionResults, Runs
from simulation.reporting.figures.panels import PanelGrid, label_axes, letter_panels, panels
from simulation.reporting.figures.style import GREY, SCORE_LABELS, SeriesStyle, score_label, styled

# A collapsed system has no loss, so loss is never drawn without the other two.
LOSS_AND_CONTEXT = ["efficiency_loss", "complexity", "share_collapsed"]
SHARES = ("share_collapsed", "convexity", "comprehension", "comprehension_chance", "consistency", "success")
MOST_MARKERS = 14
DOTTED: dict[str, Any] = {"linestyle": (0, (1, 1.2)), "linewidth": 1.2}
DASHED: dict[str, Any] = {"linestyle": (0, (4, 2)), "linewidth": 0.9}
INTERVALS = "means over chains with 95% intervals"


def draw_band(
    ax: Axes, x: ArrayLike, interval: metrics.Interval, style: SeriesStyle, name: str, among: int
) -> None:
    """One of `among` series. The more there are the fainter their bands, which would hide the lines."""
    ax.plot(x, interval.mean, markevery=1 + (np.size(x) - 1) // MOST_MARKERS, label=name, **style.line)
    if np.isfinite(interval.low).any():
        ax.fill_between(
            x, interval.low, interval.high, color=style.color, alpha=min(0.16, 0.6 / among), linewidth=0
        )


def _summary(
    comparison: Comparison, conditions: Sequence[ConditionResults], vocabulary_size: int | None
) -> tuple[pd.DataFrame, list[str]]:
    """The means to draw, over the chains that the conditions share, with notes on what that leaves out."""
    rows = comparison.joint.scores
    rows = rows[rows["agent"].isin([condition.name for condition in conditions])]
    notes = []
    if vocabulary_size is not None:
        rows = rows[rows["vocabulary_size"] == vocabulary_size]
        notes.append(f"k = {vocabulary_size} only")
    shared = on_shared_chains(rows)
    if 0 < len(shared) < len(rows):
        rows = shared
        notes.append("only the chains that all these agents have")
    elif len(shared) < len(rows):
        notes.append("these agents have no chain in common")
    summary = summaries.summarize(rows)
    if (summary.groupby("agent")["chains"].nunique() > 1).any():
        notes.append("fewer chains reach the later generations")
    return summary, notes


def _scores_to_draw(
    comparison: Comparison, asked: Sequence[str] | None, tables: Sequence[pd.DataFrame]
) -> list[str]:
    if asked is None:
        more = ["words_used", "convexity", "comprehension", "consistency", "transmission_error"]
        present = [s for s in more if any(s in table and table[s].notna().any() for table in tables)]
        return [*LOSS_AND_CONTEXT, *comparison.alignments, *present]
    valid = [*(name for name in SCORE_LABELS if not name.endswith("_alignment")), *comparison.alignments]
    valid += [f"{each.reference.name}_gnid" for each in comparison.references]
    for name in asked:
        if name not in valid:
            raise unknown("score", name, valid)
    if "efficiency_loss" in asked:
        asked = [*asked, *LOSS_AND_CONTEXT]
    return list(dict.fromkeys(asked))


@styled
def plot_curves(
    results: Runs,
    axes: Sequence[Axes] | None = None,
    *,
    agents: Sequence[str] | None = None,
    scores: Sequence[str] | None = None,
    vocabulary_size: int | None = None,
) -> list[Axes]:
    """Scores over generations, a panel each. Asking for the loss adds complexity and the share collapsed."""
    comparison = Comparison.of(results)
    conditions = comparison.pick(agents)
    summary, notes = _summary(comparison, conditions, vocabulary_size)
    series = [
        (condition.name, SeriesStyle.of_agent(condition.number), table)
        for condition in conditions
        if len(table := summary[summary["agent"] == condition.name])
    ]
    last = max((table["generation"].max() for _, _, table in series), default=1)
    series += [
        (humans.label, SeriesStyle.of_reference(number), humans.summary[humans.summary["generation"] <= last])
        for number, humans in enumerate(comparison.references)
        if humans.reference.chains is not None
    ]
    names = _scores_to_draw(comparison, scores, [table for _, _, table in series])
    legend = [(name, style.line) for name, style, _ in series]
    if "efficiency_loss" in names and any(table["share_collapsed"].any() for _, _, table in series):
        legend.append(("Loss without collapsed systems", DOTTED | {"color": GREY}))
    if "comprehension" in names:
        legend.append(("Comprehension by chance", DASHED | {"color": GREY}))
    grid = PanelGrid(count=len(names), columns=3, width=min(len(names), 3) * 7 / 3, height=1.9)
    axes = panels(axes, grid, "; ".join([*notes, INTERVALS, comparison.scoring_note]), legend)
    for ax, score in zip(axes, names, strict=True):
        for name, style, table in series:
            mean, low, high = (
                table.reindex(columns=[score, f"{score}_low", f"{score}_high"]).to_numpy(float).T
            )
            draw_band(ax, table["generation"], metrics.Interval(mean, low, high), style, name, len(series))
            if score == "efficiency_loss" and table["share_collapsed"].any():
                ax.plot(table["generation"], table[f"{score}_uncollapsed"], color=style.color, **DOTTED)
            if score == "comprehension" and "comprehension_chance" in table:
                ax.plot(table["generation"], table["comprehension_chance"], color=style.color, **DASHED)
        label_axes(ax, "Generation", score_label(score), whole_x=True)
        ax.set_xlim(-0.03 * max(last, 1), 1.03 * max(last, 1))
        top = 1 if score in SHARES else max(ax.get_ylim()[1], 0.1)
        ax.set_ylim(-0.03 * top, 1.03 * top)
    letter_panels(axes)
    return axes
