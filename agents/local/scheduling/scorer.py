"""The label scorers that one agent's generations get from a loaded model."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import groupby

from attrs import frozen

from agents.local.encoding.encoder import PromptEncoder
from agents.local.encoding.lengths import PromptLengths
from agents.local.scheduling.runner import ModelRunner
from agents.local.scoring.prefix_cache import PrefixCache
from agents.memory import SlidingWindow
from agents.trials import Lesson, Trial
from domains.stimuli import Floats


@frozen(eq=False)
class LocalScorer:
    """A `LabelScorer` with one cache. Its `lesson` is None if it serves trials of no known generation."""

    runner: ModelRunner
    cache: PrefixCache
    lesson: Lesson | None
    batch_size: int

    async def score(self, trials: Sequence[Trial]) -> list[Floats]:
        scores = []
        for _, alike in groupby(trials, _what_is_shared):
            scores += await self.runner.score(self.cache, list(alike))
        return scores


def _what_is_shared(trial: Trial) -> object:
    """Trials share passes only if they share a prefix and have no history."""
    if trial.history:
        return trial
    return trial.examples, trial.failures, trial.labels


class ScorerPool:
    """Opens a scorer for each generation, once there is room for its cache.

    `history` is the most turns that a trial will hold, and `cache_bytes` the room for all caches together.
    """

    def __init__(
        self,
        runner: ModelRunner,
        encoder: PromptEncoder,
        memory: SlidingWindow,
        history: int,
        cache_bytes: float,
        batch_size: int,
    ) -> None:
        self._runner, self._encoder, self._memory, self._history = runner, encoder, memory, history
        self._cache_bytes, self._batch_size = cache_bytes, batch_size
        self._lengths = PromptLengths(encoder)
        self._open: list[LocalScorer] = []
        self._spare = self._new_scorer(None, 0)

    @asynccontextmanager
    async def open(self, lesson: Lesson) -> AsyncIterator[LocalScorer]:
        """The scorer of one learner. A partner shares that of its generation's learner, if we made that."""
        if lesson.seat and (shared := self._find(lesson)):
            yield shared
            return
        longest = await self._runner.thread.call(partial(self._lengths.longest, lesson, self._history))
        tokens = len(longest.tokens) + sum(map(len, longest.labels))
        size = (await self._runner.path(bool(longest.pictures))).cache_size.bytes_for(tokens)
        async with self._runner.budget.room(size, self._cache_bytes, lesson.seat):
            scorer = self._new_scorer(lesson, tokens)
            self._open.append(scorer)
            try:
                yield scorer
            finally:
                self._open.remove(scorer)
                # The caller may hold the scorer for a while after its room has gone to another.
                scorer.cache.release()

    def scorer_for(self, trial: Trial) -> LocalScorer:
        """For a trial that comes without its learner: its generation's scorer if open, or else a spare."""
        return self._find(trial) or self._spare

    def _find(self, asker: Lesson | Trial) -> LocalScorer | None:
        return next((scorer for scorer in self._open if _serves(scorer, asker)), None)

    def _new_scorer(self, lesson: Lesson | None, tokens: int) -> LocalScorer:
        cache = PrefixCache(self._encoder, self._memory, lesson, tokens)
        return LocalScorer(self._runner, cache, lesson, self._batch_size)


def _serves(scorer: LocalScorer, asker: Lesson | Trial) -> bool:
    lesson = scorer.lesson
    if lesson is None or lesson.place != asker.place:
        return False
    return asker.examples[: len(lesson.examples)] == lesson.examples
