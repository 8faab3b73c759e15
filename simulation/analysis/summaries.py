"""Means over chains, and paired differences between agents."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

import metrics
from simulation.analysis.tables import CHAIN_KEYS, KEYS

# Measures of an act of learning, which a chain that has ended no longer performs.
LEARNING_SCORES = ["transmission_error", "comprehension", "consistency"]
SYSTEM_SCORES = ["words_used", "complexity", "accuracy", "efficiency_loss", "beta", "gnid", "convexity"]
ALL_PAIRS_UP_TO = 50


def score_columns(table: pd.DataFrame) -> list[str]:
    return [
        name
        for name in table.columns
        if name in SYSTEM_SCORES + LEARNING_SCORES or name.endswith("_alignment")
    ]


def carry_forward(generations: pd.DataFrame, until: Mapping[tuple[Any, ...], int]) -> pd.DataFrame:
    """Repeat the last row of each chain in `until`, up to the generation given there."""
    last = generations.drop_duplicates(CHAIN_KEYS, keep="last")
    keys = last[KEYS].itertuples(index=False)
    missing = [max(0, until.get(tuple(chain), 0) - generation) for *chain, generation in keys]
    extra = last.loc[last.index.repeat(missing)].copy()
    extra["generation"] += extra.groupby(level=0).cumcount().to_numpy() + 1
    extra[LEARNING_SCORES] = np.nan
    return pd.concat([generations, extra]).sort_index(kind="stable").reset_index(drop=True)


def _cubes(table: pd.DataFrame, columns: Sequence[str]) -> tuple[dict[Any, Any], Any]:
    """Each agent's values as (starts, generations, columns), with NaN for gaps; and the generations."""
    starts = table.groupby(["vocabulary_size", "replicate"]).ngroup().to_numpy()
    generations, steps = np.unique(table["generation"], return_inverse=True)
    values = table[list(columns)].to_numpy(dtype=float)
    cubes = {}
    for agent, rows in table.groupby("agent", sort=False).indices.items():
        cubes[agent] = np.full((starts.max() + 1, len(generations), len(columns)), np.nan)
        cubes[agent][starts[rows], steps[rows]] = values[rows]
    return cubes, generations


def _spread(names: Sequence[str], values: Mapping[str, Any]) -> dict[str, Any]:
    """Columns `name + suffix` from a (generations, names) array for each suffix."""
    return {name + suffix: array[:, i] for i, name in enumerate(names) for suffix, array in values.items()}


def _stack(parts: Sequence[Mapping[str, Any]], keys: Sequence[str], count: str) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame(columns=[*keys, "generation", count])
    table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    return table[table[count] > 0].reset_index(drop=True)


def summarize(generations: pd.DataFrame) -> pd.DataFrame:
    """By agent and generation: each score's mean and 95% interval, and its mean without collapsed systems."""
    names = score_columns(generations)
    cubes, steps = _cubes(generations, [*names, "collapsed"])
    parts = []
    for agent, cube in cubes.items():
        scores, collapsed = cube[:, :, :-1], cube[:, :, -1]
        mean, low, high = metrics.mean_interval(scores)
        healthy = metrics.mean_interval(np.where(collapsed[:, :, None] == 0, scores, np.nan)).mean
        parts.append(
            {
                "agent": [agent] * len(steps),
                "generation": steps,
                "chains": (~np.isnan(collapsed)).sum(axis=0),
                "share_collapsed": metrics.mean_interval(collapsed).mean,
            }
            | _spread(names, {"": mean, "_low": low, "_high": high, "_uncollapsed": healthy})
        )
    return _stack(parts, ["agent"], "chains")


def differences(generations: pd.DataFrame) -> pd.DataFrame:
    """`agent` minus `other` on the starts that they share. Among very many, `other` is only the first."""
    names = [*score_columns(generations), "collapsed"]
    cubes, steps = _cubes(generations, names)
    agents = list(cubes)
    pairs = (
        combinations(agents, 2) if len(agents) <= ALL_PAIRS_UP_TO else ((agents[0], a) for a in agents[1:])
    )
    parts = []
    for other, agent in pairs:
        mean, low, high = metrics.paired_difference(cubes[agent], cubes[other])
        parts.append(
            {
                "agent": [agent] * len(steps),
                "other": [other] * len(steps),
                "generation": steps,
                "pairs": (~np.isnan(cubes[agent][:, :, -1] + cubes[other][:, :, -1])).sum(axis=0),
            }
            | _spread(names, {"": mean, "_low": low, "_high": high})
        )
    return _stack(parts, ["agent", "other"], "pairs")
