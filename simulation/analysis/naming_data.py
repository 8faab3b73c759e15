"""Score naming data that does not come from a run: a published reference, or a user's table."""

from functools import cached_property

import pandas as pd

from domains import PUBLISHED, Domain, InputError, WCSColors, load_reference
from domains.human.loading import ReferenceSource, as_naming_table
from domains.human.naming_tables import read_answers
from simulation.analysis import human_tables
from simulation.analysis.scorer import Scorer
from simulation.study.objects import Scoring


class NamingData:
    """A source, read once. Each table is computed when it is first used.

    The default domain is that of a published reference, or else colour.
    """

    def __init__(
        self, source: ReferenceSource, domain: Domain | None = None, scoring: Scoring | None = None
    ) -> None:
        table = as_naming_table(source)
        if domain is None:
            domain = WCSColors() if table else PUBLISHED[str(source)].domain()
        self.answers = read_answers(table, domain.geometry) if table else None
        self.reference = self.answers.by_system() if self.answers else load_reference(source, domain.geometry)
        self.scorer = Scorer.of_domain(domain, scoring or Scoring())

    @cached_property
    def systems(self) -> pd.DataFrame:
        table = human_tables.reference_table(self.reference, self.scorer)
        if self.answers and self.answers.pools_speakers:
            return table.join(human_tables.speaker_means(self.answers, self.scorer))
        return table

    @cached_property
    def speakers(self) -> pd.DataFrame:
        if self.answers is None or self.answers.speakers is None:
            raise InputError(
                f"{self.reference.name} has no column of speakers. In a naming table, name it with "
                "--column speaker=NAME."
            )
        return human_tables.speakers_table(self.answers, self.scorer)

    @cached_property
    def rotations(self) -> pd.DataFrame:
        return human_tables.reference_rotations(self.reference, self.scorer)


def score(
    source: ReferenceSource, domain: Domain | None = None, scoring: Scoring | None = None
) -> pd.DataFrame:
    """Score each system of a reference (by name) or of a naming table (a path, DataFrame or `NamingTable`).

    For example, `score(NamingTable("ours.xlsx", columns={"stimulus": "chip", "label": "said"}))`.
    """
    return NamingData(source, domain, scoring).systems


def score_speakers(
    source: ReferenceSource, domain: Domain | None = None, scoring: Scoring | None = None
) -> pd.DataFrame:
    """Score each speaker of a naming table alone."""
    return NamingData(source, domain, scoring).speakers


def score_rotations(
    source: ReferenceSource, domain: Domain | None = None, scoring: Scoring | None = None
) -> pd.DataFrame:
    """The rotation analysis of what `score` scores; of human chains, their last generations."""
    return NamingData(source, domain, scoring).rotations
