"""The information plane: the bound, human systems, and the agents' systems and trajectories."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import offset_copy

import metrics
from domains.stimuli import Floats
from simulation.reporting.comparison import Comparison, ConditionResults, Runs, evenly_spaced
from simulation.reporting.figures.markers import AgentMarkers, swept_groups
from simulation.reporting.figures.panels import LegendEntries, PanelGrid, label_axes, letter_panels, panels
from simulation.reporting.figures.style import GREY, SMALL_POINTS, SeriesStyle, styled
from simulation.reporting.figures.text_layout import fit_text, height_of

PLANE_SCORES = ["complexity", "accuracy"]
MOST_TRAJECTORIES = 120
MOST_NUMBERED = 30
MOST_SIZES_IN_LEGEND = 6
VECTOR_POINTS = 2000
BOUND: dict[str, Any] = {"color": "black", "linewidth": 1.3}
START: dict[str, Any] = {"color": "black", "marker": ".", "markersize": 2.5, "linestyle": "none"}
COLLAPSED_COLOR = "#fbe9d9"


def _positions(table: pd.DataFrame) -> Floats:
    return table[PLANE_SCORES].to_numpy(float)


def plane_extent(comparison: Comparison) -> tuple[float, float]:
    """The top right corner of a plane that holds every system of the comparison."""
    tables = [run.generations for run in comparison.runs] + [humans.table for humans in comparison.references]
    right = 1.06 * max([1, *(table["complexity"].max() for table in tables if len(table))])
    bound = comparison.scorer.bound
    return right, 1.06 * max(float(np.interp(right, bound.complexity, bound.accuracy)), 0.01)


def _human_marker(number: int, count: int) -> dict[str, Any]:
    style = SeriesStyle.of_reference(number)
    size, alpha = (11, 1.0) if count == 1 else (4, 0.6)
    return style.line | {"markersize": size, "alpha": alpha, "linestyle": "none"}


def _background_legend(comparison: Comparison) -> LegendEntries:
    return [
        ("IB bound", BOUND),
        (f"Collapsed (under {metrics.COLLAPSED_BITS} bit)", {"color": COLLAPSED_COLOR, "linewidth": 6}),
        *((h.label, _human_marker(n, len(h.complete_final))) for n, h in enumerate(comparison.references)),
    ]


def _draw_background(ax: Axes, comparison: Comparison, human_paths: bool) -> None:
    """The bound, the collapsed region and the human systems."""
    bound, (right, top) = comparison.scorer.bound, plane_extent(comparison)
    x, y = np.append(0, bound.complexity), np.append(0, bound.accuracy)
    ax.axvspan(0, metrics.COLLAPSED_BITS, color=COLLAPSED_COLOR, linewidth=0, zorder=0)
    ax.plot(x, y, label="IB bound", **BOUND)
    for number, humans in enumerate(comparison.references):
        final = _positions(humans.table.loc[humans.complete_final])
        if human_paths and humans.reference.chains is not None:
            paths = [_positions(chain) for _, chain in humans.table.groupby("chain", sort=False)]
            ax.add_collection(LineCollection(paths, colors="#999999", linewidths=0.4, alpha=0.6, zorder=1))
        marker = _human_marker(number, len(final))
        ax.plot(*final.T, label=humans.label, zorder=5 if len(final) == 1 else 2.5, **marker)
    ax.set(xlim=(-0.015 * right, right), ylim=(-0.015 * top, top))
    label_axes(ax, "Complexity, I(M;W) (bits)", "Accuracy, I(W;U) (bits)")


def _size_scales(conditions: Sequence[ConditionResults]) -> dict[int, float]:
    """For each vocabulary size of the chains, by how much its markers are enlarged. Empty if there is one."""
    sizes = sorted({chain.record.size for each in conditions if not each.is_naming for chain in each.chains})
    return dict(zip(sizes, np.linspace(0.6, 1.25, len(sizes)).tolist(), strict=True)) if sizes[1:] else {}


def _size_legend(scales: Mapping[int, float], points: float) -> LegendEntries:
    dot = {"color": "#bbbbbb", "marker": "o", "linestyle": "none", "markeredgewidth": 0}
    sizes = list(scales)
    shown = [sizes[index] for index in evenly_spaced(len(sizes), MOST_SIZES_IN_LEGEND)]
    return [(f"k = {size}", dot | {"markersize": points * scales[size]}) for size in shown]


def _draw_final(
    ax: Axes, condition: ConditionResults, marker: dict[str, Any], scales: Mapping[int, float]
) -> None:
    final = condition.final
    # Many points would hide the human systems, so they are drawn faint, and under them.
    crowd = {"alpha": 0.4, "zorder": 2.2}
    marker = marker | (crowd if len(final) > MOST_TRAJECTORIES else {"zorder": 4})
    marker["rasterized"] = len(final) > VECTOR_POINTS
    for size, rows in final.groupby("vocabulary_size"):
        points = marker["markersize"] * scales.get(cast(int, size), 1)
        ax.plot(*_positions(rows).T, label=condition.label, **marker | {"markersize": points})


def _number_final(ax: Axes, conditions: Sequence[ConditionResults]) -> None:
    """Write each final system's k beside it, if there are few enough for that to be read."""
    finals = [condition.final for condition in conditions if not condition.is_naming]
    if sum(map(len, finals)) > MOST_NUMBERED:
        return
    beside = offset_copy(ax.transData, ax.figure, x=3.5, y=-7, units="points")  # type: ignore[arg-type]
    for final in finals:
        for (x, y), size in zip(_positions(final), final["vocabulary_size"], strict=True):
            ax.text(x, y, str(size), size=SMALL_POINTS, transform=beside, in_layout=False, zorder=6)


