"""Human references, scored as the agents are."""

import hashlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from attrs import frozen

from domains import PUBLISHED, InputError, Reference
from metrics.cache import cache_folder
from simulation.analysis import summaries, tables
from simulation.analysis.scorer import Scorer
from simulation.files import replacing

LABELS = {
    "wcs": "WCS languages",
    "marjieh2024": "marjieh2024 (substitute for English)",
    "carr2020": "Human chains (Carr et al. 2020)",
}


@frozen(eq=False, slots=False)
class Humans:
    reference: Reference
    scorer: Scorer

    @property
    def label(self) -> str:
        return LABELS.get(self.reference.name, self.reference.name)

    @cached_property
    def table(self) -> pd.DataFrame:
        return tables.reference_table(self.reference, self.scorer)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """For human chains, means by generation. One that has ended keeps its last system, as ours do:
        those that end first are the ones that settled, so dropping them would make people look worse."""
        name = self.reference.name
        table = self.table.rename(columns={"chain": "replicate"}).assign(agent=name, vocabulary_size=0)
        until = {(name, 0, chain): table["generation"].max() for chain in table["replicate"].unique()}
        return summaries.summarize(summaries.carry_forward(table, until))

    @cached_property
    def rotations(self) -> pd.DataFrame:
        """The `delta_` columns of the rotation analysis of the final systems.

        The WCS languages take as long as the rest of a report, and are the same in every one, so those of
        a published reference are kept beside the solved bounds.
        """
        final = self.reference.final
        path = self._cache_file()
        with suppress(OSError, ValueError):
            kept = pd.read_csv(path, dtype=float)
            if len(kept) == len(final) * len(self.scorer.null[1]):
                return kept
        keys = self.table[["system"]].iloc[final]
        deltas = tables.rotations_table(keys, self.reference.encoders[final], self.scorer).filter(
            like="delta_"
        )
        if self.reference.name in PUBLISHED:
            with suppress(InputError), replacing(path) as partial:
                deltas.to_csv(partial, index=False)
        return deltas

    def _cache_file(self) -> Path:
        """Named by all that the result depends on. The unrotated scores stand for the code that scores."""
        scorer, bound = self.scorer, self.scorer.bound
        digest = hashlib.sha256(self.table.round(9).to_csv().encode())
        encoders = [reference.encoders for reference in scorer.references]
        for array in (
            *encoders,
            scorer.null[1],
            bound.need,
            bound.meanings,
            bound.complexity,
            bound.mode_maps,
        ):
            digest.update(np.ascontiguousarray(array).data)
        return cache_folder() / f"rotations-{digest.hexdigest()[:32]}.csv"
