"""A new learner: the nearest few examples and remembered answers vote. vowels.toml uses it."""

import numpy as np

from agents import Agent, Choice, Trial


class Voter(Agent):
    def __init__(self, neighbors: int = 3) -> None:
        self.neighbors = neighbors

    async def choose(self, trial: Trial) -> Choice:
        seen = trial.examples + trial.history
        distances = [np.linalg.norm(turn.stimulus.features - trial.stimulus.features) for turn in seen]
        nearest = np.argsort(distances, kind="stable")[: self.neighbors]
        return Choice(seen[trial.rng.choice(nearest)].label)
