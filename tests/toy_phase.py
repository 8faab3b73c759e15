"""A phase from outside the engine, which asks the first few stimuli again after production."""

import sys
from pathlib import Path

import numpy as np
from attrs import evolve

from simulation import Chains
from simulation.experiment.generation import Questions
from simulation.experiment.phase import Phase
from simulation.experiment.phases import PHASES
from tests.learners import Doomed, quick, small_study

ASKED_AGAIN = 8


class Retest(Phase):
    name, code = "retest", 100

    async def run(self, generation):
        order = generation.place.rng(self.key).permutation(np.arange(ASKED_AGAIN))
        await generation.ask(Questions(self.key, generation.lesson, order, history=True))


class RetestedChains(Chains):
    def phases(self):
        return (*super().phases(), Retest.name)


def retested(agents):
    chains = RetestedChains(vocabulary_sizes=[2], replicates=1, generations=3, examples_per_word=2)
    return evolve(small_study(agents), chains=chains)


if __name__ == "__main__":
    PHASES[Retest.name] = Retest()
    quick(retested({"a": Doomed(Path(sys.argv[1]) / "asked.txt", ("retest", 2, 5))}), sys.argv[1])
