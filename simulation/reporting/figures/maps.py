"""Mode maps: the stimuli, chains over generations, final systems, and rotated systems."""

from bisect import bisect_left
from collections.abc import Sequence
from math import ceil
from typing import cast

import numpy as np
import pandas as pd
from attrs import evolve
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

import metrics
from domains import ShepardCircles, WCSColors
from domains.stimuli import Floats, Integers
from simulation.reporting.comparison import Comparison, ConditionResults, Runs, evenly_spaced
from simulation.reporting.figures.map_grid import PlacedMap, draw_map_grid, draw_maps
from simulation.reporting.figures.map_layout import MapLayout
from simulation.reporting.figures.panels import PanelGrid, panels
from simulation.reporting.figures.rotations import signed_rotations
from simulation.reporting.figures.style import styled
from simulation.reporting.figures.text_layout import fit_text, height_of, width_of

MOST_GENERATIONS = 14
MOST_SCATTERS = 8
MOST_NAMES = 100
NAME_POINTS = 5.5
SAMPLING = "the lowest replicates of each vocabulary size"


@styled
def plot_stimuli(results: Runs, ax: Axes | None = None) -> Axes:
    """The key to every map: where each stimulus stands."""
    scorer = Comparison.of(results).scorer
    geometry, layout = scorer.geometry, MapLayout.of(scorer)
    (width, height), count = layout.size, len(geometry.ids)
    cell = min(6.4 / width, 3.6 / height)
    grid = PanelGrid(width=max(width * cell + 0.6, 4.2), height=height * cell + 0.6)
    [ax] = panels(ax, grid, f"{count} stimuli, {layout.description}")
    ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal", frame_on=False)
    for axis, named in zip((ax.xaxis, ax.yaxis), layout.axes, strict=True):
        axis.set_ticks([place for place, _ in named.ticks], [text for _, text in named.ticks])
        axis.set_label_text(fit_text(named.label))
    ax.tick_params(length=0, labelsize=7)
    if geometry.kind == ShepardCircles.kind:
        _draw_circles(ax, layout.places)
        return ax
    colors = np.full((count, 3), 0.85) if geometry.colors is None else geometry.colors.clip(0, 1)
    draw_maps(ax, layout, [PlacedMap(0, 0, np.arange(count), colors=colors)], np.zeros((1, 2)), 1)
    if geometry.kind != WCSColors.kind:
        _name_stimuli(ax, layout, cell)
    return ax


def _name_stimuli(ax: Axes, layout: MapLayout, cell: float) -> None:
    """Write the names that have room, at `cell` inches to a unit, and say how many had none."""
    ids, boxes = layout.scorer.geometry.ids, np.empty((0, 4))
    for place, id_ in zip(layout.places, ids, strict=True):
        name = fit_text(id_, max(cell, 0.5), NAME_POINTS, 2)
        half = np.array([width_of(name, NAME_POINTS), height_of(name, NAME_POINTS)]) / cell / 2
        if (
            len(boxes) < MOST_NAMES
            and not (abs(boxes[:, :2] - place) < boxes[:, 2:] + half).all(axis=1).any()
        ):
            boxes = np.vstack([boxes, [*place, *half]])
            ax.text(place[0], place[1], name, ha="center", va="center", size=NAME_POINTS)
    if len(boxes) < len(ids):
        ax.set_title(f"{len(boxes)} of {len(ids):,} names fit; the chain browser gives each one", size=7)


def _draw_circles(ax: Axes, places: Floats) -> None:
    radii, angles = np.asarray(ShepardCircles().appearance("numbers")).T
    turns = angles[:, None] + np.linspace(0, 2 * np.pi, 49)
    rims = np.stack([np.cos(turns), np.sin(turns)], axis=2) * (0.46 * radii / radii.max())[:, None, None]
    # Each line runs from the centre out along the spoke, and then round the rim.
    lines = places[:, None] + np.pad(rims, ((0, 0), (1, 0), (0, 0)))
    ax.add_collection(LineCollection(list(lines), colors="black", linewidths=0.6))


@styled
def plot_chains(
    results: Runs, ax: Axes | None = None, *, agent: str | None = None, most: int | None = None
) -> Axes:
    """One agent's chains (by default the first agent's) over generations, at most `most` of them.

    Where the WCS is a reference, each chain ends in the language nearest to its last system.
    """
    comparison = Comparison.of(results)
    condition, layout = comparison.pick(agent)[0], MapLayout.of(comparison.scorer)
    chains = condition.sample(most or (6 if layout.is_wide else 12))
    table, systems = condition.run.generations, condition.run.systems
    length = max((len(chain.rows) for chain in chains), default=0)
    steps = evenly_spaced(length, MOST_GENERATIONS if layout.is_grid else MOST_SCATTERS)
    first = 1 if condition.is_naming else 0
    generations = [f"gen. {first + step}" for step in steps]
    if condition.record.learners:
        for place, step in enumerate(steps[1:], 1):
            generations[place] += f"\n{condition.players(step)[0]}"
    placed_maps, languages = [], []
    for column, chain in enumerate(chains):
        last = len(chain.rows) - 1
        # A chain that ends between two steps shows its last system, under that generation's number.
        for place, step in enumerate(steps[: bisect_left(steps, last) + 1]):
            title = f"gen. {last}" if step > last else ""
            placed_maps.append(PlacedMap(place, column, systems[chain.rows[min(step, last)]], title))
        if isinstance(name := table["nearest_wcs"].iat[chain.rows[-1]], str):
            languages.append(PlacedMap(len(steps), column, _language(comparison, name), name))
    # Wide maps run down the page, and others across it.
    if layout.is_wide:
        column_names = [chain.name for chain in chains]
        row_names = [*generations, "nearest\nWCS"]
    else:
        placed_maps = [evolve(placed, row=placed.column, column=placed.row) for placed in placed_maps]
        column_names = generations
        row_names = [chain.name.replace(", ", "\n") for chain in chains]
    notes = [condition.label]
    if len(chains) < len(condition.chains):
        notes.append(f"{len(chains)} of {len(condition.chains):,} chains, {SAMPLING}")
    if len(steps) < length:
        notes.append(f"{len(steps)} of {length:,} generations")
    return draw_map_grid(
        ax,
        layout,
        placed_maps + languages,
        "; ".join([*notes, comparison.scoring_note]),
        row_names,
        column_names,
    )


