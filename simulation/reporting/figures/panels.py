"""Axes for a figure, with its legend and its small print."""

from collections.abc import Sequence
from math import ceil
from typing import Any, TypeAlias

import numpy as np
from attrs import frozen
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from domains import InputError
from simulation.reporting.figures.notebook import NotebookAxes, NotebookFigure, PanelList
from simulation.reporting.figures.style import GREY, SETTINGS, SMALL_POINTS
from simulation.reporting.figures.text_layout import fit_text, height_of, width_of

PAGE_WIDTH = 7.0  # inches: both columns of a journal's page
LEGEND_POINTS = SETTINGS["legend.fontsize"]

# Each label of a legend, with the properties of the `Line2D` that stands beside it.
LegendEntries: TypeAlias = list[tuple[str, dict[str, Any]]]


@frozen(kw_only=True)
class PanelGrid:
    """The panels of a figure, in inches. `height` is that of one row, with its labels."""

    count: int = 1
    columns: int = 1
    width: float = PAGE_WIDTH
    height: float = 2.0


def panels(
    given: Axes | Sequence[Axes] | None, grid: PanelGrid, note: str, legend: LegendEntries | None = None
) -> list[Axes]:
    """Return the `given` axes or else a new figure's, with a legend, and with `note` as small print."""
    if given is None:
        return _new_figure(grid, note, legend or [])
    axes = list(np.ravel(np.array(given, dtype=object)))
    if len(axes) < grid.count:
        raise InputError(f"This figure has {grid.count} panels, and {len(axes)} axes were given.")
    axes = axes[: grid.count]
    if legend:
        _draw_legend(axes[0], legend, [fit_text(label, 3) for label, _ in legend])
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "xytext": (0, -30)}
    # Text that is wider than its axes would make a constrained layout shrink them to nothing.
    inches = axes[-1].bbox.width / axes[-1].figure.dpi
    note = fit_text(note, 0.85 * inches, SMALL_POINTS, 15)
    axes[-1].annotate(note, (1, 0), ha="right", va="top", size=SMALL_POINTS, color=GREY, **place)
    return axes


def _new_figure(grid: PanelGrid, note: str, legend: LegendEntries) -> list[Axes]:
    note = fit_text(note, grid.width - 0.2, SMALL_POINTS, 9)
    labels = [fit_text(label, grid.width - 0.8, LEGEND_POINTS) for label, _ in legend]
    legend_columns, legend_height = _legend_shape(labels, grid.width)
    rows, columns = ceil(grid.count / grid.columns), min(grid.columns, grid.count)
    height = legend_height + rows * grid.height + height_of(note, SMALL_POINTS) + 0.17
    figure = NotebookFigure((grid.width, height), layout="constrained")
    cells = figure.add_gridspec(rows, columns)
    if legend:
        _draw_legend(figure, legend, labels, loc="outside upper center", ncols=legend_columns)
    figure.supxlabel(note, x=0.99, ha="right", size=SMALL_POINTS, color=GREY)
    return PanelList(figure.add_subplot(cells[index], axes_class=NotebookAxes) for index in range(grid.count))


def _legend_shape(labels: Sequence[str], width: float) -> tuple[int, float]:
    """The most columns that fit across `width`, and the legend's height with them."""
    for count in range(len(labels), 0, -1):
        columns = np.array_split(np.array(labels, dtype=object), count)
        needed = sum(max(width_of(label, LEGEND_POINTS) for label in column) + 0.53 for column in columns)
        if needed <= width or count == 1:
            heights = (sum(height_of(label, LEGEND_POINTS) + 0.025 for label in column) for column in columns)
            return count, max(heights) + 0.08
    return 1, 0.0


def _draw_legend(owner: Axes | Figure, entries: LegendEntries, labels: Sequence[str], **place: Any) -> None:
    handles = [Line2D([], [], **properties) for _, properties in entries]
    legend = owner.legend(handles, ["-"] * len(entries), **place)
    # Set afterwards, because Matplotlib drops an entry whose label starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def label_axes(ax: Axes, x: str, y: str, whole_x: bool = False) -> None:
    """Name the axes, and keep the ticks few: they are most of what a panel costs to draw."""
    ax.set_xlabel(fit_text(x), labelpad=2, size=7.5)
    ax.set_ylabel(fit_text(y, 1.8, 7.5), labelpad=3, size=7.5)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 4, 5, 10], integer=whole_x))
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    ax.tick_params(labelsize=7, length=2.5, width=0.6, pad=2)


def letter_panels(axes: Sequence[Axes], titles: Sequence[str] = ()) -> None:
    """Title the panels (a), (b) and so on."""
    for index, ax in enumerate(axes):
        mark = f"({chr(ord('a') + index)}) " if 1 < len(axes) <= 26 else ""
        ax.set_title(mark + (titles[index] if titles else ""), loc="left", pad=3)
