"""The columns that tie a stored trial of the reference game to its interaction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from domains.stimuli import Integers
from simulation.experiment.game import LISTENING, SPEAKING, first_listening_positions
from simulation.store import ChainRecord, StoredRun

GAME_COLUMNS = ["interaction", "candidates", "chosen", "success"]
CANDIDATE_SEPARATOR = "|"


class GameColumns:
    """The values of `GAME_COLUMNS` for one chain's trials."""

    def __init__(self, run: StoredRun, chain: ChainRecord) -> None:
        self._run, self._condition = run, run.conditions[chain.condition]
        ids = np.array(run.geometry.ids, dtype=object)
        self._cells: dict[int, NDArray[Any]] = {}
        for generation, game in run.games(chain).items():
            candidates = list(map(CANDIDATE_SEPARATOR.join, ids[game.candidates]))
            columns = [candidates, ids[game.chosen], game.successes.tolist()]
            self._cells[generation] = np.array(columns, dtype=object).T

    def of(self, generation: int, phase: int, positions: Integers) -> NDArray[Any]:
        """A row (m, 4) for each trial. It is empty outside the game, and has only the number of an
        interaction that the run stopped in."""
        rows = np.full((len(positions), len(GAME_COLUMNS)), None)
        if phase not in (SPEAKING.code, LISTENING.code):
            return rows
        interactions = positions if phase == SPEAKING.code else self._listened_in(generation, positions)
        rows[:, 0] = interactions.tolist()
        if (cells := self._cells.get(generation)) is not None:
            is_complete = interactions < len(cells)
            rows[is_complete, 1:] = cells[interactions[is_complete]]
        return rows

    def _listened_in(self, generation: int, positions: Integers) -> Integers:
        design = self._condition.design
        seated = [self._run.conditions[id_] for id_ in self._condition.seated(generation)]
        firsts = first_listening_positions(
            design, [design.growth(each.wording is not None) for each in seated]
        )
        return firsts.searchsorted(positions, side="right") - 1
