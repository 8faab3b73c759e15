"""The agents' chains in the browser: which of them fit, and what it shows of each generation."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from math import lcm
from typing import Any

import numpy as np

from simulation.reporting.browser.packing import packed, packed_maps, rounded
from simulation.reporting.comparison import ChainResults, Comparison, ConditionResults, evenly_spaced
from simulation.reporting.figures.map_layout import MapLayout
from simulation.reporting.figures.style import SeriesStyle
from simulation.store.reader import TRAINING
from simulation.store.records import GameRecord

MOST_CHAINS = 480
MOST_GENERATIONS = 200
MOST_BYTES = 5_000_000
MOST_GAME_BYTES = 100_000  # of one chain
BYTES_FOR_SCORES = 150  # of one generation


def _bytes_of_an_interaction(condition: ConditionResults) -> int:
    return 2 * (3 + condition.record.design.candidates)


def _interactions_held(condition: ConditionResults, generations: int) -> int:
    """How many interactions, from the start of each game, the browser holds of a chain."""
    room = MOST_GAME_BYTES // (_bytes_of_an_interaction(condition) * max(1, generations - 1))
    return min(condition.record.design.interactions, room)


def _sample(conditions: Sequence[ConditionResults], stimuli: int) -> list[list[ChainResults]]:
    """Each agent's chains, taken in turn and from the lowest replicate, until the page is full."""
    queues = [sorted(condition.chains, key=lambda chain: chain.record.replicate) for condition in conditions]
    counts, size = [0] * len(conditions), 0
    turns = ((i, chain) for turn in zip_longest(*queues) for i, chain in enumerate(turn) if chain)
    for taken, (index, chain) in enumerate(turns):
        if taken == MOST_CHAINS or size > MOST_BYTES:
            break
        counts[index] += 1
        condition, words = conditions[index], chain.record.size
        generations = min(len(chain.rows), MOST_GENERATIONS)
        maps = stimuli * (2 if words > 256 else 1) + 3 * words
        examples = 4 * condition.record.design.training_size(words)
        game = _bytes_of_an_interaction(condition) * _interactions_held(condition, generations)
        size += (maps + examples + game + BYTES_FOR_SCORES) * generations
    return [condition.sample(count) for condition, count in zip(conditions, counts, strict=True)]


def _packed_game(game: GameRecord | None, most: int) -> str:
    """A row for each interaction: the target, the word, the chosen stimulus, and the candidates."""
    if game is None:
        return ""
    return packed(np.column_stack([game.targets, game.words, game.chosen, game.candidates])[:most], "<u2")


def _ending(condition: ConditionResults, chain: ChainResults) -> str:
    run, record = condition.run.stored, chain.record
    if run.ended_on_collapse(record):
        return "The chain ended after two successive one-word systems."
    return "" if run.is_finished(record) else record.stopped or condition.record.stopped or "Unfinished."


def _chain(
    condition: ConditionResults, chain: ChainResults, layout: MapLayout, columns: dict[str, Any]
) -> dict[str, Any]:
    run, record = condition.run, chain.record
    rows = chain.rows[evenly_spaced(len(chain.rows), MOST_GENERATIONS)]
    generations = columns["generation"][rows].tolist()
    taught = {p.generation: [p.stimuli, p.words] for p in run.stored.phases(record) if p.phase == TRAINING}
    games, most = run.stored.games(record), _interactions_held(condition, len(rows))
    return packed_maps(run.systems[rows], record.labels, layout) | {
        "name": f"replicate {record.replicate}" if condition.is_naming else chain.name,
        "generations": generations,
        "isSampled": len(rows) < len(chain.rows),
        "examples": [packed(taught.get(generation, []), "<u2") for generation in generations],
        "games": [_packed_game(games.get(generation), most) for generation in generations] if games else [],
        "scores": rounded(columns["scores"][rows]),
        "collapsed": columns["collapsed"][rows].astype(int).tolist(),
        "nearest": [name if isinstance(name, str) else None for name in columns["nearest_wcs"][rows]],
        "ending": _ending(condition, chain),
    }


def agent_entries(
    comparison: Comparison, layout: MapLayout, scores: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """An entry of the browser's menu for each condition that has a chain in the sample."""
    columns = {
        run: {name: run.scores[name].to_numpy() for name in ("generation", "collapsed", "nearest_wcs")}
        | {"scores": run.scores.reindex(columns=list(scores)).to_numpy(float)}
        for run in comparison.runs
    }
    sampled = _sample(comparison.conditions, len(layout.places))
    for condition, chains in zip(comparison.conditions, sampled, strict=True):
        if not chains:
            continue
        record = condition.record
        period = lcm(len(record.learners), len(record.partners) or 1)  # 0 unless the chain is mixed
        yield {
            "name": condition.label,
            "color": SeriesStyle.of(condition).color,
            "startsAtRandom": not condition.run.stored.settings["procedure"]["start"],
            "players": [condition.players(generation) for generation in range(1, period + 1)],
            "interactions": record.design.interactions,
            "candidates": record.design.candidates,
            "chains": [_chain(condition, chain, layout, columns[condition.run]) for chain in chains],
        }
