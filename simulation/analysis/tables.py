"""The tables of scores: one row a system, and one row for each of its rotations."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import metrics
from domains import Reference
from domains.stimuli import Integers
from simulation.analysis.scorer import Scorer
from simulation.store import ChainRecord, StoredRun
from simulation.store.reader import COMPREHENSION, PRODUCTION, START, TRAINING
from simulation.store.schema import INDEX

CHAIN_KEYS = ["agent", "vocabulary_size", "replicate"]
KEYS = [*CHAIN_KEYS, "generation"]
ROTATED_CELLS = 2**23


def chain_key(run: StoredRun, chain: ChainRecord) -> tuple[str, int, int]:
    return run.conditions[chain.condition].name, chain.size, chain.replicate


def read_systems(run: StoredRun) -> tuple[pd.DataFrame, NDArray[Any]]:
    """Each complete generation's keys, comprehension and consistency, and its system as a row of (S, n)."""
    rows = []
    systems: list[Integers] = []
    for chain in run.chains:
        key, done = chain_key(run, chain), run.progress[chain.id].generation
        training, comprehension = None, np.nan
        for record in run.phases(chain):
            if record.generation > done:
                break
            if record.phase == TRAINING:
                training = record
            elif record.phase == COMPREHENSION:
                comprehension = _agreement(systems[-1][record.stimuli], record.words)
            elif record.phase in (START, PRODUCTION):
                systems.append(record.system())
                consistency = (
                    _agreement(systems[-1][training.stimuli], training.words) if training else np.nan
                )
                rows.append((*key, record.generation, comprehension, consistency))
    table = pd.DataFrame(rows, columns=[*KEYS, "comprehension", "consistency"])
    return table, np.array(systems, INDEX).reshape(-1, len(run.geometry.ids))


def _agreement(first: Integers, second: Integers) -> float:
    return np.count_nonzero(first == second) / len(first)


def _transmission_errors(systems: NDArray[Any], generations: NDArray[Any]) -> NDArray[Any]:
    """For chains laid end to end: the error from the row before, where that is the generation before."""
    errors = np.full(len(systems), np.nan)
    if len(systems) > 1:
        follows = np.diff(generations) == 1
        errors[1:] = np.where(follows, metrics.transmission_error(systems[:-1], systems[1:]), np.nan)
    return errors


def generations_table(recorded: pd.DataFrame, systems: Integers, scorer: Scorer) -> pd.DataFrame:
    """Score what `read_systems` returned."""
    errors = _transmission_errors(systems, recorded["generation"].to_numpy())
    scores = pd.DataFrame(scorer.score(systems) | {"transmission_error": errors})
    return pd.concat([recorded[KEYS], scores, recorded.drop(columns=KEYS)], axis=1).assign(**scorer.columns)


def reference_table(reference: Reference, scorer: Scorer) -> pd.DataFrame:
    """Score a reference's systems. Human chains also get `chain`, `generation` and transmission error."""
    table = pd.DataFrame({"system": reference.names} | scorer.score(reference.encoders))
    if reference.chains is not None and reference.generations is not None:
        table.insert(1, "chain", reference.chains)
        table.insert(2, "generation", reference.generations)
        table["transmission_error"] = _transmission_errors(reference.encoders, reference.generations)
    return table.assign(**scorer.columns)


def rotations_table(keys: pd.DataFrame, systems: NDArray[Any], scorer: Scorer) -> pd.DataFrame:
    """Rotated minus actual loss and alignments, for each system (a row of `keys`) and each rotation."""
    null, permutations = scorer.null
    with_actual = np.vstack([np.arange(permutations.shape[1]), permutations])
    step = max(1, ROTATED_CELLS // (len(with_actual) * int(np.prod(systems.shape[1:]))))
    parts = []
    for first in range(0, max(len(systems), 1), step):
        rotated = metrics.rotate(systems[first : first + step], with_actual)
        scores = scorer.score(rotated.reshape(-1, *systems.shape[1:]), brief=True)
        by_system = {name: values.reshape(-1, len(with_actual)) for name, values in scores.items()}
        parts.append(pd.DataFrame({name: (v[:, 1:] - v[:, :1]).ravel() for name, v in by_system.items()}))
    table = keys.iloc[np.repeat(np.arange(len(keys)), len(permutations))].reset_index(drop=True)
    table = table.assign(null=null, rotation=np.tile(np.arange(1, len(with_actual)), len(keys)))
    return pd.concat([table, pd.concat(parts, ignore_index=True).add_prefix("delta_")], axis=1)
