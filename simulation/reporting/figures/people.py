"""Mode maps of the human systems that a run is compared with, each under its name."""

import numpy as np
from matplotlib.axes import Axes

import metrics
from domains.stimuli import Floats
from simulation.analysis.human_tables import reference_table
from simulation.reporting.comparison import Comparison, Runs, evenly_spaced
from simulation.reporting.figures.map_grid import PlacedMap, draw_map_grid
from simulation.reporting.figures.map_layout import MapLayout
from simulation.reporting.figures.maps import score_caption
from simulation.reporting.figures.style import styled


@styled
def plot_people(results: Runs, ax: Axes | None = None, *, most: int = 12) -> Axes:
    """Up to `most` systems of each reference, evenly spaced; of chains, their last generations."""
    comparison = Comparison.of(results)
    scorer, layout = comparison.scorer, MapLayout.of(comparison.scorer)
    domain_size, maps_in_a_row = len(scorer.need), 4 if layout.is_wide else 6
    placed_maps: list[PlacedMap] = []
    notes = []
    for reference in scorer.references:
        final = reference.final
        shown = reference.select(final[evenly_spaced(len(final), most)])
        if len(shown.names) < len(final):
            notes.append(f"{len(shown.names)} of {len(final):,} systems of {reference.name}")
        for encoder, (_, row) in zip(shown.encoders, reference_table(shown, scorer).iterrows(), strict=True):
            lines = [row["system"]]
            if len(final) == 1 and row["system"] == reference.name:
                lines = [reference.label]
            elif len(scorer.references) > 1:
                lines = [f"{row['system']} ({reference.name})"]
            lines.append(score_caption(row))
            if row["stimuli_named"] < domain_size:
                lines.append(f"on {row['stimuli_named']:,} of {domain_size:,} stimuli")
            place = divmod(len(placed_maps), maps_in_a_row)
            placed_maps.append(_placed_map(layout, place, encoder, "\n".join(lines)))
    return draw_map_grid(ax, layout, placed_maps, "; ".join([*notes, comparison.scoring_note]))


def _placed_map(layout: MapLayout, place: tuple[int, int], encoder: Floats, title: str) -> PlacedMap:
    """The mode map of an encoder (n, w), in which the stimuli that it does not name are left white."""
    named = encoder.sum(axis=1) > 0
    used, words = np.unique(metrics.mode_map(encoder[named]), return_inverse=True)
    system = np.full(len(named), len(used))  # the unnamed stimuli are drawn as one more word
    system[named] = words
    colors = np.vstack([layout.word_colors(system, len(used)), np.ones(3)])
    return PlacedMap(*place, system, title, colors)
