"""Axes for a figure, with its legend and its small print. Margins are fixed: solving a layout is slow."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any, TypeAlias

import numpy as np
from attrs import frozen
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from domains import InputError
from simulation.reporting.lettering import height_of, literal, width_of
from simulation.reporting.style import GREY, SETTINGS, SMALL

PAGE_WIDTH = 7.0  # inches: both columns of a journal's page
LEGEND_POINTS = SETTINGS["legend.fontsize"]

# Each label of a legend, with the properties of the `Line2D` that stands beside it.
Keys: TypeAlias = Sequence[tuple[str, Mapping[str, Any]]]


@frozen(kw_only=True)
class Plan:
    """A grid of panels, in inches. Each has the margins; `indent` and `foot` are for shared labels."""

    count: int = 1
    columns: int = 1
    width: float = PAGE_WIDTH
    height: float = 1.35
    indent: float = 0.0
    foot: float = 0.0
    left: float = 0.68
    right: float = 0.08
    top: float = 0.18
    bottom: float = 0.42


def panels(given: Axes | Sequence[Axes] | None, plan: Plan, note: str, keys: Keys = ()) -> list[Axes]:
    """The `given` axes or else a new figure's, with a legend of `keys` and `note` as small print."""
    if given is None:
        return _new_figure(plan, note, keys)
    axes = list(np.ravel(np.array(given, dtype=object)))
    if len(axes) < plan.count:
        raise InputError(f"This figure has {plan.count} panels, and {len(axes)} axes were given.")
    axes = axes[: plan.count]
    if keys:
        _legend(axes[0], keys, [literal(label, 3) for label, _ in keys])
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "xytext": (0, -30)}
    axes[-1].annotate(
        literal(note, 4, SMALL, 9), (1, 0), ha="right", va="top", size=SMALL, color=GREY, **place
    )
    return axes


def _new_figure(plan: Plan, note: str, keys: Keys) -> list[Axes]:
    note = literal(note, plan.width - 0.1, SMALL, 9)
    labels = [literal(label, plan.width - 0.7, LEGEND_POINTS) for label, _ in keys]
    across, legend_height = _legend_shape(labels, plan.width)
    note_height = height_of(note, SMALL) + 0.08
    columns = min(plan.columns, plan.count)
    step_x, step_y = (plan.width - plan.indent) / columns, plan.top + plan.height + plan.bottom
    height = ceil(plan.count / columns) * step_y + plan.foot + legend_height + note_height
    figure = Figure((plan.width, height))
    for index in range(plan.count):
        row, column = divmod(index, columns)
        x, y = plan.indent + column * step_x + plan.left, height - (row + 1) * step_y + plan.bottom
        width = step_x - plan.left - plan.right
        figure.add_axes((x / plan.width, y / height, width / plan.width, plan.height / height))
    if keys:
        anchor = (0.5, (note_height + legend_height) / height)
        _legend(
            figure, keys, labels, loc="upper center", bbox_to_anchor=anchor, ncols=across, borderaxespad=0
        )
    figure.text(1 - 0.05 / plan.width, 0.04 / height, note, ha="right", va="bottom", size=SMALL, color=GREY)
    return list(figure.axes)


def _legend_shape(labels: Sequence[str], width: float) -> tuple[int, float]:
    """The most columns that fit across `width`, and the legend's height with them."""
    for across in range(len(labels), 0, -1):
        columns = np.array_split(np.array(labels, dtype=object), across)
        needed = sum(max(width_of(label, LEGEND_POINTS) for label in column) + 0.42 for column in columns)
        if needed <= width or across == 1:
            heights = (sum(height_of(label, LEGEND_POINTS) + 0.025 for label in column) for column in columns)
            return across, max(heights) + 0.08
    return 1, 0.0


def _legend(owner: Axes | Figure, keys: Keys, labels: Sequence[str], **place: Any) -> None:
    handles = [Line2D([], [], **properties) for _, properties in keys]
    legend = owner.legend(
        handles,
        ["-"] * len(keys),
        frameon=False,
        handlelength=1.8,
        columnspacing=1.2,
        labelspacing=0.4,
        **place,
    )
    # Set afterwards, because Matplotlib drops an entry whose label starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def label_axes(ax: Axes, x: str, y: str, whole_x: bool = False) -> None:
    """Name the axes, and keep the ticks few: they are most of what a panel costs to draw."""
    ax.set_xlabel(literal(x), labelpad=2, size=7.5)
    ax.set_ylabel(literal(y, 1.8, 7.5), labelpad=3, size=7.5)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 4, 5, 10], integer=whole_x))
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    ax.tick_params(labelsize=7, length=2.5, width=0.6, pad=2)


def letter(axes: Sequence[Axes], titles: Sequence[str] = ()) -> None:
    """Title the panels (a), (b) and so on."""
    for index, ax in enumerate(axes):
        mark = f"({chr(ord('a') + index)}) " if 1 < len(axes) <= 26 else ""
        ax.set_title(mark + (titles[index] if titles else ""), loc="left", pad=3)
