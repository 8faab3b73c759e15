"""Means over chains, paired differences between agents, and the slopes at the ends of chains.

Each function takes a table with a row for each system, such as `generations.csv`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from math import ceil
from typing import Any, Self

import numpy as np
import pandas as pd
from attrs import frozen

import metrics
from domains.stimuli import Floats, Integers
from simulation.analysis.tables import CHAIN_KEYS, KEYS

SYSTEM_SCORES = ["words_used", "complexity", "accuracy", "efficiency_loss", "beta", "gnid", "convexity"]
# Measures of an act of learning, which a chain that has ended no longer performs.
LEARNING_SCORES = ["transmission_error", "comprehension", "comprehension_chance", "consistency", "success"]
ALL_PAIRS_UP_TO = 50


def score_columns(table: pd.DataFrame) -> list[str]:
    return [
        name
        for name in table.select_dtypes("number").columns
        if name in SYSTEM_SCORES + LEARNING_SCORES or name.endswith(("_alignment", "_gnid"))
    ]


def carry_forward(table: pd.DataFrame, until: Mapping[tuple[Any, ...], int]) -> pd.DataFrame:
    """Repeat the last row of each chain in `until`, up to the generation given there.

    The new rows are marked `carried`. Each keeps the index of the row that it repeats.
    """
    last = table.drop_duplicates(CHAIN_KEYS, keep="last")
    keys = last[KEYS].itertuples(index=False)
    missing = [max(0, until.get(tuple(chain), 0) - generation) for *chain, generation in keys]
    extra = last.loc[last.index.repeat(missing)].assign(carried=True)
    extra["generation"] += extra.groupby(level=0).cumcount().to_numpy() + 1
    extra = extra.drop(columns=[*LEARNING_SCORES, "learner"], errors="ignore")
    return pd.concat([table.assign(carried=False), extra]).sort_index(kind="stable")


@frozen(eq=False)
class ScoreArrays:
    """A table's scores as an array (starts, generations, scores) for each agent, with NaN for gaps.

    A start is a vocabulary size and a replicate, so row i of two agents' arrays is a pair of chains.
    """

    by_agent: dict[Any, Floats]
    sizes: Integers  # (starts,)
    generations: Integers

    @classmethod
    def of(cls, table: pd.DataFrame, scores: Sequence[str]) -> Self:
        by_start = table.groupby(["vocabulary_size", "replicate"])
        starts = by_start.ngroup().to_numpy()
        generations, steps = np.unique(table["generation"], return_inverse=True)
        values = table[list(scores)].to_numpy(dtype=float)
        by_agent = {}
        for agent, rows in table.groupby("agent", sort=False).indices.items():
            by_agent[agent] = np.full((by_start.ngroups, len(generations), len(scores)), np.nan)
            by_agent[agent][starts[rows], steps[rows]] = values[rows]
        return cls(by_agent, by_start["vocabulary_size"].first().to_numpy(), generations)

    def subsets(self, by_size: bool) -> Iterator[tuple[dict[str, int], Any]]:
        """The starts to average over, with the key that names them: all at once, or each size's."""
        if by_size:
            for size in np.unique(self.sizes):
                yield {"vocabulary_size": size}, self.sizes == size
        else:
            yield {}, slice(None)


def _count(values: Floats) -> Integers:
    return np.count_nonzero(~np.isnan(values), axis=0)


def _statistics(values: Floats, interval: metrics.Interval) -> dict[str, Any]:
    """The parts of an estimate, by the suffixes of their columns."""
    return {"": interval.mean, "_low": interval.low, "_high": interval.high, "_n": _count(values)}


def _columns(scores: Sequence[str], statistics: Mapping[str, Any]) -> dict[str, Any]:
    """A column `score + suffix` from each suffix's array (generations, scores)."""
    return {
        score + suffix: array[:, index]
        for index, score in enumerate(scores)
        for suffix, array in statistics.items()
    }


def _stack(parts: Sequence[Mapping[str, Any]], keys: Sequence[str], count: str) -> pd.DataFrame:
    """Join blocks of a row for each generation, and drop the rows that hold no chain."""
    if not parts:
        return pd.DataFrame(columns=[*keys, "generation", count])
    lengths = [len(part["generation"]) for part in parts]
    columns = {name: np.repeat([part[name] for part in parts], lengths) for name in keys}
    columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if name not in keys}
    table = pd.DataFrame(columns)
    return table[table[count] > 0].reset_index(drop=True)


