"""Human references, scored as the agents are.

A system that names every stimulus is *complete*. Only those share the agents' bound, and so their figures.
Any other is *partial*, and is scored against a bound for its own stimuli.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from domains import Reference
from domains.errors import listed
from domains.stimuli import Floats, Integers
from simulation.analysis import human_tables, summaries
from simulation.analysis.scorer import Scorer

MOST_PARTIAL_SETS = 12  # of one reference, since each needs a bound, which takes about a second for colour
SET_LIMIT = (
    f"A report scores partial systems on at most {MOST_PARTIAL_SETS} sets of stimuli for each reference, "
    "and the command score does them all."
)


@frozen(eq=False, slots=False)
class ScoredReference:
    """One set of human systems. Each table is computed when first used, and indexed by their positions."""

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
    def complete(self) -> Integers:
        """The positions of the complete systems."""
        return np.flatnonzero(self.reference.named.all(axis=1))

    @cached_property
    def complete_final(self) -> Integers:
        """The complete ones among the final systems. A chain whose last generation is partial has none."""
        return np.intersect1d(self.complete, self.reference.final)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The scores of the complete systems."""
        return self._scores(self.complete)

    @cached_property
    def table_with_partial(self) -> pd.DataFrame:
        """A row for every system, which is empty if its set of stimuli is past the limit."""
        parts = [self.table if each is self.complete else self._scores(each) for each in self._scored_sets]
        return pd.concat(parts).reindex(range(len(self.reference.names)))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """For human chains, means by generation. One that has ended keeps its last system, as ours do:
        those that end first are the ones that settled, so dropping them would make people look worse."""
        name, generations = self.reference.name, self.reference.generations
        assert generations is not None
        table = self.table.rename(columns={"chain": "replicate"}).assign(agent=name, vocabulary_size=0)
        carried = table.loc[self.complete_final, "replicate"]
        until = {(name, 0, chain): generations.max() for chain in carried}
        return summaries.summarize(summaries.carry_forward(table, until))

    @cached_property
    def final_summaries(self) -> list[tuple[str, "pd.Series[Any]"]]:
        """For each set of stimuli that final systems name, a title and a row like those of `summary.csv`."""
        rows, size = [], len(self.scorer.need)
        for systems in self._scored_sets:
            if len(positions := np.intersect1d(systems, self.reference.final)):
                final, title = self.table_with_partial.loc[positions], self.label
                if len(positions) < len(self.reference.final):
                    title += f" ({listed(map(self.name_of, positions), 2)})"
                if len(self.complete_final) < len(self.reference.final):
                    title += f", on {final['stimuli_named'].iloc[0]:,.0f} of {size:,} stimuli"
                final = final.assign(agent="", vocabulary_size=0, replicate=range(len(final)), generation=0)
                rows.append((title, summaries.summarize(final).iloc[0]))
        return rows

    @property
    def unscored_note(self) -> str:
        """Sentences on the final systems that `final_summaries` leave out, if there are any."""
        unscored = np.setdiff1d(self.reference.final, np.concatenate(self._scored_sets))
        if not len(unscored):
            return ""
        return f"Of {self.label}, the table leaves out {listed(map(self.name_of, unscored), 3)}. {SET_LIMIT}"

    @cached_property
    def rotations(self) -> pd.DataFrame:
        """The rotation analysis of the complete final systems."""
        return human_tables.reference_rotations(self.reference.select(self.complete_final), self.scorer)

    def partial_names(self, final_only: bool) -> list[str]:
        """The names of the partial systems."""
        systems = self.reference.final if final_only else np.arange(len(self.reference.names))
        return [self.reference.names[position] for position in np.setdiff1d(systems, self.complete)]

    def name_of(self, position: int) -> str:
        """The name of the chain that a system belongs to, or else its own."""
        chains = self.reference.chains
        return self.reference.names[position] if chains is None else f"chain {chains[position]}"

    @cached_property
    def _scored_sets(self) -> list[Integers]:
        """The systems, grouped by the stimuli that they name: the complete ones, and then the partial groups
        that hold the most final systems."""
        final, size = self.reference.final, len(self.scorer.need)
        partial = [systems for systems, stimuli in self.reference.by_stimuli_named() if len(stimuli) < size]
        partial.sort(key=lambda systems: -np.isin(systems, final).sum())
        return [systems for systems in (self.complete, *partial[:MOST_PARTIAL_SETS]) if len(systems)]

    def _scores(self, systems: Integers) -> pd.DataFrame:
        table = human_tables.reference_table(self.reference.select(systems), self.scorer).set_axis(systems)
        if self.reference.chains is not None:  # a system's teacher may not be among these
            table["transmission_error"] = self._transmission_errors[systems]
        return table

    @cached_property
    def _transmission_errors(self) -> Floats:
        return human_tables.transmission_errors(self.reference)
