"""The information plane: the bound, human systems, and the agents' systems and trajectories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

import metrics
from domains.stimuli import Floats
from simulation.reporting.comparison import Comparison, Learner, Runs
from simulation.reporting.families import Points, siblings
from simulation.reporting.lettering import height_of, literal
from simulation.reporting.panels import Keys, Plan, label_axes, letter, panels
from simulation.reporting.style import GREY, Look, styled

AXES = ["complexity", "accuracy"]
MOST_TRAJECTORIES = 120
VECTOR_POINTS = 2000
BOUND: dict[str, Any] = {"color": "black", "linewidth": 1.3}
START: dict[str, Any] = {"color": "black", "marker": ".", "markersize": 2.5, "linestyle": "none"}
COLLAPSED = "#fbe9d9"


def _xy(table: pd.DataFrame) -> Floats:
    return table[AXES].to_numpy(float)


def extent(comparison: Comparison) -> tuple[float, float]:
    """The top right corner of a plane that holds every system of the comparison."""
    tables = [run.generations for run in comparison.runs] + [humans.table for humans in comparison.humans]
    right = 1.06 * max([1, *(table["complexity"].max() for table in tables if len(table))])
    bound = comparison.scorer.bound
    return right, 1.06 * max(float(np.interp(right, bound.complexity, bound.accuracy)), 0.01)


def _human_marker(number: int, count: int) -> dict[str, Any]:
    look = Look.of_humans(number)
    size, alpha = (11, 1.0) if count == 1 else (4, 0.6)
    return look.line | {"markersize": size, "alpha": alpha, "linestyle": "none"}


def _ground_keys(comparison: Comparison) -> list[tuple[str, dict[str, Any]]]:
    return [
        ("IB bound", BOUND),
        (f"Collapsed (under {metrics.COLLAPSED_BITS} bit)", {"color": COLLAPSED, "linewidth": 6}),
        *((h.label, _human_marker(n, len(h.reference.final))) for n, h in enumerate(comparison.humans)),
    ]


def _draw_ground(ax: Axes, comparison: Comparison, human_paths: bool) -> None:
    bound, (right, top) = comparison.scorer.bound, extent(comparison)
    x, y = np.append(0, bound.complexity), np.append(0, bound.accuracy)
    ax.axvspan(0, metrics.COLLAPSED_BITS, color=COLLAPSED, linewidth=0, zorder=0)
    ax.plot(x, y, label="IB bound", **BOUND)
    for number, humans in enumerate(comparison.humans):
        points, final = _xy(humans.table), humans.reference.final
        if human_paths and humans.reference.chains is not None:
            paths = np.split(points, final[:-1] + 1)
            ax.add_collection(LineCollection(paths, colors="#999999", linewidths=0.4, alpha=0.6, zorder=1))
        marker = _human_marker(number, len(final))
        ax.plot(*points[final].T, label=humans.label, zorder=5 if len(final) == 1 else 2.5, **marker)
    ax.set(xlim=(-0.015 * right, right), ylim=(-0.015 * top, top))
    label_axes(ax, "Complexity, I(M;W) (bits)", "Accuracy, I(W;U) (bits)")


def _draw_final(ax: Axes, learner: Learner, marker: dict[str, Any]) -> None:
    points = _xy(learner.final)
    # A crowd goes under the human systems, which it would hide.
    crowd = {"markersize": 2.5, "markeredgewidth": 0, "alpha": 0.5, "zorder": 2.2}
    marker = marker | (crowd if len(points) > MOST_TRAJECTORIES else {"zorder": 4})
    ax.plot(*points.T, label=learner.name, rasterized=len(points) > VECTOR_POINTS, **marker)


def _draw_paths(ax: Axes, learner: Learner, color: str) -> None:
    points = _xy(learner.run.generations)
    paths = [points[chain.rows] for chain in learner.sample(MOST_TRAJECTORIES)]
    alpha = 0.55 if len(paths) <= 40 else 0.25
    ax.add_collection(LineCollection(paths, colors=color, linewidths=0.5, alpha=alpha, zorder=2))
    ax.plot(*np.reshape([path[0] for path in paths], (-1, 2)).T, zorder=3, **START)


def _collapses(learners: Sequence[Learner]) -> str:
    collapsed = sum(int(learner.final["collapsed"].sum()) for learner in learners)
    return f" ({collapsed:,} of {sum(len(each.final) for each in learners):,} collapsed)" if collapsed else ""


def _sampling(learners: Sequence[Learner]) -> str:
    is_sampled = any(len(learner.chains) > MOST_TRAJECTORIES for learner in learners)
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
    learners, points = comparison.pick(agents), Points.of(comparison)
    trajectories = len(learners) == 1 if trajectories is None else trajectories
    travellers = [learner for learner in learners if trajectories and not learner.is_naming]
    groups: dict[str, list[Learner]] = {}
    for learner in learners:
        groups.setdefault(points.name(learner), []).append(learner)
    pairs = [pair for pair in siblings(learners, "show") if all(len(each.final) == 1 for each in pair)]
    keys: Keys = [
        *((name + _collapses(group), points.plain(group[0])) for name, group in groups.items()),
        *points.conventions(learners, scaled=True),
        *[("One model, shown two ways", {"color": GREY, "linewidth": 0.6})] * bool(pairs),
        *[("Generation 0", START)] * bool(travellers),
        *_ground_keys(comparison),
    ]
    plan = Plan(width=5.5, height=3.5, left=0.55, top=0.1)
    [ax] = panels(ax, plan, _sampling(travellers) + comparison.stamp, keys)
    _draw_ground(ax, comparison, human_paths=trajectories)
    for pair in pairs:
        ax.plot(*np.concatenate([_xy(each.final) for each in pair]).T, color=GREY, linewidth=0.6)
    for learner in travellers:
        _draw_paths(ax, learner, points.look(learner).color)
    for learner in learners:
        _draw_final(ax, learner, points.marker(learner, scaled=True))
    return ax


@styled
def plot_trajectories(
    results: Runs, axes: Sequence[Axes] | None = None, *, agents: Sequence[str] | None = None
) -> list[Axes]:
    """Each agent's chains on a plane of its own, from generation 0 to a marker on the final system."""
    comparison = Comparison.of(results)
    learners = comparison.pick(agents)
    columns = 2 if len(learners) in (1, 2, 4) else 3
    titles = [literal(each.name + _collapses([each]), 7 / columns - 0.8) for each in learners]
    plan = Plan(
        count=len(learners),
        columns=columns,
        height=4.8 / columns,
        left=0.5,
        top=0.1 + max(height_of(title, 8) for title in titles),
    )
    keys = [("Generation 0", START), *_ground_keys(comparison)]
    axes = panels(axes, plan, _sampling(learners) + comparison.stamp, keys)
    for ax, learner in zip(axes, learners, strict=True):
        look = Look.of_agent(learner.number)
        _draw_ground(ax, comparison, human_paths=True)
        _draw_paths(ax, learner, look.color)
        _draw_final(ax, learner, look.line | {"linestyle": "none", "markersize": 4.5})
    letter(axes, titles)
    return axes
