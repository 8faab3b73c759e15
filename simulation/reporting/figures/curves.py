"""Scores over generations, as means with 95% intervals."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from attrs import frozen
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

import metrics
from domains.errors import unknown
from simulation.analysis import summaries
from simulation.analysis.findings import on_shared_chains
from simulation.reporting.comparison import Comparison, ConditionResults, Runs
from simulation.reporting.figures.panels import PanelGrid, label_axes, letter_panels, panels
from simulation.reporting.figures.style import (
    GREY,
    LINE_STYLES,
    SCORE_LABELS,
    SeriesStyle,
    score_label,
    styled,
)
from simulation.reporting.references import ScoredReference

# A collapsed system has no loss, so loss is never drawn without the other two.
LOSS_AND_CONTEXT = ["efficiency_loss", "complexity", "share_collapsed"]
SHARES = ("share_collapsed", "convexity", "comprehension", "comprehension_chance", "consistency", "success")
MOST_MARKERS = 14
DOTTED: dict[str, Any] = {"linestyle": (0, (1, 1.2)), "linewidth": 0.9}
COMPANIONS = {"efficiency_loss": "Loss without collapsed systems", "comprehension": "Comprehension by chance"}
INTERVALS = "means over chains with 95% intervals"

# A horizontal line: its label, its height, and the properties of its `Line2D`.
Level: TypeAlias = tuple[str, float, dict[str, Any]]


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


def main_scores(comparison: Comparison) -> list[str]:
    """The paper's three (loss, and alignment with the optimum and with people), then their context."""
    first = ["efficiency_loss", *comparison.alignments[:2]]
    return [*first, *LOSS_AND_CONTEXT[1:], "words_used"]


def further_scores(comparison: Comparison) -> list[str]:
    """The other scores that these runs have, but for the game's."""
    more = ["convexity", "comprehension", "consistency", "transmission_error"]
    table = comparison.joint.scores
    return [
        *comparison.alignments[2:],
        *(name for name in more if name in table and table[name].notna().any()),
    ]


def _scores_to_draw(comparison: Comparison, asked: Sequence[str] | None) -> list[str]:
    if asked is None:
        return main_scores(comparison)
    valid = [*(name for name in SCORE_LABELS if not name.endswith("_alignment")), *comparison.alignments]
    valid += [f"{each.reference.name}_gnid" for each in comparison.people]
    for name in asked:
        if name not in valid:
            raise unknown("score", name, valid)
    if "efficiency_loss" in asked:
        asked = [*asked, *LOSS_AND_CONTEXT]
    return list(dict.fromkeys(asked))


@frozen(eq=False)
class CurveSeries:
    """A condition or a set of human chains, with its `summary` by generation."""

    label: str
    style: SeriesStyle
    summary: pd.DataFrame

    def has(self, score: str) -> bool:
        return score in self.summary and bool(self.summary[score].notna().any())

    def companion(self, score: str) -> str | None:
        """The column that is drawn dotted beside that score, if there is one."""
        if score == "efficiency_loss" and self.summary["share_collapsed"].any():
            return "efficiency_loss_uncollapsed"
        return "comprehension_chance" if score == "comprehension" and self.has(score) else None

    def draw(self, ax: Axes, score: str, among: int) -> None:
        table = self.summary
        mean, low, high = table.reindex(columns=[score, f"{score}_low", f"{score}_high"]).to_numpy(float).T
        draw_band(ax, table["generation"], metrics.Interval(mean, low, high), self.style, self.label, among)
        if column := self.companion(score):
            # One hollow marker at its end says whose it is, where several designs have one colour.
            end: dict[str, Any] = {
                "marker": self.style.marker,
                "markevery": [-1],
                "markersize": 3,
                "markerfacecolor": "white",
            }
            ax.plot(table["generation"], table[column], color=self.style.color, **DOTTED, **end)


def _chance(conditions: Sequence[ConditionResults], score: str) -> Iterator[Level]:
    """The success of a listener who guesses, for each number of candidates."""
    designs = [condition.record.design for condition in conditions if score == "success"]
    for count in sorted({design.candidates for design in designs if design.interactions}):
        yield f"Chance (1 in {count})", 1 / count, DOTTED | {"color": "black"}


def _human_means(references: Sequence[tuple[int, ScoredReference]], score: str) -> Iterator[Level]:
    if score == "words_used":  # for people that counts every word that any speaker gave
        return
    for number, humans in references:
        if humans.reference.chains is None and score in humans.table and humans.table[score].notna().any():
            label = f"{humans.label}, mean" if len(humans.reference.names) > 1 else humans.label
            color, dashes = SeriesStyle.of_reference(number).color, LINE_STYLES[number % len(LINE_STYLES)]
            yield label, humans.table[score].mean(), {"color": color, "linewidth": 0.7, "linestyle": dashes}


@styled
def plot_curves(
    results: Runs,
    axes: Sequence[Axes] | None = None,
    *,
    agents: Sequence[str] | None = None,
    scores: Sequence[str] | None = None,
    vocabulary_size: int | None = None,
    people: bool = True,
) -> list[Axes]:
    """Scores over generations, a panel each. Asking for the loss adds complexity and the share collapsed.

    `people` adds the human references: chains as curves, and other systems as a level line at their mean.
    """
    comparison = Comparison.of(results)
    conditions, names = comparison.pick(agents), _scores_to_draw(comparison, scores)
    references = list(enumerate(comparison.references)) if people else []
    summary, notes = _summary(comparison, conditions, vocabulary_size)
    series = [
        CurveSeries(condition.label, SeriesStyle.of(condition), table)
        for condition in conditions
        if len(table := summary[summary["agent"] == condition.name])
    ]
    if people:
        notes += comparison.partial_notes()
    if references and vocabulary_size is not None:
        notes.append("people with any number of words")
    last = max((each.summary["generation"].max() for each in series), default=1)
    for number, humans in references:
        if humans.reference.chains is not None:
            table = humans.summary[humans.summary["generation"] <= last]
            series.append(CurveSeries(humans.label, SeriesStyle.of_reference(number), table))
            if (table["chains"] < (count := len(humans.reference.final))).any():
                notes.append(f"some means of {humans.label} are over fewer than its {count:,} chains")
    series = [each for each in series if any(map(each.has, names))]
    levels = {score: [*_chance(conditions, score), *_human_means(references, score)] for score in names}

    legend = {each.label: each.style.line for each in series}
    for score in names:
        legend |= {label: look for label, _, look in levels[score]}
        if any(each.companion(score) for each in series):
            legend[COMPANIONS[score]] = DOTTED | {"color": GREY}
    columns = 2 if len(names) == 4 else min(len(names), 3)
    grid = PanelGrid(count=len(names), columns=columns, width=max(columns * 7 / 3, 4), height=1.9)
    axes = panels(axes, grid, "; ".join([*notes, INTERVALS, comparison.scoring_note]), list(legend.items()))
    for ax, score in zip(axes, names, strict=True):
        for each in series:
            each.draw(ax, score, len(series))
        for label, height, look in levels[score]:
            ax.plot([0, last], [height, height], label=label, zorder=1.5, **look)
        label_axes(ax, "Generation", score_label(score), whole_x=True)
        ax.set_xlim(-0.03 * max(last, 1), 1.03 * max(last, 1))
        top = 1 if score in SHARES else max(ax.get_ylim()[1], 0.1)
        if score.endswith("_alignment"):  # the band of two chains can reach far beyond what is possible
            top = min(top, 1)
        ax.set_ylim(-0.03 * top, 1.03 * top)
    letter_panels(axes)
    return axes
