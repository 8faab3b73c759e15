"""The tables of scores: one row a system, and one row for each of its rotations."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import metrics
from domains.stimuli import Integers
from simulation.analysis.scorer import Scorer
from simulation.store import ChainRecord, PhaseRecord, StoredRun
from simulation.store.reader import COMPREHENSION, PRODUCTION, START, TRAINING
from simulation.store.schema import INDEX

CHAIN_KEYS = ["agent", "vocabulary_size", "replicate"]
KEYS = [*CHAIN_KEYS, "generation"]
ROTATED_CELLS = 2**23
# Losses this close are equal but for rounding, as those of a symmetric system's rotations are.
SAME_LOSS = 1e-9


def chain_key(run: StoredRun, chain: ChainRecord) -> tuple[str, int, int]:
    return run.conditions[chain.condition].name, chain.size, chain.replicate


def read_systems(run: StoredRun) -> tuple[pd.DataFrame, NDArray[Any]]:
    """Each complete generation's keys and how well it learned, and its system as a row of (S, n)."""
    rows = []
    systems: list[Integers] = []
    for chain in run.chains:
        key, done = chain_key(run, chain), run.progress[chain.id].generation
        condition, games = run.conditions[chain.condition], run.games(chain)
        learners = [run.agent_name(run.conditions[id_]) for id_ in condition.learners or [condition.id]]
        training, comprehension, chance = None, np.nan, np.nan
        for record in run.phases(chain):
            generation = record.generation
            if generation > done:
                break
            if record.phase == TRAINING:
                training = record
                chance = np.bincount(record.words).max() / len(record.words)
            elif record.phase == COMPREHENSION and training:
                comprehension = _agreement(_words_by_stimulus(training), _words_by_stimulus(record))
            elif record.phase in (START, PRODUCTION):
                systems.append(record.system())
                consistency = (
                    _agreement(systems[-1][training.stimuli], training.words) if training else np.nan
                )
                success = games[generation].successes.mean() if generation in games else np.nan
                learner = learners[(generation - 1) % len(learners)] if generation else None
                rows.append((*key, generation, comprehension, chance, consistency, success, learner))
    learning = ["comprehension", "comprehension_chance", "consistency", "success", "learner"]
    table = pd.DataFrame(rows, columns=[*KEYS, *learning])
    return table, np.array(systems, INDEX).reshape(-1, len(run.geometry.ids))


def _words_by_stimulus(record: PhaseRecord) -> Integers:
    """This order pairs each training example with an answer, also where a stimulus was drawn twice."""
    return record.words[record.stimuli.argsort(kind="stable")]


def _agreement(first: Integers, second: Integers) -> float:
    return np.count_nonzero(first == second) / len(first)


def _transmission_errors(systems: NDArray[Any], generations: NDArray[Any]) -> NDArray[Any]:
    """For chains laid end to end: the error from the row before, where that is the generation before."""
    errors = np.full(len(systems), np.nan)
    if len(systems) > 1:
        follows = np.diff(generations) == 1
        errors[1:] = np.where(follows, metrics.transmission_error(systems[:-1], systems[1:]), np.nan)
    return errors


def generations_table(
    recorded: pd.DataFrame, systems: Integers, scorer: Scorer, scored: Iterable[NDArray[Any]]
) -> pd.DataFrame:
    """The table of what `read_systems` returned. `scored` has what is scored for its rows, in batches."""
    scores = pd.concat([pd.DataFrame(scorer.score(batch)) for batch in scored], ignore_index=True)
    scores["transmission_error"] = _transmission_errors(systems, recorded["generation"].to_numpy())
    return pd.concat([recorded[KEYS], scores, recorded.drop(columns=KEYS)], axis=1)


def rotations_table(
    keys: pd.DataFrame, systems: NDArray[Any], scorer: Scorer, own: Integers | None = None
) -> pd.DataFrame:
    """Rotated minus actual scores, for each system (a row of `keys`) and each rotation.

    `rank_p` is a system's rank by loss among itself and its rotations, as a share of them.
    `own` is as in `Scorer.score`.
    """
    null, permutations = scorer.null
    with_actual = np.vstack([np.arange(permutations.shape[1]), permutations])
    variants = len(with_actual)
    parts = []
    for rows, batch in _batches(systems, ROTATED_CELLS // variants):
        rotated = metrics.rotate(batch, with_actual).reshape(-1, *batch.shape[1:])
        places = None if own is None else own[rows].repeat(variants, axis=0)
        deltas = {}
        for name, values in scorer.score(rotated, brief=True, own=places).items():
            by_system = values.reshape(-1, variants)
            deltas[f"delta_{name}"] = by_system[:, 1:] - by_system[:, :1]
        no_worse = np.count_nonzero(deltas["delta_efficiency_loss"] <= SAME_LOSS, axis=1)
        columns = {name: values.ravel() for name, values in deltas.items()}
        part = pd.DataFrame(columns, index=rows.repeat(len(permutations)))
        parts.append(part.assign(rank_p=np.repeat((1 + no_worse) / variants, len(permutations))))
    table = keys.iloc[np.repeat(np.arange(len(keys)), len(permutations))].reset_index(drop=True)
    table = table.assign(null=null, rotation=np.tile(np.arange(1, variants), len(keys)))
    return pd.concat([table, pd.concat(parts).sort_index(kind="stable", ignore_index=True)], axis=1)


def _batches(systems: NDArray[Any], cells: int) -> Iterator[tuple[Integers, NDArray[Any]]]:
    """The positions and the systems of batches with at most about that many numbers in each.

    Soft systems (S, n, w) are padded to the one with the most words, so those with few go together, unpadded.
    """
    is_soft = systems.ndim == 3
    order = np.argsort(systems.any(axis=1).sum(axis=1), kind="stable") if is_soft else np.arange(len(systems))
    step = max(1, cells // int(np.prod(systems.shape[1:])))
    for first in range(0, max(len(systems), 1), step):
        rows = order[first : first + step]
        batch = systems[rows]
        if is_soft and len(batch):
            batch = batch.compress(batch.any(axis=(0, 1)), axis=2)
        yield rows, batch
