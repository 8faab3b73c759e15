"""One run or several, as the conditions and the human references that figures show.

A condition is one agent under one design, such as `nn` or `exemplar[c=2]`. Tables list it under `agent`.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from attrs import frozen

from domains.errors import unknown
from domains.stimuli import Integers
from simulation.analysis import summaries
from simulation.analysis.findings import Findings
from simulation.analysis.joint import JointResults
from simulation.analysis.results import Results
from simulation.analysis.scorer import Scorer
from simulation.analysis.tables import CHAIN_KEYS, chain_key
from simulation.reporting.references import ScoredReference
from simulation.store import ChainRecord, ConditionRecord

Runs: TypeAlias = "Results | Sequence[Results] | Comparison"
SCORED = {
    "drawn": "agents scored by their drawn answers",
    "probabilities": "agents scored by their probabilities",
}


@frozen(eq=False)
class ChainResults:
    """A chain with at least one system. `rows` are their places in its run's `generations` and `systems`.

    Carried rows, which only repeat a system, are not among them.
    """

    record: ChainRecord
    rows: Integers

    @property
    def name(self) -> str:
        return f"k = {self.record.size}, replicate {self.record.replicate}"


@frozen(eq=False, slots=False)
class ConditionResults:
    """One condition of one run. `name` is unique in the comparison, and `number` decides its colour."""

    name: str
    number: int
    run: Results
    record: ConditionRecord
    chains: Sequence[ChainResults]

    @property
    def is_naming(self) -> bool:
        return self.run.stored.settings["procedure"]["task"] == "naming"

    @property
    def base_name(self) -> str:
        """The name without the values of a sweep."""
        own = self.record.name
        return own.partition("[")[0] + self.name.removeprefix(own)

    def rows_of(self, table: pd.DataFrame) -> pd.DataFrame:
        """This condition's rows of one of its run's tables."""
        return table[table["agent"] == self.record.name]

    @cached_property
    def final(self) -> pd.DataFrame:
        """The last systems of its finished chains, without the tags."""
        return self.rows_of(self.run.final)[self.run.scores.columns]

    def sample(self, most: int) -> list[ChainResults]:
        """At most that many chains: the lowest replicates of every vocabulary size, whatever their scores."""
        chosen = sorted(self.chains, key=lambda chain: chain.record.replicate)[:most]
        return sorted(chosen, key=lambda chain: chain.rows[0])


@frozen(eq=False, slots=False)
class Comparison:
    """Runs of one domain under one scoring."""

    joint: JointResults

    @classmethod
    def of(cls, runs: Runs) -> "Comparison":
        if isinstance(runs, Comparison):
            return runs
        return cls(JointResults([runs] if isinstance(runs, Results) else list(runs)))

    @property
    def runs(self) -> tuple[Results, ...]:
        return self.joint.runs

    @property
    def scorer(self) -> Scorer:
        return self.runs[0].scorer

    @cached_property
    def findings(self) -> Findings:
        return Findings(self.joint)

    @cached_property
    def conditions(self) -> list[ConditionResults]:
        chains = {run: _chains_by_condition(run) for run in self.runs}
        return [
            ConditionResults(name, number, each.run, each.record, chains[each.run][each.record.id])
            for number, (name, each) in enumerate(self.joint.conditions.items())
        ]

    def final_summary(self, conditions: Sequence[ConditionResults]) -> tuple[pd.DataFrame, list[str]]:
        """By name, the summary of those conditions on what they share, with notes on what that leaves out."""
        rows, notes = self.findings.final_systems([condition.name for condition in conditions])
        return summaries.summarize(rows).set_index("agent"), notes

    @cached_property
    def references(self) -> list[ScoredReference]:
        """The human systems that name every stimulus. No other can be drawn against this bound."""
        whole = [each.select(np.flatnonzero(each.named.all(axis=1))) for each in self.scorer.references]
        return [ScoredReference(reference, self.scorer) for reference in whole if reference.names]

    @property
    def alignments(self) -> list[str]:
        """The columns of alignment, with the optimum first."""
        return [f"{name}_alignment" for name in ["ib", *self.scorer.settings["references"]]]

    @property
    def scoring_note(self) -> str:
        """What a figure says about its scoring."""
        scorer = self.scorer
        meanings = "meanings from a matrix" if scorer.sigma is None else f"sigma = {scorer.sigma:.4g}"
        unfinished = "" if all(run.finished for run in self.runs) else "; unfinished run"
        return (
            f"need = {scorer.need_name}, {meanings}, fit = {scorer.fit}, {SCORED[scorer.systems]}{unfinished}"
        )

    def pick(self, agents: Sequence[str] | str | None) -> list[ConditionResults]:
        """The conditions of those names, or all."""
        if agents is None:
            return self.conditions
        by_name = {condition.name: condition for condition in self.conditions}
        names = [agents] if isinstance(agents, str) else agents
        for name in names:
            if name not in by_name:
                raise unknown("agent", name, by_name)
        return [by_name[name] for name in names]


def _chains_by_condition(run: Results) -> dict[int, list[ChainResults]]:
    made = run.scores[~run.scores["carried"]]
    rows = made.groupby(CHAIN_KEYS, sort=False).indices
    chains: dict[int, list[ChainResults]] = {record.condition: [] for record in run.stored.chains}
    for record in run.stored.chains:
        if (key := chain_key(run.stored, record)) in rows:
            chains[record.condition].append(ChainResults(record, made.index.to_numpy()[rows[key]]))
    return chains


def evenly_spaced(count: int, most: int) -> list[int]:
    """At most `most` of the positions under `count`, evenly spaced, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
