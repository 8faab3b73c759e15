"""The plug-ins of this stored run. They are part of the fixture, so leave them as they are."""

from pathlib import Path

from agents import Agent, Choice


class Shifter(Agent):
    """Moves along the labels by an amount that it reads from a folder."""

    def __init__(self, folder: Path, step: int = 1):
        self.shift = int((folder / "shift.txt").read_text()) * step

    async def choose(self, trial):
        seen = (*trial.examples, *trial.history)
        total = sum((place + 1) * trial.labels.index(turn.label) for place, turn in enumerate(seen))
        total += self.shift + int(trial.stimulus.features[0]) + trial.rng.integers(2)
        return Choice(trial.labels[total % len(trial.labels)])


class OneWord(Agent):
    async def choose(self, trial):
        return Choice(trial.labels[0])
