"""Many mode maps on one pair of axes, drawn with a handful of artists however many maps there are."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from attrs import frozen
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PathCollection
from matplotlib.path import Path

from domains.stimuli import Floats, Integers
from simulation.reporting.figures.map_layout import MapLayout
from simulation.reporting.figures.panels import PAGE_WIDTH, PanelGrid, panels
from simulation.reporting.figures.style import GREY, SMALL_POINTS
from simulation.reporting.figures.text_layout import fit_text, height_of, width_of

GAP = 0.06  # inches between maps
PADDING = 0.05  # inches that Matplotlib's layout leaves at each edge
LARGEST_MAP = (2.6, 1.1)  # the most inches that one map takes, across and down
LEAST_ROW_HEIGHT = 0.2  # inches, for a row's name
VECTOR_DOTS = 10_000
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


@frozen(eq=False)
class PlacedMap:
    """One system (n,), with its place in the grid of maps and its title."""

    row: int
    column: int
    system: Integers
    title: str = ""
    colors: Floats | None = None  # (words, 3), in place of the layout's


def draw_map_grid(
    ax: Axes | None,
    layout: MapLayout,
    placed_maps: Sequence[PlacedMap],
    note: str,
    row_names: Sequence[str] = (),
    column_names: Sequence[str] = (),
) -> Axes:
    """Draw maps in rows and columns. One unit of the axes is one inch, so text can be given its room."""
    if not placed_maps:
        [ax] = panels(ax, PanelGrid(height=0.4), note)
        ax.set(title="No system is complete yet.")
        ax.set_axis_off()
        return ax
    if layout.scorer.systems == "probabilities":
        note = f"maps of the drawn answers; {note}"
    rows, columns = np.array([(placed.row, placed.column) for placed in placed_maps]).T
    row_count, column_count = rows.max() + 1, columns.max() + 1

    # Across the page: the rows' names, and then columns of one width.
    names = [fit_text(name, 1.1, SMALL_POINTS) for name in row_names[:row_count]]
    indent = max((width_of(name, SMALL_POINTS) + GAP for name in names), default=0) + GAP
    column_width = (PAGE_WIDTH - 2 * PADDING - indent) / column_count
    cell = np.min([min(column_width - GAP, LARGEST_MAP[0]), LARGEST_MAP[1]] / layout.size)
    map_width, map_height = layout.size * cell
    column_width = min(column_width, max(map_width + GAP, 1.1))
    centres = indent + (np.arange(column_count) + 0.5) * column_width - GAP / 2
    page_width = max(indent + column_count * column_width, PAGE_WIDTH / 2)

    # Down the page: the columns' names, and then each row under its tallest title.
    titles = [fit_text(placed.title, column_width - GAP / 2, SMALL_POINTS) for placed in placed_maps]
    headings = [fit_text(name, column_width - GAP / 2, SMALL_POINTS) for name in column_names]
    heading_height = max((height_of(text, SMALL_POINTS) + GAP for text in headings), default=0)
    title_heights = np.zeros(row_count)
    np.maximum.at(
        title_heights, rows, [height_of(text, SMALL_POINTS) + GAP if text else 0 for text in titles]
    )
    row_height = max(map_height, LEAST_ROW_HEIGHT)
    tops = heading_height + np.cumsum(title_heights + row_height + GAP) - row_height
    page_height = tops[-1] + row_height + GAP

    [ax] = panels(ax, PanelGrid(width=page_width + 2 * PADDING, height=page_height + PADDING), note)
    ax.set(xlim=(0, page_width), ylim=(page_height, 0), aspect="equal")
    ax.set_axis_off()
    draw_maps(ax, layout, placed_maps, np.column_stack([centres[columns] - map_width / 2, tops[rows]]), cell)
    write = partial(ax.text, size=SMALL_POINTS, in_layout=False)
    for row, column, title in zip(rows, columns, titles, strict=True):
        if title:
            write(centres[column], tops[row] - GAP / 3, title, ha="center", va="bottom")
    for centre, heading in zip(centres, headings, strict=False):
        write(centre, heading_height + GAP / 2, heading, ha="center", va="bottom")
    for top, name in zip(tops, names, strict=False):
        write(indent - GAP, top + map_height / 2, name, ha="right", va="center")
    return ax


def draw_maps(
    ax: Axes, layout: MapLayout, placed_maps: Sequence[PlacedMap], origins: Floats, cell: float
) -> None:
    """Draw each map from its top left corner in `origins` (T, 2), with `cell` units to a stimulus."""
    palettes = [
        layout.word_colors(placed.system, int(placed.system.max()) + 1)
        if placed.colors is None
        else placed.colors
        for placed in placed_maps
    ]
    systems = np.array([placed.system for placed in placed_maps])
    centres = origins[:, None] + layout.places * cell
    if layout.is_grid:
        _draw_cells(ax, layout, systems, palettes, centres, cell)
    else:
        colors = np.concatenate([palette[system] for palette, system in zip(palettes, systems, strict=True)])
        dots = EllipseCollection(
            cell, cell, 0, units="xy", offsets=centres.reshape(-1, 2), offset_transform=ax.transData
        )
        dots.set(facecolor=colors, edgecolor="white", linewidth=0.2, rasterized=len(colors) > VECTOR_DOTS)
        ax.add_collection(dots, autolim=False)
    frames = origins[:, None] + CORNERS * layout.size * cell
    ax.add_collection(LineCollection(list(frames), colors=GREY, linewidths=0.3, clip_on=False), autolim=False)


def _neighbors(places: Floats, step: tuple[int, int]) -> tuple[Integers, Integers]:
    """The pairs of stimuli in which the second stands one `step` from the first."""
    index = {(x, y): i for i, (x, y) in enumerate(places.round(3).tolist())}
    pairs = [(i, index.get((x, y), -1)) for i, (x, y) in enumerate((places + step).round(3).tolist())]
    first, second = np.array(pairs).T
    return first[second >= 0], second[second >= 0]


def _draw_cells(
    ax: Axes, layout: MapLayout, systems: Integers, palettes: Sequence[Floats], centres: Floats, cell: float
) -> None:
    """One filled path for each word of each map, made of its unbroken runs along the rows."""
    left, right = _neighbors(layout.places, (1, 0))
    upper, lower = _neighbors(layout.places, (0, 1))
    joined = systems[:, left] == systems[:, right]
    opens, closes = np.ones((2, *systems.shape), dtype=bool)
    opens[:, right] = closes[:, left] = ~joined
    reading_order = np.lexsort(layout.places.T)
    paths, colors = [], []
    for system, palette, places, first, last in zip(systems, palettes, centres, opens, closes, strict=True):
        starts, ends = reading_order[first[reading_order]], reading_order[last[reading_order]]
        runs = places[starts, None] - cell / 2 + CORNERS * (places[ends] - places[starts] + cell)[:, None]
        for word in np.unique(system):
            paths.append(Path.make_compound_path_from_polys(runs[system[starts] == word, :4]))
            colors.append(palette[word])
    words = PathCollection(paths, facecolors=colors, edgecolors=colors, linewidths=0.15, snap=False)
    ax.add_collection(words, autolim=False)
    # Words with nearly one centroid would look like a single word, were it not for these borders.
    split = systems[:, upper] != systems[:, lower]
    vertical = _unbroken_lines(centres[:, left][~joined] + [cell / 2, 0], cell)
    horizontal = _unbroken_lines(centres[:, upper][split][:, ::-1] + [cell / 2, 0], cell)[:, ::-1]
    borders = np.concatenate([vertical, horizontal])
    ax.plot(*borders.T, color="white", linewidth=0.3, snap=False, scalex=False, scaley=False)


def _unbroken_lines(middles: Floats, length: float) -> Floats:
    """The points (3 x lines, 2) of vertical strokes around `middles` (m, 2), with NaN between the lines.

    Strokes that meet become one line, which keeps vector files small.
    """
    middles = middles[np.lexsort(middles.round(6).T[::-1])]
    meets_next = np.isclose(np.diff(middles, axis=0, append=np.nan), [0, length]).all(axis=1)
    tops, bottoms = middles[~np.roll(meets_next, 1)] - [0, length / 2], middles[~meets_next] + [0, length / 2]
    return np.stack([tops, bottoms, np.full_like(tops, np.nan)], axis=1).reshape(-1, 2)
