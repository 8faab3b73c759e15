"""One agent's answers in a pilot, the figures that they give, and what those mean in plain words."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

import metrics
from domains.stimuli import Floats, Integers

FEWEST_TRIALS = 20
NEARLY_ALL = 0.85
SMALLEST_LEAD = 0.05


@frozen(eq=False, kw_only=True)
class PilotDraw:
    """One easy `system` (n,), the `taught` stimuli (e,), and the answers so far.

    `recalled` (r,) are the answers for `asked_back`, and `answers` (m,) those for `held_out`, in the order
    asked. `calibrated` and `nearest` (m,) are what calibration and the nearest neighbour would answer.
    """

    system: Integers
    taught: Integers
    asked_back: Integers
    recalled: Integers
    held_out: Integers
    answers: Integers
    calibrated: Integers | None = None
    nearest: Integers | None = None

    @property
    def truth(self) -> Integers:
        return self.system[self.held_out]

    @property
    def majority_hits(self) -> Floats:
        """(m,) How the commonest training label fares on each held-out trial. Labels that tie share it."""
        counts = np.bincount(self.system[self.taught], minlength=self.system.max() + 1)
        is_commonest = counts == counts.max()
        return is_commonest[self.truth] / is_commonest.sum()


@frozen
class Performance:
    """The `share` of held-out trials that were right, and whether that shows learning."""

    share: float
    shows_learning: bool

    @classmethod
    def of(cls, draws: Sequence[PilotDraw], answers: Sequence[Integers | None]) -> Self:
        """Learning must beat, beyond a 95% interval, both the majority and the same answers shuffled.

        The second keeps out an agent that ignores the stimuli and happens to favour a larger group.
        """
        hits, majority, shuffled = [], [], []
        for draw, words in zip(draws, answers, strict=True):
            if not len(draw.held_out):
                continue
            if words is None:
                return cls(np.nan, False)
            hits += (words == draw.truth).tolist()
            majority += draw.majority_hits.tolist()
            shuffled += (words == draw.truth[:, None]).mean(axis=1).tolist()
        is_beyond_both = len(hits) >= FEWEST_TRIALS and all(
            metrics.paired_difference(hits, chance).low > 0 for chance in (majority, shuffled)
        )
        return cls(_share([np.array(hits)]), is_beyond_both)


def _share(parts: Sequence[NDArray[Any]]) -> float:
    count = sum(map(len, parts))
    return float(sum(part.sum() for part in parts) / count) if count else np.nan


def _is_commonest(words: Integers) -> NDArray[np.bool_]:
    return words == np.bincount(words, minlength=1).argmax()


@frozen(kw_only=True)
class PilotFigures:
    """What the draws of one agent and vocabulary size come to. Each share is over all their trials."""

    trials: int
    recall: float
    own: Performance
    calibrated: Performance
    nearest: Performance
    majority: float
    top_share: float
    top_share_in_recall: float
    repeats: float

    @classmethod
    def of(cls, draws: Sequence[PilotDraw]) -> Self:
        return cls(
            trials=sum(len(draw.answers) for draw in draws),
            recall=_share([draw.recalled == draw.system[draw.asked_back] for draw in draws]),
            own=Performance.of(draws, [draw.answers for draw in draws]),
            calibrated=Performance.of(draws, [draw.calibrated for draw in draws]),
            nearest=Performance.of(draws, [draw.nearest for draw in draws]),
            majority=_share([draw.majority_hits for draw in draws]),
            top_share=_share([_is_commonest(draw.answers) for draw in draws]),
            top_share_in_recall=_share([_is_commonest(draw.recalled) for draw in draws]),
            repeats=_share([draw.answers[1:] == draw.answers[:-1] for draw in draws]),
        )

    def verdict(self, has_memory: bool, is_finished: bool) -> str:
        """It begins with "learns" only if the agent does, and otherwise names the likeliest cause."""
        if self.own.shows_learning:
            return f"learns: {self._against_majority}."
        if not is_finished:
            return "too few trials: the pilot stopped early, and the same command goes on."
        if self.trials < FEWEST_TRIALS:
            return f"too few trials: the training sets leave only {self.trials} stimuli to hold out."
        if self.calibrated.shows_learning:
            share = self.calibrated.share
            return f"{self._cause(has_memory)} Calibration brings out what it knows: {share:.0%} right."
        return self._cause(has_memory)

    @property
    def _against_majority(self) -> str:
        return f"{self.own.share:.0%} right on new stimuli, against {self.majority:.0%} for the majority"

    def _cause(self, has_memory: bool) -> str:
        # With no history, in recall, a copier has nothing to copy and its answers vary.
        if has_memory and self.repeats >= NEARLY_ALL and self.top_share_in_recall < NEARLY_ALL:
            return f"copies itself: {self.repeats:.0%} of its answers repeat the last. Try window = 0."
        if self.top_share >= NEARLY_ALL:
            return f"one word: it gives {self.top_share:.0%} of the new stimuli the same label."
        if not np.isnan(self.nearest.share) and not self.nearest.shows_learning:
            return "too few examples or trials: even the nearest neighbour cannot be shown to learn here."
        if self.recall >= NEARLY_ALL and self.own.share < self.majority + SMALLEST_LEAD:
            return f"memorises: its recall is {self.recall:.0%}, but it is {self._against_majority}."
        if self.own.share >= self.majority + SMALLEST_LEAD:
            return f"too few trials to tell it from chance: {self._against_majority}."
        return f"guesses: {self._against_majority}, and it recalls {self.recall:.0%} of its examples."
