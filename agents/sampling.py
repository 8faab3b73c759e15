"""Whole-label learners: a scorer gives each label a log-probability, and one sampler draws the answer."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from attrs import define

from agents.errors import AgentStopped
from agents.learner import Learner
from agents.randomness import draw
from agents.trials import Choice, Trial
from domains.stimuli import Floats


class LabelScorer(Protocol):
    """One generation's access to a language model."""

    @property
    def batch_size(self) -> int:
        """How many trials without history `score` should be given at once."""

    async def score(self, trials: Sequence[Trial]) -> Sequence[Floats]:
        """For each trial, the summed log-probability (k,) of each label's tokens.

        A term that is the same for all of a trial's labels may be left out.
        """


@define(eq=False)
class WholeLabelLearner(Learner):
    """Answers by drawing from the scores of whole labels."""

    scorer: LabelScorer
    temperature: float
    top_p: float

    @property
    def batch_size(self) -> int:
        return self.scorer.batch_size

    async def choose(self, trial: Trial) -> Choice:
        return (await self._answer([trial]))[0]

    async def choose_batch(self, trials: Sequence[Trial]) -> Sequence[Choice]:
        return await self._answer(trials)

    async def _answer(self, trials: Sequence[Trial]) -> list[Choice]:
        scores = await self.scorer.score(trials)
        return [sample(t, s, self.temperature, self.top_p) for t, s in zip(trials, scores, strict=True)]


def sample(trial: Trial, scores: Floats, temperature: float, top_p: float) -> Choice:
    """Normalise `scores` (k,) over the labels, apply temperature and then top-p, and draw once."""
    if not np.isfinite(scores).all():
        raise AgentStopped('The model gave a label no finite score. If dtype is "float16", try another.')
    log_probs = scores - np.logaddexp.reduce(scores)
    weights = sampling_weights(log_probs, temperature, top_p)
    chosen = int(draw(weights, np.asarray(trial.rng.random())))
    return Choice(
        trial.labels[chosen],
        log_probs=dict(zip(trial.labels, log_probs.tolist(), strict=True)),
        probabilities=dict(zip(trial.labels, (weights / weights.sum()).tolist(), strict=True)),
    )


def sampling_weights(scores: Floats, temperature: float, top_p: float) -> Floats:
    """The unnormalised probabilities (k,) to draw from. At temperature 0, the likeliest labels share them."""
    gaps = scores - scores.max()
    if not temperature:
        return (gaps == 0).astype(float)
    weights = np.exp(gaps / temperature)
    if top_p < 1:
        order = np.argsort(-weights, kind="stable")
        likelier = np.cumsum(weights[order]) - weights[order]
        weights[order[likelier >= top_p * weights.sum()]] = 0
    return weights
