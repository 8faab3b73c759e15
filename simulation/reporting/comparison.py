"""One run or several, as the conditions and the human references that figures show.

A condition is one agent under one design, such as `nn` or `exemplar[c=2]`. Tables list it under `agent`.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from attrs import frozen

from domains.errors import listed, unknown
from domains.stimuli import Integers
from simulation.analysis import summaries
from simulation.analysis.findings import Findings
from simulation.analysis.joint import JointResults
from simulation.analysis.results import Results
from simulation.analysis.scorer import Scorer
from simulation.analysis.tables import CHAIN_KEYS, chain_key
from simulation.reporting.names import ShortNames, swept_design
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


@frozen
class SeriesNumbers:
    """Which colour a condition has in figures, and which of the `patterns` of line and marker."""

    color: int
    pattern: int = 0
    patterns: int = 1


@frozen(eq=False, slots=False)
class ConditionResults:
    """One condition of one run. `name` is as in the tables, and `label` as in figures. Each is unique."""

    name: str
    label: str
    series: SeriesNumbers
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

    def players(self, generation: int) -> list[str]:
        """The names of the agent that learned a generation and, if there was a game, of its partner."""
        run = self.run.stored
        return [run.agent_name(run.conditions[id_]) for id_ in self.record.seated(generation)]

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
        short = {run: ShortNames(run.stored) for run in self.runs}
        found = self.joint.conditions
        labels = [short[each.run].of_condition(each.record) for each in found.values()]
        uses, run_names = Counter(labels), dict(zip(self.runs, self.joint.run_names, strict=True))
        agents = [(each.run, short[each.run].of_agent(each.record)) for each in found.values()]
        series = _series_numbers(agents, [each.record for each in found.values()])
        conditions = []
        for (name, each), label, numbers in zip(found.items(), labels, series, strict=True):
            if label == each.record.name:
                label = name
            elif uses[label] > 1:
                label = f"{label} ({run_names[each.run]})"
            own_chains = chains[each.run][each.record.id]
            conditions.append(ConditionResults(name, label, numbers, each.run, each.record, own_chains))
        return conditions

    def final_summary(self, conditions: Sequence[ConditionResults]) -> tuple[pd.DataFrame, list[str]]:
        """By name, the summary of those conditions on what they share, with notes on what that leaves out."""
        rows, notes = self.findings.final_systems([condition.name for condition in conditions])
        return summaries.summarize(rows).set_index("agent"), notes

    @cached_property
    def people(self) -> list[ScoredReference]:
        """Every human reference."""
        return [ScoredReference(reference, self.scorer) for reference in self.scorer.references]

    @property
    def references(self) -> list[ScoredReference]:
        """Those with a system that names every stimulus. No other can be drawn against this bound."""
        return [humans for humans in self.people if len(humans.complete)]

    def partial_notes(self, final_only: bool = False) -> list[str]:
        """What a figure says about the human systems that it leaves out."""
        return [
            f"left out of {humans.label} for naming only some stimuli: {listed(names, 3)}"
            for humans in self.people
            if (names := humans.partial_names(final_only))
        ]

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


def _numbered(keys: Sequence[Hashable]) -> list[int]:
    """For each key, how many different ones came before its first use."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def _series_numbers(agents: Sequence[Hashable], records: Sequence[ConditionRecord]) -> list[SeriesNumbers]:
    """A colour for each agent, and a pattern for each design.

    A single agent has colours to spare, so they go to the swept setting with the most values.
    """
    designs = [swept_design(record) for record in records]
    settings = sorted({key for design in designs for key in design})
    if len(set(agents)) == 1 and settings:
        colored = max(settings, key=lambda key: len({design.get(key) for design in designs}))
        agents = [design.pop(colored, None) for design in designs]
    patterns = _numbered([tuple(design.items()) for design in designs])
    return [
        SeriesNumbers(color, pattern, max(patterns) + 1)
        for color, pattern in zip(_numbered(agents), patterns, strict=True)
    ]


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
