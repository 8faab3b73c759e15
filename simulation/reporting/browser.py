"""The data of the page's chain browser. Arrays travel as base64 of little-endian integers."""

import base64
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import metrics
from simulation.reporting.comparison import ChainResults, Comparison, ConditionResults, evenly_spaced
from simulation.reporting.figures.map_layout import MapLayout
from simulation.reporting.figures.plane import PLANE_SCORES, plane_extent
from simulation.reporting.figures.style import SeriesStyle, score_label
from simulation.store.reader import TRAINING

MOST_CHAINS = 480
MOST_GENERATIONS = 200
MOST_BYTES = 6_000_000
BYTES_FOR_SCORES = 150  # of one generation
BOUND_POINTS = 300
MOST_HUMAN_POINTS = 500


def _packed(values: ArrayLike, dtype: str) -> str:
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()


def _rounded(values: ArrayLike) -> list[Any]:
    """To the three decimals that the page prints, with None for NaN, which JSON lacks."""
    array = np.asarray(values, dtype=float).round(3)
    return np.where(np.isnan(array), None, array).tolist()  # type: ignore[call-overload]


def _sample(conditions: Sequence[ConditionResults], stimuli: int) -> list[list[ChainResults]]:
    """Each agent's chains, taken in turn and from the lowest replicate, until the page is full."""
    queues = [sorted(condition.chains, key=lambda chain: chain.record.replicate) for condition in conditions]
    counts, size = [0] * len(conditions), 0
    turns = ((i, chain) for turn in zip_longest(*queues) for i, chain in enumerate(turn) if chain)
    for taken, (index, chain) in enumerate(turns):
        if taken == MOST_CHAINS or size > MOST_BYTES:
            break
        counts[index] += 1
        # A word has a colour, and by default six examples of four bytes.
        bytes_per_label = 2 if chain.record.size > 256 else 1
        each = stimuli * bytes_per_label + 27 * chain.record.size + BYTES_FOR_SCORES
        size += each * min(len(chain.rows), MOST_GENERATIONS)
    return [condition.sample(count) for condition, count in zip(conditions, counts, strict=True)]


def _chain(
    condition: ConditionResults, chain: ChainResults, layout: MapLayout, columns: dict[str, Any]
) -> dict[str, Any]:
    run, record = condition.run, chain.record
    rows = chain.rows[evenly_spaced(len(chain.rows), MOST_GENERATIONS)]
    generations, systems = columns["generation"][rows].tolist(), run.systems[rows]
    taught = {p.generation: [p.stimuli, p.words] for p in run.stored.phases(record) if p.phase == TRAINING}
    ending = (
        "" if run.stored.is_finished(record) else record.stopped or condition.record.stopped or "Unfinished."
    )
    if run.stored.ended_on_collapse(record):
        ending = "Ended after two successive one-word systems."
    return {
        "name": chain.name,
        "labels": record.labels,
        "generations": generations,
        "isSampled": len(rows) < len(chain.rows),
        "systems": _packed(systems, "<u2" if record.size > 256 else "u1"),
        "colors": _packed(
            np.rint([255 * layout.word_colors(system, record.size) for system in systems]), "u1"
        ),
        "examples": [_packed(taught.get(generation, []), "<u2") for generation in generations],
        "scores": _rounded(columns["scores"][rows]),
        "collapsed": columns["collapsed"][rows].astype(int).tolist(),
        "nearest": [name if isinstance(name, str) else None for name in columns["nearest_wcs"][rows]],
        "ending": ending,
    }


def browser_data(comparison: Comparison) -> dict[str, Any]:
    """What `browser.js` reads. The first two of a generation's scores are its place on the plane."""
    scorer, layout = comparison.scorer, MapLayout.of(comparison.scorer)
    scores = [
        *PLANE_SCORES,
        "efficiency_loss",
        "words_used",
        *comparison.alignments,
        "comprehension",
        "consistency",
    ]
    columns = {
        run: {name: run.generations[name].to_numpy() for name in ("generation", "collapsed", "nearest_wcs")}
        | {"scores": run.generations[scores].to_numpy(float)}
        for run in comparison.runs
    }
    sampled = _sample(comparison.conditions, len(scorer.geometry.ids))
    bound = np.column_stack([scorer.bound.complexity, scorer.bound.accuracy])
    # Spaced by complexity, since most of the betas lie where little changes.
    along = np.searchsorted(bound[:, 0], np.linspace(0, bound[-1, 0], BOUND_POINTS)).clip(max=len(bound) - 1)
    return {
        "ids": scorer.geometry.ids,
        "places": _rounded(layout.places),
        "size": _rounded(layout.size),
        "isGrid": layout.is_grid,
        "scores": [score_label(score).replace("\n", " ") for score in scores],
        "extent": plane_extent(comparison),
        "bound": _rounded([[0, 0], *bound[np.unique(along)]]),
        "collapsedBits": metrics.COLLAPSED_BITS,
        "humans": [
            {
                "label": each.label,
                "points": _rounded(each.table[PLANE_SCORES].iloc[each.reference.final[:MOST_HUMAN_POINTS]]),
            }
            for each in comparison.references
        ],
        "agents": [
            {
                "name": condition.name,
                "color": SeriesStyle.of_agent(condition.number).color,
                "chains": [_chain(condition, chain, layout, columns[condition.run]) for chain in chains],
            }
            for condition, chains in zip(comparison.conditions, sampled, strict=True)
            if chains
        ],
        "shown": sum(map(len, sampled)),
        "total": sum(len(condition.chains) for condition in comparison.conditions),
    }
