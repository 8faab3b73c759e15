"""The scores of final systems, by model, by size and by checkpoint."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import NullLocator

from domains import InputError
from domains.stimuli import Floats
from simulation.reporting.comparison import Comparison, Learner, Runs, spread
from simulation.reporting.curves import WITH_LOSS
from simulation.reporting.families import Points, family_of, is_instructed, sees_images, siblings, size_of
from simulation.reporting.lettering import height_of, literal, width_of
from simulation.reporting.panels import Keys, Plan, label_axes, letter, panels
from simulation.reporting.style import SMALL, Look, score_label, styled

NOTE = "final systems: means with 95% intervals where there are several"
MOST_TICKS = 16


def _intervals(learners: Sequence[Learner], score: str) -> Floats:
    """The means, the low ends and the high ends (3, agents), with NaN where there is none."""
    names = [score, f"{score}_low", f"{score}_high"]
    rows = [[np.nan] * 3 if each.outcome is None else each.outcome.reindex(names) for each in learners]
    return np.array(rows, dtype=float).reshape(-1, 3).T


def _human_alignments(comparison: Comparison) -> list[str]:
    return comparison.alignments[1:] or comparison.alignments


@styled
def plot_models(
    results: Runs, axes: Sequence[Axes] | None = None, *, agents: Sequence[str] | None = None
) -> list[Axes]:
    """A row for each agent, by family and size: alignments, loss, complexity and the share collapsed."""
    comparison = Comparison.of(results)
    points, scores = Points.of(comparison), [*_human_alignments(comparison), *WITH_LOSS]
    learners = sorted(
        comparison.pick(agents), key=lambda each: (points.families.index(family_of(each)), size_of(each) or 0)
    )
    names = [literal(learner.name, 2.4, SMALL, 2) for learner in learners]
    indent = max(width_of(name, SMALL) for name in names) + 0.05
    rows = np.cumsum([height_of(name, SMALL) + 0.04 for name in names])
    rows -= np.diff(rows, prepend=0) / 2
    depth = rows[-1] + 0.12
    labels = [literal(score_label(s), (7 - indent) / len(scores) - 0.08, 7) for s in scores]
    plan = Plan(
        count=len(scores),
        columns=len(scores),
        height=max(depth, 0.5),
        indent=indent,
        left=0.12,
        bottom=0.25 + max(height_of(label, 7) for label in labels),
    )
    axes = panels(axes, plan, f"{NOTE}; {comparison.stamp}", points.conventions(learners))
    colors = [points.look(learner).color for learner in learners]
    for ax, score, label in zip(axes, scores, labels, strict=True):
        means, lows, highs = _intervals(learners, score)
        ax.hlines(rows, 0, 1, transform=ax.get_yaxis_transform(), color="#eeeeee", linewidth=0.5, zorder=0)
        bars = np.stack([np.column_stack([lows, rows]), np.column_stack([highs, rows])], axis=1)
        ax.add_collection(LineCollection(list(bars), colors=colors, linewidths=1), autolim=False)
        for learner, mean, row in zip(learners, means, rows, strict=True):
            ax.plot(mean, row, label=learner.name, **points.marker(learner))
        right = 1 if score == "share_collapsed" else np.nanmax([0.1, *means, *highs])
        label_axes(ax, "", "")
        ax.set_xlabel(label, size=7)
        ax.locator_params(axis="x", nbins=3)
        ax.set(xlim=(-0.08 * right, 1.08 * right), ylim=(depth, -0.04), yticks=[])
    axes[0].set_yticks(rows, names, size=SMALL)
    letter(axes)
    return axes


def _along(comparison: Comparison, axes: Sequence[Axes] | None, plan: Plan, keys: Keys) -> dict[str, Axes]:
    """A panel for each alignment and one for complexity."""
    scores = [*_human_alignments(comparison), "complexity"]
    axes = panels(axes, evolve(plan, count=len(scores)), f"{NOTE}; {comparison.stamp}", keys)
    for ax, score in zip(axes, scores, strict=True):
        label_axes(ax, "", score_label(score))
    letter(axes)
    return dict(zip(scores, axes, strict=True))


def _draw_series(ax: Axes, x: Sequence[Any], learners: Sequence[Learner], score: str, **line: Any) -> None:
    means, lows, highs = _intervals(learners, score)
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
    points = Points.of(comparison)
    learners = [learner for learner in comparison.pick(agents) if size_of(learner)]
    if not learners:
        raise InputError('No agent has a size. Give each one, such as tags = { size = "7B" }.')
    lines: dict[tuple[str, bool, bool], list[Learner]] = {}
    for learner in sorted(learners, key=lambda learner: size_of(learner) or 0):
        lines.setdefault((points.name(learner), is_instructed(learner), sees_images(learner)), []).append(
            learner
        )
    keys = [
        *{points.name(each): points.plain(each) for each in learners}.items(),
        *points.conventions(learners),
    ]
    drawn = _along(comparison, axes, Plan(columns=3, height=1.8), keys)
    powers = 10.0 ** np.arange(np.floor(np.log10(points.sizes[0])), np.log10(points.sizes[-1]) + 1)
    ticks = powers if points.sizes[-1] > 30 * points.sizes[0] else np.outer(powers, [1, 2, 5]).ravel()
    for score, ax in drawn.items():
        for line in lines.values():
            sizes = [size_of(learner) for learner in line]
            # Several conditions of one size, such as checkpoints, have no order along this axis.
            joined = {"linestyle": "-" if len(set(sizes)) == len(sizes) else "none", "linewidth": 0.6}
            _draw_series(ax, sizes, line, score, **points.marker(line[0]) | joined | {"markersize": 4.5})
        ax.set(xscale="log", xlabel="Parameters (billions)")
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())
        ax.set_xlim(points.sizes[0] / 1.6, points.sizes[-1] * 1.6)
    return list(drawn.values())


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
    lines = siblings(comparison.pick(agents), "revision")
    if not lines:
        raise InputError("No agent has several checkpoints. Sweep its `revision`.")
    by_revision = [{str(each.condition.tags["revision"]): each for each in line} for line in lines]
    order = _in_training_order(list(dict.fromkeys(name for line in by_revision for name in line)))
    names = [
        re.sub(r"\[]|(?<=\[),|,(?=[],])", "", re.sub(r"revision=[^],]*", "", line[0].name)) for line in lines
    ]
    looks = [Look.of_agent(number).line for number in range(len(lines))]
    ticks = spread(len(order), MOST_TICKS)
    labels = [literal(order[tick], 2, SMALL, 1) for tick in ticks]
    slant = 0.71 * max(width_of(label, SMALL) for label in labels)
    plan = Plan(width=5.5, height=1.4, left=max(0.72, slant), bottom=0.12, foot=0.3 + slant)
    drawn = _along(comparison, axes, plan, list(zip(names, looks, strict=True)))
    for score, ax in drawn.items():
        for line, name, look in zip(by_revision, names, looks, strict=True):
            places = [place for place, revision in enumerate(order) if revision in line]
            _draw_series(ax, places, [line[order[place]] for place in places], score, label=name, **look)
        ax.set(xticks=ticks, xticklabels=[], xlim=(-0.4, len(order) - 0.6))
    ax.set_xticklabels(labels, rotation=45, ha="right", rotation_mode="anchor", size=SMALL)
    ax.set_xlabel("Checkpoint (evenly spaced)")
    return list(drawn.values())
