"""Whole-label learners: a scorer gives each label a log-probability, and one sampler draws the answer."""

from collections.abc import Mapping, Sequence
from typing import Protocol, Self

import numpy as np
from attrs import define, frozen

from agents.errors import AgentStopped
from agents.learner import Learner
from agents.randomness import draw
from agents.trials import Choice, Lesson, Trial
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


@frozen(eq=False)
class Calibration:
    """A model's liking for each word, whatever the stimulus (after Zhou et al. 2024).

    It is measured on a lesson's training stimuli or, in naming, on all the stimuli, each asked with no
    history. `scores` keeps what each of them got, by the stimulus's index.
    """

    lesson: Lesson
    scores: Mapping[int, Floats]
    bias: Floats

    @classmethod
    async def measure(cls, scorer: LabelScorer, lesson: Lesson) -> Self:
        stimuli = lesson.taught.tolist() or list(range(len(lesson.stimuli.ids)))
        distinct = sorted(set(stimuli))
        trials = [lesson.trial("comprehension", position, each) for position, each in enumerate(distinct)]
        scores = dict(zip(distinct, await scorer.score(trials), strict=True))
        return cls(lesson, scores, np.mean([normalised(scores[each]) for each in stimuli], axis=0))

    def has_scored(self, trial: Trial) -> bool:
        """Whether the trial has the very prompt of one that was measured."""
        is_bare = not (trial.history or trial.failures or trial.utterance)
        lesson, index = self.lesson, trial.stimulus.index
        is_measured = index in self.scores and trial.stimulus is lesson.stimuli.items[index]
        return is_bare and is_measured and (trial.examples, trial.labels) == (lesson.examples, lesson.labels)

    def bias_of(self, trial: Trial) -> Floats | float:
        """A listener's labels are letters, dealt at random. A liking for words does not bear on them."""
        if trial.utterance:
            return 0.0
        return self.bias[[self.lesson.labels.index(label) for label in trial.labels]]


@define(eq=False)
class WholeLabelLearner(Learner):
    """Answers by drawing from the scores of whole labels."""

    scorer: LabelScorer
    temperature: float
    top_p: float
    calibration: Calibration | None = None

    @property
    def batch_size(self) -> int:
        return self.scorer.batch_size

    async def choose(self, trial: Trial) -> Choice:
        return (await self._answer([trial]))[0]

    async def choose_batch(self, trials: Sequence[Trial]) -> Sequence[Choice]:
        return await self._answer(trials)

    async def _answer(self, trials: Sequence[Trial]) -> list[Choice]:
        calibration = self.calibration
        scores: Sequence[Floats]
        if calibration and all(map(calibration.has_scored, trials)):
            scores = [calibration.scores[trial.stimulus.index] for trial in trials]
        else:
            scores = await self.scorer.score(trials)
        return [
            sample(
                trial, each, self.temperature, self.top_p, calibration.bias_of(trial) if calibration else 0.0
            )
            for trial, each in zip(trials, scores, strict=True)
        ]


def normalised(scores: Floats) -> Floats:
    """Scores (k,) as log-probabilities over the labels."""
    if not np.isfinite(scores).all():
        raise AgentStopped('The model gave a label no finite score. If dtype is "float16", try another.')
    return scores - np.logaddexp.reduce(scores)


def sample(
    trial: Trial, scores: Floats, temperature: float, top_p: float, bias: Floats | float = 0.0
) -> Choice:
    """Normalise `scores` (k,) over the labels, subtract `bias`, apply temperature and top-p, and draw once.

    The choice's `log_probs` are the model's own, with the bias still in them.
    """
    log_probs = normalised(scores)
    weights = sampling_weights(log_probs - bias, temperature, top_p)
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
