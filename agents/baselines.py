"""Learners that go by distance alone, and ignore history."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from attrs import define, field
from attrs.validators import and_, ge, in_, lt

from agents.context import Preflight
from agents.interface import VectorAgent
from agents.randomness import draw
from agents.trials import Choice, Lesson, Trial
from domains import InputError
from domains.stimuli import Aspect, Floats, Integers

_FINITE: Any = and_(ge(0.0), lt(np.inf))


def _distances(points: Floats, others: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return cdist(points, others)


@define(slots=False, eq=False, kw_only=True)
class DistanceAgent(VectorAgent):
    """Measures Euclidean distance in the shown `features`, or in the perceptual `coordinates`."""

    space: Literal["features", "coordinates"] = field(
        default="features", validator=in_(("features", "coordinates"))
    )

    @abstractmethod
    def weights(self, points: Floats, examples: Floats, members: Floats) -> Floats:
        """Word weights (m, k) for `points` (m, d), from `examples` (e, d), one-hot `members` (e, k)."""

    @property
    def perceives(self) -> tuple[Aspect, ...]:
        return (self.space,)

    async def prepare(self, preflight: Preflight) -> Mapping[str, Any]:
        name = type(self).__name__
        if not all(len(lesson.taught) for lesson in preflight.lessons):
            raise InputError(f"{name} learns from examples, and a naming study has none.")
        if not getattr(preflight.stimuli, self.space).shape[1]:
            raise InputError(
                f"{name} measures distance in `features` or, with space = 'coordinates', in `coordinates`. "
                f"This domain has no {self.space}."
            )
        if self.transform and self.space == "coordinates":
            raise InputError(
                "A transform changes the features, so it does nothing with space = 'coordinates'."
            )
        return {}

    def label_phase(self, lesson: Lesson, phase: str, stimuli: Integers) -> Integers:
        points = getattr(lesson.stimuli, self.space)
        members = np.eye(len(lesson.labels))[lesson.words]
        weights = self.weights(points[stimuli], points[lesson.taught], members)
        return draw(weights, lesson.place.rng(phase, 0).random(len(stimuli)))

    async def choose(self, trial: Trial) -> Choice:
        examples = np.array([getattr(turn.stimulus, self.space) for turn in trial.examples])
        members = np.eye(len(trial.labels))[[trial.labels.index(turn.label) for turn in trial.examples]]
        weights = self.weights(getattr(trial.stimulus, self.space)[None], examples, members)
        return Choice(trial.labels[draw(weights, trial.rng.random(1))[0]])


@define(slots=False, eq=False, kw_only=True)
class NearestNeighborAgent(DistanceAgent):
    """The label of the nearest example; among equally near examples, one at random."""

    def weights(self, points: Floats, examples: Floats, members: Floats) -> Floats:
        distances = _distances(points, examples)
        # The margin keeps a tie on a decimal grid from being settled by rounding error.
        return (distances <= distances.min(axis=1, keepdims=True) * (1 + 1e-9)) @ members


@define(slots=False, eq=False, kw_only=True)
class ExemplarAgent(DistanceAgent):
    """P(w) is proportional to the sum of exp(-c d) over the examples of w (Nosofsky 1986)."""

    c: float = field(validator=_FINITE)

    def weights(self, points: Floats, examples: Floats, members: Floats) -> Floats:
        return _similarities(points, examples, self.c) @ members


@define(slots=False, eq=False, kw_only=True)
class PrototypeAgent(DistanceAgent):
    """P(w) is proportional to exp(-c d), with d to the mean of the examples of w; 0 if it has none."""

    c: float = field(validator=_FINITE)

    def weights(self, points: Floats, examples: Floats, members: Floats) -> Floats:
        counts = members.sum(axis=0)
        taught = counts > 0
        prototypes = members.T[taught] @ examples / counts[taught, None]
        return _similarities(points, prototypes, self.c) @ np.eye(len(counts))[taught]


def _similarities(points: Floats, others: Floats, c: float) -> Floats:
    """exp(-c d), scaled so that each row's largest is 1 and a large c cannot underflow them all."""
    distances = _distances(points, others)
    return np.exp(-c * (distances - distances.min(axis=1, keepdims=True)))
