"""Human systems in the browser. One that belongs to no chain is shown as a chain of one generation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import metrics
from domains.stimuli import Integers
from simulation.reporting.browser.packing import packed_maps, rounded
from simulation.reporting.comparison import Comparison, evenly_spaced
from simulation.reporting.figures.map_layout import MapLayout
from simulation.reporting.references import ScoredReference

MOST_SYSTEMS = 400  # of one reference
COLOR = "#444444"


def _chain(
    humans: ScoredReference, rows: Integers, layout: MapLayout, scores: Sequence[str]
) -> dict[str, Any]:
    reference, table = humans.reference, humans.table.iloc[rows]
    numbers: dict[str, int] = {}  # each system has columns for its own words, so they are matched by name
    systems = []
    for row in rows:
        used, modes = np.unique(metrics.mode_map(reference.encoders[row]), return_inverse=True)
        words = [str(reference.words[row][word]) if reference.words else f"word {word + 1}" for word in used]
        systems.append(np.array([numbers.setdefault(word, len(numbers)) for word in words])[modes])
    return packed_maps(np.array(systems), list(numbers), layout) | {
        "name": reference.names[rows[0]]
        if reference.chains is None
        else f"chain {reference.chains[rows[0]]}",
        "generations": [None] if reference.generations is None else reference.generations[rows].tolist(),
        "scores": rounded(table.reindex(columns=list(scores))),
        "collapsed": table["collapsed"].astype(int).tolist(),
        "ending": "The map has each stimulus's commonest word, and the scores are of all the answers."
        if humans.is_soft
        else "",
    }


def people_entries(
    comparison: Comparison, layout: MapLayout, scores: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """An entry of the browser's menu for each reference, with as many whole chains as fit."""
    for humans in comparison.references:
        count, final = len(humans.reference.names), humans.reference.final
        chains = np.split(np.arange(count), final[:-1] + 1)
        fitting = max(1, int(np.searchsorted(final, MOST_SYSTEMS)))
        shown = [rows[evenly_spaced(len(rows), MOST_SYSTEMS)] for rows in chains[:fitting]]
        yield {
            "name": f"People: {humans.label}",
            "color": COLOR,
            "note": f"The browser holds the first {fitting:,} of {len(chains):,}."
            if chains[fitting:]
            else "",
            "chains": [_chain(humans, rows, layout, scores) for rows in shown],
        }