def summarize(table: pd.DataFrame, by_size: bool = False) -> pd.DataFrame:
    """By agent and generation: each score's mean, interval and n, and its mean without collapsed systems."""
    names = score_columns(table)
    arrays = ScoreArrays.of(table, [*names, "collapsed"])
    parts = []
    for agent, values in arrays.by_agent.items():
        for key, starts in arrays.subsets(by_size):
            scores, collapsed = values[starts, :, :-1], values[starts, :, -1]
            uncollapsed = np.where(collapsed[:, :, None] == 0, scores, np.nan)
            statistics = _statistics(scores, metrics.mean_interval(scores, arrays.sizes[starts]))
            statistics["_uncollapsed"] = metrics.mean_interval(uncollapsed).mean
            statistics["_uncollapsed_n"] = _count(uncollapsed)
            parts.append(
                {"agent": agent, **key, "generation": arrays.generations, "chains": _count(collapsed)}
                | {"share_collapsed": metrics.mean_interval(collapsed).mean}
                | _columns(names, statistics)
            )
    return _stack(parts, ["agent", "vocabulary_size"] if by_size else ["agent"], "chains")


def default_pairs(
    agents: Sequence[str], can_pair: Callable[[str, str], bool] = lambda agent, other: True
) -> list[tuple[str, str]]:
    """Each agent with each one before it that it can pair with. Among very many, with the first of those."""
    if len(agents) <= ALL_PAIRS_UP_TO:
        return [(agent, other) for other, agent in combinations(agents, 2) if can_pair(agent, other)]
    firsts = {agent: next(other for other in agents if can_pair(agent, other)) for agent in agents}
    return [(agent, other) for agent, other in firsts.items() if agent != other]


def differences(
    table: pd.DataFrame, by_size: bool = False, pairs: Sequence[tuple[str, str]] | None = None
) -> pd.DataFrame:
    """By generation, `agent` minus `other` on the chains that they share, for each of `pairs`."""
    names = [*score_columns(table), "collapsed"]
    arrays = ScoreArrays.of(table, names)
    loss, complexity = names.index("efficiency_loss"), names.index("complexity")
    parts = []
    for agent, other in default_pairs(list(arrays.by_agent)) if pairs is None else pairs:
        for key, starts in arrays.subsets(by_size):
            ours, theirs = arrays.by_agent[agent][starts], arrays.by_agent[other][starts]
            gaps = ours - theirs
            shared = _count(gaps[:, :, -1])
            unpaired = _count(ours[:, :, -1]) + _count(theirs[:, :, -1]) - 2 * shared
            adjusted = metrics.adjusted_difference(gaps[:, :, [loss]], gaps[:, :, [complexity]])
            parts.append(
                {"agent": agent, "other": other, **key, "generation": arrays.generations}
                | {"pairs": shared, "unpaired": unpaired}
                | _columns(names, _statistics(gaps, metrics.mean_interval(gaps, arrays.sizes[starts])))
                | _columns(["efficiency_loss_adjusted"], _statistics(gaps[:, :, [loss]], adjusted))
            )
    return _stack(parts, ["agent", "other", "vocabulary_size"] if by_size else ["agent", "other"], "pairs")


def slopes(table: pd.DataFrame) -> pd.DataFrame:
    """By agent: the change in loss and complexity for each generation, over the last third of them.

    A line is fitted to each chain that reaches the agent's last generation, and the slopes are averaged.
    """
    arrays = ScoreArrays.of(table, ["efficiency_loss", "complexity"])
    parts = []
    for agent, values in arrays.by_agent.items():
        last = arrays.generations[_count(values[:, :, 0]) > 0].max()
        if last < 2:
            continue
        first = last + 1 - max(2, ceil(last / 3))
        is_late = (arrays.generations >= first) & (arrays.generations <= last)
        centred = arrays.generations[is_late] - (first + last) / 2
        by_chain = (values[:, is_late] * centred[:, None]).sum(axis=1, keepdims=True) / (centred @ centred)
        statistics = _statistics(by_chain, metrics.mean_interval(by_chain, arrays.sizes))
        parts.append(
            {"agent": agent, "first_generation": first, "generation": [last]}
            | {"chains": _count(by_chain[:, :, 0])}
            | _columns(["efficiency_loss_slope", "complexity_slope"], statistics)
        )
    return _stack(parts, ["agent", "first_generation"], "chains")
