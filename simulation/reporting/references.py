"""Human references, scored as the agents are."""

from functools import cached_property
from typing import Any

import pandas as pd
from attrs import frozen

from domains import Reference
from simulation.analysis import human_tables, summaries
from simulation.analysis.scorer import Scorer


@frozen(eq=False, slots=False)
class ScoredReference:
    """One set of human systems, with the tables that figures draw. Each is computed when first used."""

    reference: Reference
    scorer: Scorer

    @property
    def label(self) -> str:
        return self.reference.label

    @property
    def is_soft(self) -> bool:
        """Whether any stimulus has more than one word, as it has where several people answered."""
        return bool(((self.reference.encoders > 0).sum(axis=2) > 1).any())

    @cached_property
    def table(self) -> pd.DataFrame:
        return human_tables.reference_table(self.reference, self.scorer)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """For human chains, means by generation. One that has ended keeps its last system, as ours do:
        those that end first are the ones that settled, so dropping them would make people look worse."""
        name = self.reference.name
        table = self.table.rename(columns={"chain": "replicate"}).assign(agent=name, vocabulary_size=0)
        until = {(name, 0, chain): table["generation"].max() for chain in table["replicate"].unique()}
        return summaries.summarize(summaries.carry_forward(table, until))

    @cached_property
    def final_summary(self) -> "pd.Series[Any]":
        """A row like those of `summary.csv` for its systems or, of chains, their last generations."""
        final = self.table.iloc[self.reference.final]
        final = final.assign(agent="", vocabulary_size=0, replicate=range(len(final)), generation=0)
        return summaries.summarize(final).iloc[0]

    @cached_property
    def rotations(self) -> pd.DataFrame:
        """The rotation analysis of the final systems."""
        return human_tables.reference_rotations(self.reference, self.scorer)
