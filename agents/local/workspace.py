"""Which passes a trial takes, given what its generation's cache holds.

Rounding depends on where a prompt is cut into passes, so the cuts follow from the trial alone. The prefix
has a pass of its own. A trial that only adds a turn to the one before it continues from that one; any other
continues from the prefix. If the cache does not hold the trial before, as after resuming, that is run again.
"""

from collections.abc import Generator, Hashable, Sequence
from typing import TypeAlias

import numpy as np
from attrs import evolve

from agents.errors import AgentStopped
from agents.local.lengths import check_context
from agents.local.network import Network
from agents.local.reader import Prompt, Reader
from agents.local.steps import Cache, Step
from agents.local.tokens import shared_length
from agents.trials import Trial
from domains.stimuli import Floats, Integers

Work: TypeAlias = Generator[list[Step], list[Floats], list[Floats]]
"""Yields the steps of each pass and is sent their scores. Yielding none marks a place where it may stop."""


class Workspace:
    """One cache and what it holds. It suits any trial, and is fastest on a generation's, in order."""

    def __init__(self, reader: Reader, window: int, capacity: int = 0) -> None:
        self.reader, self._window = reader, window
        self._cache = Cache(capacity)
        self._lesson: Hashable = None
        self._trial: Hashable = None
        self._prefix = self._marks = np.empty(0, np.intp)

    def fast(self, network: Network, trials: Sequence[Trial]) -> Work:
        """The scores (k,) of one trial, or of several with the same examples and labels and no history."""
        prompts = [self._prompt(trial) for trial in trials]
        lesson = (trials[0].examples, trials[0].labels)
        if self._lesson != lesson:
            self._lesson = self._trial = None
            prefix = self.reader.prefix(trials[0])
            if len(prefix.tokens):
                yield from self._extend(network, [prefix], prefix.marks[:0])
            self._lesson, self._prefix = lesson, prefix.marks
        missing, before = [], self._before(trials[0])
        while before is not None and self._identity(before) != self._trial:
            missing.append(before)
            before = self._before(before)
        held = self._prefix if before is None else self._marks
        for trial in reversed(missing):
            prompt = self._prompt(trial)
            yield from self._extend(network, [prompt], held)
            held = prompt.marks
        scores = yield from self._extend(network, prompts, held)
        if len(trials) == 1:
            self._trial, self._marks = self._identity(trials[0]), prompts[0].marks
        return scores

    def plain(self, network: Network, trials: Sequence[Trial]) -> Work:
        """The same scores from one uncached pass for each label."""
        scores = []
        for prompt in map(self._prompt, trials):
            scores.append(np.zeros(len(prompt.labels)))
            for index, label in enumerate(prompt.labels):
                scores[-1][index] = network.plain(prompt, label)
                yield []
        return scores

    def _prompt(self, trial: Trial) -> Prompt:
        prompt = self.reader.prompt(trial)
        check_context(self.reader, prompt, AgentStopped)
        return prompt

    def _extend(self, network: Network, prompts: Sequence[Prompt], held: Integers) -> Work:
        """Run each prompt from where they part from the cached tokens, whose marks are `held`."""
        start = shared_length(held, *(prompt.marks[:-1] for prompt in prompts))
        for shown in prompts[0].pictures:
            # An image's tokens may attend to each other, so they go through together.
            if shown.slots[0] < start <= shown.slots[-1]:
                start = int(shown.slots[0])
        # Forget first what the pass overwrites, in case it fails or is cancelled.
        self._trial = None
        if start < len(self._prefix):
            self._lesson = None
        steps = [Step(self._cache, prompt, start) for prompt in prompts]
        for shown in (shown for step in steps for shown in step.pictures):
            if shown.picture.digest not in network.features:
                network.see(shown.picture)
                yield []
        return (yield steps)

    def _before(self, trial: Trial) -> Trial | None:
        """The previous trial, if no turn has left the memory since."""
        turns = len(trial.history)
        if not turns or not (turns == trial.position or turns > self._window):
            return None
        *history, last = trial.history
        return evolve(trial, stimulus=last.stimulus, history=tuple(history), position=trial.position - 1)

    @staticmethod
    def _identity(trial: Trial) -> Hashable:
        return trial.stimulus, trial.history, trial.position
