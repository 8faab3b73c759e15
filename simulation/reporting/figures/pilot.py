"""The systems that a pilot taught, and what each agent made of them."""

import numpy as np
from matplotlib.axes import Axes

from simulation.analysis.pilot_results import PilotResults
from simulation.reporting.figures.map_grid import PlacedMap, draw_map_grid
from simulation.reporting.figures.map_layout import MapLayout
from simulation.reporting.figures.style import styled

MOST_AGENTS = 16
NOT_ASKED_COLOR = (0.94, 0.94, 0.94)


@styled
def plot_pilot(pilot: PilotResults, ax: Axes | None = None) -> Axes:
    """A column for each of some draws: the taught system, and under it each agent's answers."""
    layout = MapLayout.of(pilot.run.scorer)
    agents = list(dict.fromkeys(agent for agent, _ in pilot.draws))
    begun = sorted({(replicate, size) for (_, size), draws in pilot.draws.items() for replicate in draws})
    columns = sorted(begun[: 3 if layout.is_wide else 6], key=lambda column: column[::-1])
    placed_maps = []
    for column, (replicate, size) in enumerate(columns):
        draws = [pilot.draws.get((agent, size), {}).get(replicate) for agent in agents]
        taught = next(draw.system for draw in draws if draw)
        colors = np.vstack([layout.word_colors(taught, size), NOT_ASKED_COLOR])
        placed_maps.append(PlacedMap(0, column, taught, colors=colors))
        for row, draw in enumerate(draws[:MOST_AGENTS], start=1):
            if draw:
                produced = np.full(len(taught), size)
                produced[draw.asked_back], produced[draw.held_out] = draw.recalled, draw.answers
                placed_maps.append(PlacedMap(row, column, produced, colors=colors))
    note = "Answers take the colour of the taught word; pale stimuli were not asked"
    if len(agents) > MOST_AGENTS:
        note += f"; {MOST_AGENTS} of {len(agents):,} agents"
    column_names = [f"k = {size}, draw {replicate}" for replicate, size in columns]
    return draw_map_grid(ax, layout, placed_maps, note, ["taught", *agents], column_names)
