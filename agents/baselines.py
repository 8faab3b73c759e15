"""Learners that go by distance alone, and ignore history."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar, Literal

import numpy as np
from attrs import define, field
from attrs.validators import and_, ge, in_, lt

from agents.context import Preflight
from agents.interface import StatedIdentity, VectorAgent
from agents.randomness import draw, phase_uniforms
from agents.trials import Choice, Lesson, Trial
from domains import Description, InputError
from domains.stimuli import Aspect, Floats, Integers

_FINITE: Any = and_(ge(0.0), lt(np.inf))
NOSOFSKY = (
    "Nosofsky, R. M. (1986). Attention, similarity, and the identification-categorization relationship. "
    "Journal of Experimental Psychology: General, 115(1), 39-57."
)


_one_hot = lru_cache(maxsize=16)(np.eye)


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

    def word_weights(self, lesson: Lesson, stimuli: Integers) -> Floats:
        """The weight (m, k) with which each word is drawn for each of `stimuli` (m,), which are indices."""
        points = getattr(lesson.stimuli, self.space)
        members = _one_hot(len(lesson.labels)).take(lesson.words, axis=0)
        return self.weights(points.take(stimuli, axis=0), points.take(lesson.taught, axis=0), members)

    def label_phase(self, lesson: Lesson, phase: str, stimuli: Integers) -> Integers:
        return draw(self.word_weights(lesson, stimuli), phase_uniforms(lesson.place, phase, 0, len(stimuli)))

    async def choose(self, trial: Trial) -> Choice:
        examples = np.array([getattr(turn.stimulus, self.space) for turn in trial.examples])
        members = np.eye(len(trial.labels))[[trial.labels.index(turn.label) for turn in trial.examples]]
        weights = self.weights(getattr(trial.stimulus, self.space)[None], examples, members)
        word = draw(weights, phase_uniforms(trial.place, trial.phase, trial.position, 1))[0]
        probabilities = dict(zip(trial.labels, (weights[0] / weights.sum()).tolist(), strict=True))
        return Choice(trial.labels[word], probabilities=probabilities)

    def _described(self, text: str, *departures: str, sources: tuple[str, ...] = ()) -> Description:
        if self.space == "coordinates":
            space = "Distances are in the domain's perceptual coordinates; the paper's baseline uses sRGB."
            departures = (*departures, space)
        return Description(text, departures, sources)


@define(slots=False, eq=False, kw_only=True)
class NearestNeighborAgent(DistanceAgent):
    """The label of the nearest example; among equally near examples, one at random."""

    stated_identity: ClassVar[StatedIdentity] = StatedIdentity("nearest-neighbor", ("space",))

    def describe(self) -> Description:
        ties = "Ties between equally near examples are drawn at random, on which the paper is silent."
        return self._described("gave the label of the nearest example", ties)

    def weights(self, points: Floats, examples: Floats, members: Floats) -> Floats:
        distances = _distances(points, examples)
        # The margin keeps a tie on a decimal grid from being settled by rounding error.
        return (distances <= distances.min(axis=1, keepdims=True) * (1 + 1e-9)).astype(float) @ members


@define(slots=False, eq=False, kw_only=True)
class ExemplarAgent(DistanceAgent):
    """P(w) is proportional to the sum of exp(-c d) over the examples of w (Nosofsky 1986)."""

    c: float = field(validator=_FINITE)

    stated_identity: ClassVar[StatedIdentity] = StatedIdentity("exemplar", ("space", "c"))

    def describe(self) -> Description:
        return self._described(
            "was an exemplar model after Nosofsky (1986)",
            "The learner (an exemplar model) is not one of the paper's.",
            sources=(NOSOFSKY,),
        )

    def weights(self, points: Floats, examples: Floats, members: Floats) -> Floats:
        return _similarities(points, examples, self.c) @ members


@define(slots=False, eq=False, kw_only=True)
class PrototypeAgent(DistanceAgent):
    """P(w) is proportional to exp(-c d), with d to the mean of the examples of w; 0 if it has none."""

    c: float = field(validator=_FINITE)

    stated_identity: ClassVar[StatedIdentity] = StatedIdentity("prototype", ("space", "c"))

    def describe(self) -> Description:
        departure = "The learner (a prototype model) is not one of the paper's."
        return self._described("was a prototype model", departure)

    def weights(self, points: Floats, examples: Floats, members: Floats) -> Floats:
        counts = members.sum(axis=0)
        taught = counts > 0
        prototypes = members.T[taught] @ examples / counts[taught, None]
        return _similarities(points, prototypes, self.c) @ np.eye(len(counts))[taught]


def _similarities(points: Floats, others: Floats, c: float) -> Floats:
    """exp(-c d), scaled so that each row's largest is 1 and a large c cannot underflow them all."""
    distances = _distances(points, others)
    return np.exp(-c * (distances - distances.min(axis=1, keepdims=True)))
