"""What a report and the terminal lead with: agents compared on the chains and generations that they share."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from simulation.analysis import summaries
from simulation.analysis.joint import JointResults
from simulation.analysis.tables import CHAIN_KEYS

MOST_CONTRASTS = 60
START_KEYS = ["vocabulary_size", "replicate"]


def on_shared_chains(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the chains that every agent in the table has."""
    agents_with_chain = table.groupby(START_KEYS)["agent"].transform("nunique")
    return table[agents_with_chain == table["agent"].nunique()]


def like_with_like(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """One row for each chain that all the agents have, at the last generation that all of those reach.

    Also returns a sentence on each thing that this leaves out.
    """
    if table.empty:
        return table, []
    shared = on_shared_chains(table)
    if shared.empty:
        parts = [like_with_like(rows)[0] for _, rows in table.groupby("agent", sort=False)]
        note = (
            "No vocabulary size and replicate is common to all the agents, so these means are not "
            "comparable. Each is at the last generation that all of that agent's finished chains reach."
        )
        return pd.concat(parts), [note]
    reached = shared.groupby(CHAIN_KEYS)["generation"].max()
    notes = []
    if (total := table.groupby(CHAIN_KEYS).ngroups) > len(reached):
        notes.append(
            f"Only chains that the agents share are compared: {len(reached):,} of {total:,} finished ones."
        )
    if reached.min() < reached.max():
        notes.append(
            f"Chains are compared at generation {reached.min()}, the last that they share. "
            f"Some go on to generation {reached.max()}."
        )
    return shared[shared["generation"] == reached.min()], notes


def settling_verdict(slopes: "pd.Series[Any]") -> str:
    """A row of `slopes.csv` in words. An interval that holds 0 is no proof that nothing changes."""
    if np.isnan(slopes["efficiency_loss_slope_low"]):
        return "too few chains to tell"
    trends = []
    for word, score in (("loss", "efficiency_loss"), ("complexity", "complexity")):
        if slopes[f"{score}_slope_low"] > 1e-9:
            trends.append(f"{word} still rising")
        elif slopes[f"{score}_slope_high"] < -1e-9:
            trends.append(f"{word} still falling")
    return ", ".join(trends) or "no trend detected"


@frozen(eq=False, slots=False)
class Findings:
    """The comparisons of finished chains. Naming is never compared with iterated learning."""

    joint: JointResults

    @cached_property
    def _finished(self) -> pd.DataFrame:
        """Every generation of the finished chains."""
        return self.joint.scores.merge(self.joint.stacked("final")[CHAIN_KEYS], on=CHAIN_KEYS)

    @cached_property
    def _unfinished(self) -> dict[str, int]:
        """By agent, how many chains have not ended."""
        counts = Counter(
            (run, chain.condition)
            for run in self.joint.runs
            for chain in run.stored.chains
            if not run.stored.is_finished(chain)
        )
        return {name: counts[each.run, each.record.id] for name, each in self.joint.conditions.items()}

    def _is_naming(self, table: pd.DataFrame) -> "pd.Series[bool]":
        return table["agent"].isin([name for name, each in self.joint.conditions.items() if each.is_naming])

    def _unfinished_notes(self, table: pd.DataFrame) -> list[str]:
        """A warning, if an agent in the table has chains that have not ended."""
        chained = table[~self._is_naming(table)]
        if not (count := sum(self._unfinished[agent] for agent in chained["agent"].unique())):
            return []
        return [
            f"Unfinished chains are left out: {count:,}. Chains that fall to one word finish first, "
            "so those shown may not be typical."
        ]

    def final_systems(self, agents: Sequence[str] | None = None) -> tuple[pd.DataFrame, list[str]]:
        """`like_with_like` for those agents, or for all."""
        table = self._finished if agents is None else self._finished[self._finished["agent"].isin(agents)]
        is_naming = self._is_naming(table)
        chains, notes = like_with_like(table[~is_naming])
        namings, naming_notes = like_with_like(table[is_naming])
        return pd.concat([chains, namings]).sort_index(), notes + naming_notes + self._unfinished_notes(table)

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """Each agent with each baseline. Where there is no such pair, the agents with each other."""
        agents = list(self._finished["agent"].unique())
        conditions = self.joint.conditions
        baselines = [name for name in agents if conditions[name].is_baseline]
        with_baselines = [
            (agent, baseline)
            for agent in agents
            for baseline in baselines
            if agent not in baselines and self.joint.can_pair(agent, baseline)
        ]
        # Under a sweep of the design, an agent is first set against the baseline under its own design.
        with_baselines.sort(key=lambda pair: conditions[pair[0]].design != conditions[pair[1]].design)
        return with_baselines or summaries.default_pairs(agents, self.joint.can_pair)

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """A row like those of `differences.csv` for each of the first `MOST_CONTRASTS` pairs.

        Each pair is taken like with like, and `note` says what that left out.
        """
        rows_of = self._finished.groupby("agent").indices
        parts = []
        for agent, other in islice(self.pairs, MOST_CONTRASTS):
            rows, notes = like_with_like(self._finished.iloc[np.append(rows_of[agent], rows_of[other])])
            notes += self._unfinished_notes(rows)
            parts.append(summaries.differences(rows, pairs=[(agent, other)]).assign(note=" ".join(notes)))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    @cached_property
    def settling(self) -> pd.DataFrame:
        """`slopes.csv`, with a `verdict` in words."""
        slopes = self.joint.stacked("slopes")
        # In a run that was cut short, only chains that ended on one word may reach the last generation.
        verdicts = [
            "some chains are unfinished" if self._unfinished[row["agent"]] else settling_verdict(row)
            for _, row in slopes.iterrows()
        ]
        return slopes.assign(verdict=verdicts)
