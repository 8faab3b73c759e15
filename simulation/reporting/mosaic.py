"""Many mode maps on one pair of axes, drawn with a handful of artists however many maps there are."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PathCollection
from matplotlib.path import Path

from domains.stimuli import Floats, Integers
from simulation.reporting.layout import Layout
from simulation.reporting.lettering import height_of, literal, width_of
from simulation.reporting.panels import PAGE_WIDTH, Plan, panels
from simulation.reporting.style import GREY, SMALL

GAP = 0.06  # inches between maps
LARGEST = (2.6, 1.1)  # the inches of a map that has room to spare
LEAST_ROW = 0.2  # inches, for a row's name
VECTOR_DOTS = 10_000
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


@frozen(eq=False)
class Tile:
    """One map, with its title."""

    row: int
    column: int
    system: Integers
    title: str = ""
    colors: Floats | None = None  # (words, 3), in place of the layout's


def draw_mosaic(
    ax: Axes | None,
    layout: Layout,
    tiles: Sequence[Tile],
    note: str,
    row_names: Sequence[str] = (),
    column_names: Sequence[str] = (),
) -> Axes:
    """Lay the tiles out in inches, on axes whose units are those inches."""
    if not tiles:
        [ax] = panels(ax, Plan(height=0.1), note)
        ax.set(title="No system is complete yet.")
        ax.set_axis_off()
        return ax
    rows, columns = np.array([(tile.row, tile.column) for tile in tiles]).T
    names = [literal(name, 1.1, SMALL) for name in row_names[: rows.max() + 1]]
    indent = max((width_of(name, SMALL) + GAP for name in names), default=0) + GAP
    step = (PAGE_WIDTH - indent) / (columns.max() + 1)
    cell = np.min([min(step - GAP, LARGEST[0]), LARGEST[1]] / layout.size)
    width, height = layout.size * cell
    step = min(step, max(width + GAP, 1.1))
    titles = [literal(tile.title, step - GAP / 2, SMALL) for tile in tiles]
    heads = [literal(name, step - GAP / 2, SMALL) for name in column_names]
    head = max((height_of(text, SMALL) + GAP for text in heads), default=0)
    headroom = np.zeros(rows.max() + 1)
    np.maximum.at(headroom, rows, [height_of(title, SMALL) + GAP if title else 0 for title in titles])
    tops = head + np.cumsum(headroom + max(height, LEAST_ROW) + GAP) - max(height, LEAST_ROW)
    origins = np.column_stack([indent + columns * step + (step - GAP - width) / 2, tops[rows]])
    page = max(indent + (columns.max() + 1) * step, PAGE_WIDTH / 2), tops[-1] + max(height, LEAST_ROW) + GAP
    [ax] = panels(ax, Plan(width=page[0], height=page[1], left=0, right=0, top=0, bottom=0), note)
    ax.set(xlim=(0, page[0]), ylim=(page[1], 0), aspect="equal")
    ax.set_axis_off()
    draw_maps(ax, layout, tiles, origins, cell)
    for (x, y), title in zip(origins, titles, strict=True):
        if title:
            ax.text(x + width / 2, y - GAP / 3, title, ha="center", va="bottom", size=SMALL)
    for column, text in enumerate(heads):
        ax.text(
            indent + (column + 0.5) * step - GAP / 2,
            head + GAP / 2,
            text,
            ha="center",
            va="bottom",
            size=SMALL,
        )
    for top, name in zip(tops, names, strict=False):
        ax.text(indent - GAP, top + height / 2, name, ha="right", va="center", size=SMALL)
    return ax


def draw_maps(ax: Axes, layout: Layout, tiles: Sequence[Tile], origins: Floats, cell: float) -> None:
    """Draw each tile from its top left corner in `origins` (T, 2), with `cell` units to a stimulus."""
    palettes = [
        layout.word_colors(tile.system, int(tile.system.max()) + 1) if tile.colors is None else tile.colors
        for tile in tiles
    ]
    systems = np.array([tile.system for tile in tiles])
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
    ax: Axes, layout: Layout, systems: Integers, palettes: Sequence[Floats], centres: Floats, cell: float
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
    vertical = centres[:, left][~joined][:, None] + np.array([[1, -1], [1, 1], [np.nan] * 2]) * cell / 2
    split = systems[:, upper] != systems[:, lower]
    horizontal = centres[:, upper][split][:, None] + np.array([[-1, 1], [1, 1], [np.nan] * 2]) * cell / 2
    borders = np.concatenate([vertical, horizontal]).reshape(-1, 2)
    ax.plot(*borders.T, color="white", linewidth=0.3, snap=False, scalex=False, scaley=False)
