"""From the labels' scores to one answer."""

import numpy as np

from agents.errors import AgentStopped
from agents.randomness import draw
from agents.trials import Choice, Trial
from domains.stimuli import Floats


def sample(trial: Trial, scores: Floats, temperature: float, top_p: float) -> Choice:
    """Normalise `scores` (k,) over the labels, apply temperature and then top-p, and draw once."""
    if not np.isfinite(scores).all():
        raise AgentStopped('The model gave a label no finite score. If dtype is "float16", try another.')
    log_probs = scores - np.logaddexp.reduce(scores)
    gaps = log_probs - log_probs.max()
    weights = np.exp(gaps / temperature) if temperature else (gaps == 0).astype(float)
    if temperature and top_p < 1:
        order = np.argsort(-weights, kind="stable")
        ahead = np.cumsum(weights[order]) - weights[order]
        weights[order[ahead >= top_p * weights.sum()]] = 0
    chosen = int(draw(weights, np.asarray(trial.rng.random())))
    return Choice(trial.labels[chosen], dict(zip(trial.labels, log_probs.tolist(), strict=True)))
