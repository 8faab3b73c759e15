"""What a pilot teaches, and what it asks afterwards."""

import numpy as np
from attrs import Factory, frozen

from agents import Place
from agents.randomness import draw, shuffled
from domains import Geometry
from domains.stimuli import Floats, Integers
from simulation.experiment.generation import Generation, Questions
from simulation.experiment.phase import Phase
from simulation.experiment.starts import RandomStart

MOST_HELD_OUT = 60
MOST_REFINEMENTS = 30


class HeldOut(Phase):
    """Some of the stimuli that were not taught are asked in random order, with history as in production."""

    name, code = "held_out", 6

    async def run(self, generation: Generation) -> None:
        lesson = generation.lesson
        order = shuffled(generation.place.rng(self.key), len(lesson.stimuli.ids))
        untaught = order[~np.isin(order, lesson.taught)][:MOST_HELD_OUT]
        if len(untaught):
            await generation.ask(Questions(self.key, lesson, untaught, history=True))


HELD_OUT = HeldOut()


@frozen(eq=False)
class CompactStart(RandomStart):
    """Each chain starts from compact groups of stimuli, which are easy to learn."""

    geometry: Geometry
    _systems: dict[Place, Integers] = Factory(dict)

    @property
    def digest(self) -> str:
        return "compact groups"

    def system(self, place: Place) -> Integers:
        if place not in self._systems:
            self._systems[place] = compact_groups(self._points(), place.vocabulary_size, place.rng("start"))
        return self._systems[place]

    def _points(self) -> Floats:
        """The coordinates (n, d). Without any, stimuli are near each other where their meanings overlap."""
        coordinates, similarity = self.geometry.coordinates, self.geometry.similarity
        if coordinates is not None:
            return coordinates
        assert similarity is not None
        return np.sqrt(similarity / similarity.sum(axis=1, keepdims=True))


def compact_groups(points: Floats, count: int, rng: np.random.Generator) -> Integers:
    """The group (n,) of each of `points` (n, d), by k-means from centres that are drawn far apart."""
    from scipy.spatial.distance import cdist

    centres, gaps = np.empty((count, points.shape[1])), np.full(len(points), np.inf)
    weights = np.ones(len(points))
    for group, uniform in enumerate(rng.random((count, 1))):
        centres[group] = points[draw(weights[None], uniform)[0]]
        gaps = np.minimum(gaps, ((points - centres[group]) ** 2).sum(axis=1))
        if gaps.any():  # otherwise there are fewer different points than groups
            weights = gaps
    groups = np.full(len(points), -1)
    for _ in range(MOST_REFINEMENTS):
        nearest = cdist(points, centres).argmin(axis=1)
        if np.array_equal(nearest, groups):
            break
        groups = nearest
        for group in np.unique(groups):
            centres[group] = points[groups == group].mean(axis=0)
    return groups
