"""Human systems in the browser. One that belongs to no chain is shown as a chain of one generation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import metrics
from domains.stimuli import Integers
from simulation.reporting.browser.packing import packed_maps, rounded
from simulation.reporting.comparison import Comparison, evenly_spaced
from simulation.reporting.figures.map_layout import MapLayout
from simulation.reporting.references import SET_LIMIT, ScoredReference

MOST_SYSTEMS = 400  # of one reference
COLOR = "#444444"


def _partial_note(named: NDArray[np.bool_], is_scored: bool) -> str:
    """What the browser says of a system that names these stimuli (n,): nothing, if that is all of them."""
    if named.all():
        return ""
    note = f"This system names {named.sum():,} of {len(named):,} stimuli, so it is not on the plane."
    return f"{note} Its scores are against a bound for those." if is_scored else f"{note} {SET_LIMIT}"


def _chain(
    humans: ScoredReference, rows: Integers, layout: MapLayout, scores: Sequence[str]
) -> dict[str, Any]:
    reference, table = humans.reference, humans.table_with_partial.loc[rows]
    numbers: dict[str, int] = {}  # each system has columns for its own words, so they are matched by name
    named = reference.select(rows).named
    systems = np.empty(named.shape, dtype=np.intp)
    for step, row in enumerate(rows):
        used, modes = np.unique(metrics.mode_map(reference.encoders[row, named[step]]), return_inverse=True)
        words = [str(reference.words[row][word]) if reference.words else f"word {word + 1}" for word in used]
        systems[step, named[step]] = np.array([numbers.setdefault(w, len(numbers)) for w in words])[modes]
    systems[~named] = len(numbers)  # the unnamed stimuli are shown as one more word
    labels = list(numbers) if named.all() else [*numbers, "(not named)"]
    return packed_maps(systems, labels, layout) | {
        "name": humans.name_of(rows[0]),
        "unnamed": len(numbers),
        "partial": list(map(_partial_note, named, table["complexity"].notna())),
        "generations": [None] if reference.generations is None else reference.generations[rows].tolist(),
        "scores": rounded(table.reindex(columns=list(scores))),
        "collapsed": rounded(table["collapsed"]),
        "ending": "The map has each stimulus's commonest word, and the scores are of all the answers."
        if humans.is_soft
        else "",
    }


def people_entries(
    comparison: Comparison, layout: MapLayout, scores: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """An entry of the browser's menu for each reference, with as many whole chains as fit."""
    for humans in comparison.people:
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
