"""One run or several, as the conditions and the human references that figures show.

A condition is one agent under one design, such as `nn` or `exemplar[c=2]`. Tables list it under `agent`.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from attrs import frozen

from domains import InputError
from domains.errors import unknown
from domains.stimuli import Integers
from simulation.analysis import summaries
from simulation.analysis.comparability import check_comparable
from simulation.analysis.results import Results
from simulation.analysis.scorer import Scorer
from simulation.analysis.tables import CHAIN_KEYS, chain_key
from simulation.reporting.references import ScoredReference
from simulation.store import ChainRecord, ConditionRecord

Runs: TypeAlias = "Results | Sequence[Results] | Comparison"


@frozen(eq=False)
class ChainResults:
    """A chain with at least one system. `rows` are its places in its run's `generations` and `systems`."""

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
        return self.rows_of(self.run.final)[self.run.carried.columns]

    @cached_property
    def final_summary(self) -> "pd.Series[Any] | None":
        """`final` as one row of a summary; None until a chain has finished."""
        return summaries.summarize(self.final.assign(generation=0)).iloc[0] if len(self.final) else None

    def sample(self, most: int) -> list[ChainResults]:
        """At most that many chains: the lowest replicates of every vocabulary size, whatever their scores."""
        chosen = sorted(self.chains, key=lambda chain: chain.record.replicate)[:most]
        return sorted(chosen, key=lambda chain: chain.rows[0])


@frozen(eq=False, slots=False)
class Comparison:
    """Runs of one domain under one scoring."""

    runs: tuple[Results, ...]

    @classmethod
    def of(cls, runs: Runs) -> "Comparison":
        if isinstance(runs, Comparison):
            return runs
        comparison = cls((runs,) if isinstance(runs, Results) else tuple(runs))
        if not comparison.runs:
            raise InputError("A report needs at least one run.")
        folders = Counter(run.folder.resolve() for run in comparison.runs)
        check_comparable(comparison.runs)
        if len(folders) < len(comparison.runs):
            raise InputError(f"The run {folders.most_common(1)[0][0]} is given twice.")
        return comparison

    @property
    def scorer(self) -> Scorer:
        return self.runs[0].scorer

    @cached_property
    def run_names(self) -> list[str]:
        """The shortest endings of the folders' paths that tell the runs apart."""
        paths = [run.folder.resolve().parts for run in self.runs]
        length = 1
        while len({path[-length:] for path in paths}) < len(paths):
            length += 1
        return ["/".join(path[-length:]) for path in paths]

    @cached_property
    def conditions(self) -> list[ConditionResults]:
        """Every condition. A name that several runs use gets the run's name after it."""
        found = [
            (run_name, run, record, chains)
            for run_name, run in zip(self.run_names, self.runs, strict=True)
            for record, chains in _chains_by_condition(run)
        ]
        uses = Counter(record.name for _, _, record, _ in found)
        conditions = []
        for number, (run_name, run, record, chains) in enumerate(found):
            name = record.name if uses[record.name] == 1 else f"{record.name} ({run_name})"
            conditions.append(ConditionResults(name, number, run, record, chains))
        return conditions

    @cached_property
    def references(self) -> list[ScoredReference]:
        return [ScoredReference(reference, self.scorer) for reference in self.scorer.references]

    @property
    def alignments(self) -> list[str]:
        """The columns of alignment, with the optimum first."""
        return [f"{name}_alignment" for name in ["ib", *self.scorer.settings["references"]]]

    @property
    def scoring_note(self) -> str:
        """What a figure says about its scoring."""
        scorer = self.scorer
        meanings = (
            "meanings from a similarity matrix" if scorer.sigma is None else f"sigma = {scorer.sigma:.4g}"
        )
        unfinished = "" if all(run.finished for run in self.runs) else "; unfinished run"
        return f"need = {scorer.need_name}, {meanings}, fit = {scorer.fit}{unfinished}"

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


def _chains_by_condition(run: Results) -> Iterator[tuple[ConditionRecord, list[ChainResults]]]:
    rows = run.generations.groupby(CHAIN_KEYS, sort=False).indices
    chains: dict[int, list[ChainResults]] = {record.condition: [] for record in run.stored.chains}
    for record in run.stored.chains:
        if (key := chain_key(run.stored, record)) in rows:
            chains[record.condition].append(ChainResults(record, np.asarray(rows[key])))
    for id_, own in chains.items():
        yield run.stored.conditions[id_], own


def evenly_spaced(count: int, most: int) -> list[int]:
    """At most `most` of the positions under `count`, evenly spaced, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
