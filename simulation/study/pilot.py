"""A study's pilot is a study too: the same agents and training sets, with one easy system to learn."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import ClassVar

from attrs import evolve, frozen

from agents import LogProbAgent, MixedAgent
from domains import InputError
from simulation.study.conditions import Condition
from simulation.study.design import Task
from simulation.study.objects import Chains, Scoring, Study

DRAWS = 3
TRAINING_SETTINGS = ("examples_per_word", "examples", "sampling")
TWIN_SUFFIX = " (calibrated)"


@frozen(kw_only=True)
class PilotChains(Chains):
    """Each replicate is one draw of an easy system, which a single generation is taught and asked about."""

    task: ClassVar[Task] = "pilot"

    def phases(self) -> tuple[str, ...]:
        return ("training", "comprehension", "held_out")


def pilot_of(study: Study, vocabulary_sizes: Sequence[int]) -> Study:
    """It keeps what sets the size of a training set. Noise, games and mixed chains have no part in it."""
    if study.naming:
        raise InputError("A pilot tests learning from examples, and a naming study has none. Use `plan`.")
    chains = study.chains or Chains()
    return evolve(
        study,
        name=f"{study.name}-pilot",
        agents={name: agent for name, agent in study.agents.items() if not isinstance(agent, MixedAgent)},
        chains=PilotChains(
            vocabulary_sizes=vocabulary_sizes,
            replicates=DRAWS,
            generations=1,
            stop_on_collapse=False,
            labels=chains.labels,
            sweep={key: values for key, values in chains.sweep.items() if key in TRAINING_SETTINGS},
            **{key: getattr(chains, key) for key in TRAINING_SETTINGS},
        ),
        scoring=Scoring(need="uniform", references=[]),  # nothing is scored, so no public data is needed
    )


def with_calibrated_twins(conditions: Sequence[Condition]) -> Iterator[Condition]:
    """Each condition, and after an uncalibrated model with a memory, the same model calibrated.

    Such a model's prompts hold its own answers, so what calibration would give cannot be worked out later.
    """
    for condition in conditions:
        yield condition
        agent = condition.agent
        if isinstance(agent, LogProbAgent) and not agent.calibrate and condition.memory.window:
            twin = copy(agent)
            twin.calibrate = True
            yield evolve(condition, base=condition.base + TWIN_SUFFIX, agent=twin)