def _language(comparison: Comparison, name: str) -> Integers:
    wcs = next(reference for reference in comparison.scorer.references if reference.name == "wcs")
    return metrics.mode_map(wcs.encoders[wcs.names.index(name)])


def score_caption(row: "pd.Series[float]") -> str:
    """Loss comes with complexity, and not at all where it would flatter a collapse."""
    loss = "collapsed" if row["collapsed"] else f"loss {row['efficiency_loss']:z.2f}"
    return f"{row['complexity']:.2f} bits, {loss}"


def _single_references(comparison: Comparison) -> list[tuple[str, Integers]]:
    """The title and the mode map of each reference that is one system."""
    return [
        (
            f"{humans.label}\n{score_caption(humans.table.iloc[0])}",
            metrics.mode_map(humans.reference.encoders[0]),
        )
        for humans in comparison.references
        if len(humans.reference.names) == 1
    ]


@styled
def plot_systems(
    results: Runs, ax: Axes | None = None, *, agents: Sequence[str] | None = None, most: int = 36
) -> Axes:
    """The latest system of each chain or naming replicate: about `most`, and at least one for each agent."""
    comparison = Comparison.of(results)
    conditions, layout = comparison.pick(agents), MapLayout.of(comparison.scorer)
    maps = []
    for condition in conditions:
        for chain in condition.sample(max(1, most // len(conditions))):
            row = condition.run.generations.iloc[chain.rows[-1]]
            lines = []
            if len(comparison.conditions) > 1 or condition.is_naming:
                lines.append(condition.label)
            if not condition.is_naming:
                lines.append(
                    f"k={chain.record.size}, rep. {chain.record.replicate}, gen. {row['generation']}"
                )
            elif len(condition.chains) > 1:
                lines.append(f"replicate {chain.record.replicate}")
            maps.append(("\n".join([*lines, score_caption(row)]), condition.run.systems[chain.rows[-1]]))
    total = sum(len(condition.chains) for condition in conditions)
    note = f"{len(maps)} of {total:,} systems, {SAMPLING}; " if len(maps) < total else ""
    if maps:
        maps += _single_references(comparison)
    placed_maps = [
        PlacedMap(*divmod(index, 4 if layout.is_wide else 6), system, title)
        for index, (title, system) in enumerate(maps)
    ]
    return draw_map_grid(ax, layout, placed_maps, note + comparison.scoring_note)


def _most_complex(condition: ConditionResults) -> tuple[str, Integers]:
    row = condition.final.iloc[condition.final["complexity"].argmax()]
    return f"{condition.label}\n{score_caption(row)}", condition.run.systems[cast(int, row.name)]


@styled
def plot_rotation_examples(
    results: Runs, ax: Axes | None = None, *, agents: Sequence[str] | None = None, most: int = 3
) -> Axes:
    """The most complex final system of each of `most` agents, beside rotations or shuffles of it."""
    comparison = Comparison.of(results)
    layout, (null, permutations) = MapLayout.of(comparison.scorer), comparison.scorer.null
    finished = [condition for condition in comparison.pick(agents) if len(condition.final)]
    finished.sort(key=lambda condition: -condition.final["complexity"].max())
    examples = [_most_complex(condition) for condition in finished[:most]]
    shifts = signed_rotations(comparison.scorer)
    stride = ceil(len(shifts) / 8) if null == "rotation" else 1
    wanted = [shift for shift in range(-2 * stride, 5 * stride, stride) if shift in shifts][:5]
    with_actual = np.vstack([np.arange(permutations.shape[1]), permutations])
    variants = with_actual[[shifts.index(shift) for shift in wanted]]
    names = [f"{null} {shift}".replace("-", "\N{MINUS SIGN}") if shift else "actual" for shift in wanted]
    if examples:
        examples += _single_references(comparison)
    placed_maps = []
    for column, (_, system) in enumerate(examples):
        # The actual system's colours let the eye follow a word as it moves.
        colors = layout.word_colors(system, int(system.max()) + 1)
        placed_maps += [
            PlacedMap(i, column, each, colors=colors)
            for i, each in enumerate(metrics.rotate(system, variants))
        ]
    titles = [title for title, _ in examples]
    if not layout.is_wide:
        placed_maps = [evolve(placed, row=placed.column, column=placed.row) for placed in placed_maps]
        names, titles = titles, names
    note = f"the {most} most complex of {len(finished)} agents; " if len(finished) > most else ""
    return draw_map_grid(ax, layout, placed_maps, note + comparison.scoring_note, names, titles)
