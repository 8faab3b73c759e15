"""Means with 95% intervals: over generations, and over rotations of the final systems."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

import metrics
from domains.errors import unknown
from simulation.analysis import summaries
from simulation.analysis.scorer import Scorer
from simulation.reporting.comparison import Comparison, Learner, Runs
from simulation.reporting.panels import Plan, label_axes, letter, panels
from simulation.reporting.style import GREY, SCORE_LABELS, Look, score_label, styled

# A collapsed system has no loss, so loss is never drawn without the other two.
WITH_LOSS = ["efficiency_loss", "complexity", "share_collapsed"]
SHARES = ("share_collapsed", "convexity", "comprehension", "consistency")
MOST_MARKERS = 14
MOST_ROTATED_HUMANS = 200
DOTTED: dict[str, Any] = {"linestyle": (0, (1, 1.2)), "linewidth": 1.2}
INTERVALS = "means over chains with 95% intervals"


def _band(ax: Axes, x: ArrayLike, interval: metrics.Interval, look: Look, name: str, among: int) -> None:
    """One of `among` series. The more there are the fainter their bands, which would hide the lines."""
    ax.plot(x, interval.mean, markevery=1 + (np.size(x) - 1) // MOST_MARKERS, label=name, **look.line)
    if np.isfinite(interval.low).any():
        ax.fill_between(
            x, interval.low, interval.high, color=look.color, alpha=min(0.16, 0.6 / among), linewidth=0
        )


def _summary(learner: Learner, vocabulary_size: int | None) -> pd.DataFrame:
    if vocabulary_size is None:
        return learner.own(learner.run.summary)
    rows = learner.own(learner.run.carried)
    return summaries.summarize(rows[rows["vocabulary_size"] == vocabulary_size])


def _scores_to_draw(
    comparison: Comparison, asked: Sequence[str] | None, tables: Sequence[pd.DataFrame]
) -> list[str]:
    if asked is None:
        more = ["words_used", "convexity", "comprehension", "consistency", "transmission_error"]
        present = [s for s in more if any(s in table and table[s].notna().any() for table in tables)]
        return [*WITH_LOSS, *comparison.alignments, *present]
    valid = [*(name for name in SCORE_LABELS if not name.endswith("_alignment")), *comparison.alignments]
    for name in asked:
        if name not in valid:
            raise unknown("score", name, valid)
    return list(dict.fromkeys([*asked, *(WITH_LOSS if WITH_LOSS[0] in asked else ())]))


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
    series = [
        (learner.name, Look.of_agent(learner.number), table)
        for learner in comparison.pick(agents)
        if len(table := _summary(learner, vocabulary_size))
    ]
    last = max((table["generation"].max() for _, _, table in series), default=1)
    series += [
        (humans.label, Look.of_humans(number), humans.summary[humans.summary["generation"] <= last])
        for number, humans in enumerate(comparison.humans)
        if humans.reference.chains is not None
    ]
    names = _scores_to_draw(comparison, scores, [table for _, _, table in series])
    keys = [(name, look.line) for name, look, _ in series]
    if WITH_LOSS[0] in names and any(table["share_collapsed"].any() for _, _, table in series):
        keys.append(("Loss without collapsed systems", DOTTED | {"color": GREY}))
    subset = f"k = {vocabulary_size} only; " if vocabulary_size else ""
    plan = Plan(count=len(names), columns=3, width=min(len(names), 3) * 7 / 3, height=1.4, left=0.72)
    axes = panels(axes, plan, f"{subset}{INTERVALS}; {comparison.stamp}", keys)
    for ax, score in zip(axes, names, strict=True):
        for name, look, table in series:
            mean, low, high = (
                table.reindex(columns=[score, f"{score}_low", f"{score}_high"]).to_numpy(float).T
            )
            _band(ax, table["generation"], metrics.Interval(mean, low, high), look, name, len(series))
            if score == WITH_LOSS[0] and table["share_collapsed"].any():
                ax.plot(table["generation"], table[f"{score}_uncollapsed"], color=look.color, **DOTTED)
        label_axes(ax, "Generation", score_label(score), whole_x=True)
        ax.set_xlim(-0.03 * max(last, 1), 1.03 * max(last, 1))
        top = 1 if score in SHARES else max(ax.get_ylim()[1], 0.1)
        ax.set_ylim(-0.03 * top, 1.03 * top)
    letter(axes)
    return axes


def signed_rotations(scorer: Scorer) -> list[int]:
    """What a figure calls rotations 0 to r: those past half a turn count as negative. Shuffles just count."""
    null, permutations = scorer.null
    count = len(permutations) + 1
    return [r - count if null == "rotation" and r > count // 2 else r for r in range(count)]


def _standing(name: str, final: pd.DataFrame) -> str:
    return f"{name}: {final['complexity'].mean():.2f} bits, {final['collapsed'].mean():.0%} collapsed"


@styled
def plot_rotations(
    results: Runs, axes: Sequence[Axes] | None = None, *, agents: Sequence[str] | None = None
) -> list[Axes]:
    """Rotated minus actual loss and alignments of the final systems. A domain without hues is shuffled."""
    comparison = Comparison.of(results)
    series = [
        (
            _standing(learner.name, learner.final),
            Look.of_agent(learner.number),
            learner.own(learner.run.rotations),
        )
        for learner in comparison.pick(agents)
        if len(learner.final)
    ]
    small = [humans for humans in comparison.humans if len(humans.reference.final) <= MOST_ROTATED_HUMANS]
    series += [
        (
            _standing(humans.label, humans.table.iloc[humans.reference.final]),
            Look.of_humans(n),
            humans.rotations,
        )
        for n, humans in enumerate(comparison.humans)
        if humans in small
    ]
    # One system's alignment with itself falls from 1, which would flatten every other line.
    trivial = [
        (_standing(h.label, h.table), f"{h.reference.name}_alignment") for h in small if len(h.table) == 1
    ]
    scores = [WITH_LOSS[0], *comparison.alignments]
    left_out = "".join(
        f"{each.label} left out for its size; " for each in comparison.humans if each not in small
    )
    note = f"{left_out}means over final systems with 95% intervals; {comparison.stamp}"
    plan = Plan(count=len(scores), columns=3 if len(scores) % 3 == 0 else 2, height=1.6, left=0.8)
    axes = panels(axes, plan, note, [(name, look.line) for name, look, _ in series])
    shifts = np.array(signed_rotations(comparison.scorer))
    order = shifts.argsort()
    is_rotation = comparison.scorer.null[0] == "rotation"
    for ax, score in zip(axes, scores, strict=True):
        ax.axhline(0, color="#bbbbbb", linewidth=0.6)
        for name, look, table in series:
            deltas = table[f"delta_{score}"].to_numpy(float).reshape(-1, len(shifts) - 1)
            if (name, score) in trivial:
                continue
            # A system differs from itself by 0, unless it has no such score at all.
            deltas = np.column_stack([deltas[:, 0] * 0, deltas])
            _band(ax, shifts[order], metrics.mean_interval(deltas[:, order]), look, name, len(series))
        x = "Rotation (grid columns)" if is_rotation else "Shuffle (0 = actual)"
        label_axes(ax, x, f"Δ {score_label(score)}", whole_x=True)
    letter(axes)
    return axes