def _draw_paths(ax: Axes, condition: ConditionResults, color: str) -> None:
    points = _positions(condition.run.generations)
    paths = [points[chain.rows] for chain in condition.sample(MOST_TRAJECTORIES)]
    alpha = 0.55 if len(paths) <= 40 else 0.25
    ax.add_collection(LineCollection(paths, colors=color, linewidths=0.5, alpha=alpha, zorder=2))
    ax.plot(*np.reshape([path[0] for path in paths], (-1, 2)).T, zorder=3, **START)


def _collapsed_note(conditions: Sequence[ConditionResults]) -> str:
    collapsed = sum(int(condition.final["collapsed"].sum()) for condition in conditions)
    return (
        f" ({collapsed:,} of {sum(len(each.final) for each in conditions):,} collapsed)" if collapsed else ""
    )


def _sampling_note(conditions: Sequence[ConditionResults]) -> str:
    is_sampled = any(len(condition.chains) > MOST_TRAJECTORIES for condition in conditions)
    return f"lines for an agent's {MOST_TRAJECTORIES} chains of lowest replicate; " if is_sampled else ""


@styled
def plot_plane(
    results: Runs,
    ax: Axes | None = None,
    *,
    agents: Sequence[str] | None = None,
    trajectories: bool | None = None,
) -> Axes:
    """Final systems against the bound. By default, `trajectories` are drawn if there is one agent."""
    comparison = Comparison.of(results)
    conditions, markers = comparison.pick(agents), AgentMarkers.of(comparison)
    trajectories = len(conditions) == 1 if trajectories is None else trajectories
    with_paths = [condition for condition in conditions if trajectories and not condition.is_naming]
    groups: dict[str, list[ConditionResults]] = {}
    for condition in conditions:
        groups.setdefault(markers.name(condition), []).append(condition)
    pairs = [pair for pair in swept_groups(conditions, "show") if all(len(each.final) == 1 for each in pair)]
    legend: LegendEntries = [
        (name + _collapsed_note(group), markers.legend_marker(group[0])) for name, group in groups.items()
    ]
    legend += markers.legend_entries(conditions, scaled=True)
    # A marker's size tells the size of the model where tags give one, and otherwise k.
    scales = {} if markers.is_scaled else _size_scales(conditions)
    legend += _size_legend(scales, 5.5)
    if pairs:
        legend.append(("One model, shown two ways", {"color": GREY, "linewidth": 0.6}))
    if with_paths:
        legend.append(("Generation 0", START))
    legend += _background_legend(comparison)
    grid = PanelGrid(width=5.5, height=4.0)
    notes = [*comparison.partial_notes(final_only=not trajectories), comparison.scoring_note]
    [ax] = panels(ax, grid, _sampling_note(with_paths) + "; ".join(notes), legend)
    _draw_background(ax, comparison, human_paths=trajectories)
    for pair in pairs:
        ax.plot(*np.concatenate([_positions(each.final) for each in pair]).T, color=GREY, linewidth=0.6)
    for condition in with_paths:
        _draw_paths(ax, condition, markers.style(condition).color)
    for condition in conditions:
        _draw_final(ax, condition, markers.marker(condition, scaled=True), scales)
    if _size_scales(conditions):
        _number_final(ax, conditions)
    return ax


@styled
def plot_trajectories(
    results: Runs, axes: Sequence[Axes] | None = None, *, agents: Sequence[str] | None = None
) -> list[Axes]:
    """Each agent's chains on a plane of its own, from generation 0 to a marker on the final system."""
    comparison = Comparison.of(results)
    conditions = comparison.pick(agents)
    columns = 2 if len(conditions) in (1, 2, 4) else 3
    titles = [fit_text(each.label + _collapsed_note([each]), 7 / columns - 0.8) for each in conditions]
    title_height = max(height_of(title, 8) for title in titles)
    grid = PanelGrid(count=len(conditions), columns=columns, height=4.8 / columns + 0.5 + title_height)
    scales = _size_scales(conditions)
    legend = [*_size_legend(scales, 4.5), ("Generation 0", START), *_background_legend(comparison)]
    notes = [*comparison.partial_notes(), comparison.scoring_note]
    axes = panels(axes, grid, _sampling_note(conditions) + "; ".join(notes), legend)
    for ax, condition in zip(axes, conditions, strict=True):
        style = SeriesStyle.of(condition)
        _draw_background(ax, comparison, human_paths=True)
        _draw_paths(ax, condition, style.color)
        _draw_final(ax, condition, style.line | {"linestyle": "none", "markersize": 4.5}, scales)
    letter_panels(axes, titles)
    return axes
