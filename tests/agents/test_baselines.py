"""The baselines against closed forms and against scikit-learn."""

from math import exp

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from agents import ExemplarAgent, Lesson, NearestNeighborAgent, Place, PrototypeAgent
from domains import WCSColors
from tests.learners import Line

DRAWS = 40_000


def frequencies(agent, taught, words, stimulus):
    lesson = Lesson(Place(), Line(10).stimuli(), ("a", "b", "c"), np.array(taught), np.array(words))
    return np.bincount(agent.label_phase(lesson, "production", np.full(DRAWS, stimulus)), minlength=3) / DRAWS


@pytest.mark.parametrize(
    ("agent", "weights"),
    [
        (ExemplarAgent(c=0.5), [exp(-1.5) + exp(-0.5), 0, exp(-2)]),
        (PrototypeAgent(c=0.5), [exp(-1), 0, exp(-2)]),
        (PrototypeAgent(c=0), [1, 0, 1]),
        (ExemplarAgent(c=1e6), [1, 0, 0]),
    ],
)
def test_choice_probabilities_match_the_formula(agent, weights):
    observed = frequencies(agent, taught=[0, 2, 7], words=[0, 0, 2], stimulus=3)
    assert observed == pytest.approx(np.array(weights) / sum(weights), abs=0.008)
    assert observed[1] == 0


def test_equally_near_examples_are_drawn_at_random():
    observed = frequencies(NearestNeighborAgent(), taught=[2, 4, 9], words=[0, 1, 2], stimulus=3)
    assert observed == pytest.approx([0.5, 0.5, 0], abs=0.008)


async def test_nearest_neighbour_agrees_with_scikit_learn_in_either_space():
    stimuli, rng = WCSColors().stimuli(), np.random.default_rng(0)
    lesson = Lesson(Place(), stimuli, tuple("abcdef"), rng.permutation(330)[:36], rng.integers(6, size=36))
    answers = {}
    for space in ("features", "coordinates"):
        agent, points = NearestNeighborAgent(space=space), getattr(stimuli, space)
        expected = KNeighborsClassifier(1).fit(points[lesson.taught], lesson.words).predict(points)
        answers[space] = agent.label_phase(lesson, "production", np.arange(330))
        assert np.array_equal(answers[space], expected)
        assert (await agent.choose(lesson.trial("production", 0, 77))).label == "abcdef"[expected[77]]
    assert not np.array_equal(*answers.values())
