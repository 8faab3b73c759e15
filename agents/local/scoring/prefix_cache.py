"""Which tokens a trial must compute, given what its generation's cache holds.

Rounding depends on where a prompt is cut into passes, so the cuts follow from the trial and its lesson alone:

- The prefix, which is all that comes before the first stimulus asked, has a pass of its own.
- A prefix with a line that a reference game added goes on from the prefix without that line.
- A trial that only adds a turn to the one before it goes on from that one, and any other from the prefix.

Whatever the cache lacks of this, as after resuming, is run again in the same passes.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from attrs import evolve

from agents.errors import AgentStopped
from agents.local.encoding.encoder import UNSETTLED_TOKENS, EncodedPrompt, PromptEncoder
from agents.local.encoding.lengths import check_context
from agents.local.encoding.tokens import shared_length
from agents.local.encoding.tree import TokenTree, group_into_trees
from agents.local.scoring.model import LoadedModel
from agents.local.scoring.paths import FastPathCache, PathName, SnapshotCache, Work, score_plainly
from agents.memory import SlidingWindow
from agents.trials import Failure, Lesson, Trial, Turn
from domains.stimuli import Floats, Integers

# A batch's trees are about this large: enough for fast matrix products, with logits that take little memory.
TREE_ROWS, TREE_WANTED_ROWS = 1024, 256
_NOTHING = np.empty(0, np.intp)


class PrefixCache:
    """One cache and what it holds. It suits any trial, and is fastest on those of `lesson`, in order.

    `capacity` is the number of tokens to make room for at once.
    """

    def __init__(
        self, encoder: PromptEncoder, memory: SlidingWindow, lesson: Lesson | None, capacity: int
    ) -> None:
        self.encoder, self._memory, self._lesson, self._capacity = encoder, memory, lesson, capacity
        self._path: PathName | None = None
        self.release()

    def release(self) -> None:
        """Free the memory, and forget what it held."""
        self.storage = SnapshotCache() if self._path == "cached" else FastPathCache(self._capacity)
        self._held_prefix: Hashable = None
        self._held_trial: Hashable = None
        self._prefix_signatures = self._trial_signatures = _NOTHING
        self._prefix_lengths: list[int] = []

    def score(self, loaded: LoadedModel, path: PathName, trials: Sequence[Trial]) -> Work[list[Floats]]:
        """The scores (k,) of one trial, or of several with the same prefix and no history."""
        prompts = [self._encode(trial) for trial in trials]
        if path == "plain":
            scores = []
            for prompt in prompts:
                scores.append((yield from score_plainly(loaded, prompt)))
            return scores
        if path != self._path:
            self._path = path
            self.release()
        trial = trials[0]
        yield from self._hold_prefix(loaded, trial)
        missing, before = [], self._trial_before(trial)
        while before is not None and _trial_key(before) != self._held_trial:
            missing.append(before)
            before = self._trial_before(before)
        held = self._prefix_signatures if before is None else self._trial_signatures
        for earlier in reversed(missing):
            yield from self._hold_trial(loaded, earlier, self._encode(earlier), held)
            held = self._trial_signatures
        if len(trials) == 1 and self._will_be_continued(trial):
            return (yield from self._hold_trial(loaded, trial, prompts[0], held))
        return (yield from self._run(loaded, prompts, held, keep=()))

    def _encode(self, trial: Trial) -> EncodedPrompt:
        prompt = self.encoder.encode(trial)
        check_context(self.encoder, prompt, AgentStopped)
        return prompt

    def _hold_prefix(self, loaded: LoadedModel, trial: Trial) -> Work[None]:
        if trial.utterance and self._lesson:
            # A listener's question follows the same examples as the ordinary one, whose prefix stays.
            trial = evolve(trial, labels=self._lesson.labels)
        missing: list[Trial] = []
        shorter: Trial | None = trial
        while shorter is not None and _prefix_key(shorter) != self._held_prefix:
            missing.append(shorter)
            shorter = self._without_last_line(shorter)
        if shorter is None:
            self._prefix_signatures = _NOTHING
        for longer in reversed(missing):
            prefix = self.encoder.prefix(longer)
            lengths = [len(prefix.tokens)]
            if self._path == "cached" and self._lesson and self._lesson.growth.interactions:
                lengths.append(
                    _lasting_length(prefix, list(map(self.encoder.prefix, _with_more_lines(longer))))
                )
            # Forget first what the pass overwrites, in case it fails or is cancelled.
            self._held_prefix = self._held_trial = None
            if len(prefix.tokens):
                yield from self._run(loaded, [prefix], self._prefix_signatures, lengths)
            self._held_prefix, self._prefix_signatures = _prefix_key(longer), prefix.signatures
            self._prefix_lengths = lengths

    def _hold_trial(
        self, loaded: LoadedModel, trial: Trial, prompt: EncodedPrompt, held: Integers
    ) -> Work[list[Floats]]:
        length = len(prompt.tokens)
        if self._path == "cached":
            answered = evolve(trial, history=(*trial.history, Turn(trial.stimulus, trial.labels[0])))
            length = _lasting_length(prompt, [self.encoder.encode(answered)])
        self._held_trial = None
        if shared_length(self._prefix_signatures, prompt.signatures[:-1]) < len(self._prefix_signatures):
            self._held_prefix = None
        scores = yield from self._run(loaded, [prompt], held, [*self._prefix_lengths, length])
        self._held_trial, self._trial_signatures = _trial_key(trial), prompt.signatures
        return scores

    def _run(
        self, loaded: LoadedModel, prompts: Sequence[EncodedPrompt], held: Integers, keep: Sequence[int]
    ) -> Work[list[Floats]]:
        """Run the prompts from where they part from the cached tokens, whose signatures are `held`."""
        shared = shared_length(held, *(prompt.signatures[:-1] for prompt in prompts))
        start = self.storage.resumable(_outside_pictures(prompts[0], shared))
        groups = list(group_into_trees(prompts, TREE_ROWS, TREE_WANTED_ROWS))
        trees = [TokenTree([prompts[index] for index in group], start) for group in groups]
        for placed in (placed for tree in trees for placed in tree.pictures):
            if placed.picture not in loaded.features:
                loaded.features.add(loaded.model, placed.picture)
                yield []
        scores = yield from self.storage.run(loaded, trees, keep)
        return [scores[rank] for rank in np.argsort(np.concatenate(groups))]

    def _without_last_line(self, trial: Trial) -> Trial | None:
        """The trial as it was before the game's last example or failure, if the game has added any."""
        if self._lesson is None:
            return None
        examples, failures = trial.examples, trial.failures
        if failures and failures[-1].after >= len(examples):
            return evolve(trial, failures=failures[:-1])
        if len(examples) > len(self._lesson.examples) > 0:
            return evolve(trial, examples=examples[:-1])
        return None

    def _trial_before(self, trial: Trial) -> Trial | None:
        """The previous trial, if no turn has left the memory since."""
        if not self._only_adds_a_turn(trial.position, len(trial.history)):
            return None
        *history, last = trial.history
        return evolve(trial, stimulus=last.stimulus, history=tuple(history), position=trial.position - 1)

    def _will_be_continued(self, trial: Trial) -> bool:
        turns = len(trial.history) + 1
        is_ordinary = bool(trial.examples) and not trial.utterance
        return (
            is_ordinary and turns <= self._memory.most and self._only_adds_a_turn(trial.position + 1, turns)
        )

    def _only_adds_a_turn(self, position: int, turns: int) -> bool:
        return turns > 0 and (turns == position or turns > self._memory.window)


def _prefix_key(trial: Trial) -> Hashable:
    return trial.examples, trial.failures, trial.labels


def _trial_key(trial: Trial) -> Hashable:
    return trial.stimulus, trial.history, trial.position


def _with_more_lines(trial: Trial) -> list[Trial]:
    """The trial after one more interaction, which succeeded or failed."""
    turn = trial.examples[0]
    failures = (*trial.failures, Failure(turn, after=len(trial.examples)))
    return [evolve(trial, examples=(*trial.examples, turn)), evolve(trial, failures=failures)]


def _lasting_length(prompt: EncodedPrompt, successors: Sequence[EncodedPrompt]) -> int:
    """How many of a prompt's tokens will also begin the next one, judging by some that could come next."""
    shared = shared_length(prompt.signatures, *(successor.signatures for successor in successors))
    return _outside_pictures(prompt, max(shared - UNSETTLED_TOKENS, 0))


def _outside_pictures(prompt: EncodedPrompt, cut: int) -> int:
    """Move a cut back to the start of the picture that it falls in, whose tokens must go through together."""
    for placed in prompt.pictures:
        if placed.slots[0] < cut <= placed.slots[-1]:
            return int(placed.slots[0])
    return cut
