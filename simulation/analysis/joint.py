"""One run or several, as one set of tables."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from attrs import asdict, frozen

from domains import InputError
from simulation.analysis import summaries
from simulation.analysis.comparability import check_comparable
from simulation.analysis.results import TABLES, Results
from simulation.files import write_csv
from simulation.store import ConditionRecord


@frozen(eq=False, slots=False)
class RunCondition:
    """A condition and the run that holds it."""

    run: Results
    record: ConditionRecord

    @cached_property
    def design(self) -> dict[str, Any]:
        """The seed, and every other setting that decides what its learners are shown."""
        design = asdict(self.record.design)
        del design["phases"]  # they follow from the other settings
        return self.run.stored.settings["procedure"] | design

    @property
    def swept_design(self) -> set[str]:
        return {name for name, value in self.record.swept.items() if self.design.get(name) == value}

    @property
    def is_naming(self) -> bool:
        return self.record.design.is_naming

    @property
    def is_baseline(self) -> bool:
        """Whether it is an agent that goes by the stimuli's numbers alone, and never reads them as shown."""
        return not self.record.learners and "shown" not in self.record.identity["stimuli"]

    def pairs_with(self, other: "RunCondition") -> bool:
        """Whether their chains of one size and replicate share a start and all later draws."""
        if self.run is other.run:
            return True
        return self.design == other.design and self.run.stored.shares_starts_with(other.run.stored)


class JointResults:
    """Runs of one domain under one scoring. An agent's name that several use gets its run's after it."""

    def __init__(self, runs: Sequence[Results]) -> None:
        if not runs:
            raise InputError("A report needs at least one run.")
        check_comparable(runs)
        folder, uses = Counter(run.folder.resolve() for run in runs).most_common(1)[0]
        if uses > 1:
            raise InputError(f"The run {folder} is given twice.")
        self.runs = tuple(runs)

    @cached_property
    def run_names(self) -> list[str]:
        """The shortest endings of the folders' paths that tell the runs apart."""
        paths = [run.folder.resolve().parts for run in self.runs]
        length = 1
        while len({path[-length:] for path in paths}) < len(paths):
            length += 1
        return ["/".join(path[-length:]) for path in paths]

    @cached_property
    def conditions(self) -> dict[str, RunCondition]:
        """Every condition that has a chain, by its name in the joint tables."""
        found = [
            (run_name, RunCondition(run, run.stored.conditions[id_]))
            for run_name, run in zip(self.run_names, self.runs, strict=True)
            for id_ in dict.fromkeys(chain.condition for chain in run.stored.chains)
        ]
        uses = Counter(condition.record.name for _, condition in found)
        conditions = {}
        for run_name, condition in found:
            name = condition.record.name
            if uses[name] > 1:
                name = f"{name} ({run_name})"
                while name in uses:  # another agent really has that name
                    name += "'"
            conditions[name] = condition
        return conditions

    def stacked(self, table_name: str) -> pd.DataFrame:
        """That table of each run, one under another, with the agents' joint names."""
        parts = []
        for run in self.runs:
            names = {each.record.name: name for name, each in self.conditions.items() if each.run is run}
            table = getattr(run, table_name)
            parts.append(table.assign(agent=table["agent"].map(names)))
        return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.stacked("scores")

    def can_pair(self, agent: str, other: str) -> bool:
        return self.conditions[agent].pairs_with(self.conditions[other])

    def table(self, name: str) -> pd.DataFrame:
        """One of `TABLES` for all the runs, with the columns that tell the runs apart."""
        if name.startswith("differences"):
            pairs = summaries.default_pairs(list(self.scores["agent"].unique()), self.can_pair)
            table = summaries.differences(self.scores, name.endswith("by_size"), pairs)
        else:
            table = self.stacked(name)
        origins = self._origins.loc[table["agent"]].set_axis(table.index)
        # A swept setting is a column already. A tag of such a name gives way, as one named like a score does.
        swept = {name for condition in self.conditions.values() for name in condition.swept_design}
        table = table.drop(columns=list(swept & set(origins)), errors="ignore")
        table = table.rename(columns={column: f"agent_{column}" for column in origins})
        return pd.concat([table, origins], axis=1)

    @cached_property
    def _origins(self) -> pd.DataFrame:
        """By agent: its run, its seed, and each setting of the design that is not the same for all."""
        run_names = dict(zip(self.runs, self.run_names, strict=True))
        designs = [condition.design for condition in self.conditions.values()]
        columns = {"run": [run_names[condition.run] for condition in self.conditions.values()]}
        for setting in dict.fromkeys(["seed", *(name for design in designs for name in design)]):
            values: list[Any] = [design.get(setting) for design in designs]
            if setting == "seed" or any(value != values[0] for value in values):
                columns[setting] = [str(each) if isinstance(each, list | dict) else each for each in values]
        return pd.DataFrame(columns, index=list(self.conditions))

    def write_tables(self, folder: Path) -> None:
        for name in TABLES:
            write_csv(folder / f"{name}.csv", [self.table(name)])
