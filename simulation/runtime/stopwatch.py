"""How long a pilot's trials take."""

import time
from collections.abc import Sequence

TIMING_NOTE = "timing"


class Stopwatch:
    """Gives each answer the time since the answer before it, in whichever of the condition's chains.

    Trials that overlap thus share their time. `earlier` are the `rows` of the launches before this one.
    """

    def __init__(self, earlier: Sequence[dict[str, float]]) -> None:
        self._rows = {(row["vocabulary_size"], row["phase"]): dict(row) for row in earlier}
        self._last = time.perf_counter()

    def count(self, size: int, phase_code: int, trials: int) -> None:
        now = time.perf_counter()
        empty = {"vocabulary_size": size, "phase": phase_code, "trials": 0, "seconds": 0.0}
        row = self._rows.setdefault((size, phase_code), empty)
        row["trials"] += trials
        row["seconds"] += now - self._last
        self._last = now

    @property
    def rows(self) -> list[dict[str, float]]:
        """The trials and the seconds of each vocabulary size and phase."""
        return list(self._rows.values())
