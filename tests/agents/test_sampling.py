import numpy as np
import pytest

from agents import AgentStopped, Trial
from agents.sampling import sample
from tests.agents.local.harness import COLORS

LABELS = ("a", "b", "c", "d")
PROBABILITIES = np.array([0.15, 0.5, 0.05, 0.3])


def trial_at(position):
    return Trial(COLORS.items[0], LABELS, position=position)


@pytest.mark.parametrize(
    ("temperature", "top_p", "weights"),
    [
        (1, 1, [0.15, 0.5, 0.05, 0.3]),
        (1, 0.9, [0.15, 0.5, 0, 0.3]),
        (1, 0.1, [0, 1, 0, 0]),
        # Squared, the two likeliest hold 93%: top-p comes after the temperature.
        (0.5, 0.9, [0, 0.25, 0, 0.09]),
        (0, 0.9, [0, 1, 0, 0]),
        (1e-9, 1, [0, 1, 0, 0]),
    ],
)
def test_the_trials_first_uniform_picks_from_the_tempered_and_cut_labels(temperature, top_p, weights):
    edges = np.cumsum(weights) / np.sum(weights)
    for position in range(200):
        choice = sample(trial_at(position), np.log(PROBABILITIES) - 900, temperature, top_p)
        assert choice.label == LABELS[np.searchsorted(edges, trial_at(position).rng.random(), "right")]
    assert choice.log_probs == pytest.approx(dict(zip(LABELS, np.log(PROBABILITIES), strict=True)))
    assert list(choice.probabilities.values()) == pytest.approx(np.divide(weights, np.sum(weights)))


def test_scores_that_are_not_numbers_stop_the_agent():
    with pytest.raises(AgentStopped, match="finite"):
        sample(trial_at(0), np.array([0, np.nan, 0, 0]), 1, 1)
