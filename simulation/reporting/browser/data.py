"""All that the chain browser reads, as one JSON value."""

from typing import Any

import numpy as np
from attrs import asdict
from matplotlib.colors import to_hex

import metrics
from simulation.reporting.browser.agents import agent_entries
from simulation.reporting.browser.packing import rounded
from simulation.reporting.browser.people import people_entries
from simulation.reporting.comparison import Comparison
from simulation.reporting.figures.map_layout import MapLayout, distinct_colors
from simulation.reporting.figures.plane import PLANE_SCORES, plane_extent
from simulation.reporting.figures.style import score_label

BOUND_POINTS = 300
MOST_HUMAN_POINTS = 500


def browser_data(comparison: Comparison) -> dict[str, Any]:
    """The first two of a generation's scores are its place on the plane."""
    scorer, layout = comparison.scorer, MapLayout.of(comparison.scorer)
    scores = [*PLANE_SCORES, "efficiency_loss", "words_used", *comparison.alignments]
    scores += ["comprehension", "consistency", "success"]
    agents = list(agent_entries(comparison, layout, scores))
    people = list(people_entries(comparison, layout, scores))
    most_words = max(
        (len(chain["labels"]) for each in agents + people for chain in each["chains"]), default=1
    )
    bound = np.column_stack([scorer.bound.complexity, scorer.bound.accuracy])
    # Spaced by complexity, since most of the betas lie where little changes.
    extent = plane_extent(comparison)
    along = np.searchsorted(bound[:, 0], np.linspace(0, extent[0], BOUND_POINTS)).clip(max=len(bound) - 1)
    return {
        "ids": scorer.geometry.ids,
        "places": rounded(layout.places),
        "size": rounded(layout.size),
        "axes": [asdict(axis) for axis in layout.axes],
        "isGrid": layout.is_grid,
        "hasCentroids": scorer.geometry.colors is not None,
        "palette": list(map(to_hex, distinct_colors(most_words))),
        "scores": [score_label(score).replace("\n", " ") for score in scores],
        "extent": extent,
        "bound": rounded([[0, 0], *bound[np.unique(along)]]),
        "collapsedBits": metrics.COLLAPSED_BITS,
        "humans": [
            rounded(each.table[PLANE_SCORES].loc[each.complete_final[:MOST_HUMAN_POINTS]])
            for each in comparison.references
        ],
        "agents": agents,
        "people": people,
        "shown": sum(len(agent["chains"]) for agent in agents),
        "total": sum(len(condition.chains) for condition in comparison.conditions),
    }
