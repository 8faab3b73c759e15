"""The answers of a naming table, and the systems that they add up to."""

from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from domains.human.reference import Reference, count_answers
from domains.sheets import Column
from domains.stimuli import Floats, Integers


@frozen(eq=False, kw_only=True)
class NamingAnswers:
    """Each of `systems`, `stimuli`, `words`, `counts` and `speakers` has one entry for each answer.

    `systems` holds positions in `system_names`, and `stimuli` positions among the domain's `domain_size`
    stimuli. Human chains have one of `chains` and of `generations` for each system. `notes` say, in
    sentences, how the table was read.
    """

    name: str
    domain_size: int
    system_names: tuple[str, ...]
    systems: Integers
    stimuli: Integers
    words: Column
    counts: Floats
    speakers: Column | None
    chains: NDArray[Any] | None
    generations: Integers | None
    notes: tuple[str, ...]
    assumed_encoding: str

    @property
    def pools_speakers(self) -> bool:
        """Whether any system has several speakers."""
        if self.speakers is None:
            return False
        pairs = np.unique(self.systems * len(self.speakers.values) + self.speakers.codes)
        return len(pairs) > len(self.system_names)

    def by_system(self) -> Reference:
        """Each system's response frequencies, over all its speakers."""
        counts, codes = count_answers(
            self.systems, self.stimuli, self.words.codes, self.counts, self.domain_size
        )
        words = [[self.words.values[code] for code in own] for own in codes]
        return Reference(
            self.name,
            self.system_names,
            _frequencies(counts),
            self.chains,
            self.generations,
            words,
            self.notes,
            self.assumed_encoding,
        )

    def by_speaker(self, system: int) -> Reference:
        """The response frequencies of each speaker of the system at this position. A blank is nobody."""
        assert self.speakers is not None
        own = np.flatnonzero(self.systems == system)
        speakers = self.speakers.take(own)
        counts, _ = count_answers(
            speakers.codes, self.stimuli[own], self.words.codes[own], self.counts[own], self.domain_size
        )
        everyone = Reference(self.system_names[system], tuple(speakers.values), _frequencies(counts))
        return everyone.select(np.flatnonzero([name != "" for name in speakers.values]))


def _frequencies(counts: Floats) -> Floats:
    """Normalise counts (S, n, w). A stimulus that a system does not name keeps its row of zeros."""
    totals = counts.sum(axis=2, keepdims=True)
    return np.divide(counts, totals, out=counts, where=totals > 0)
