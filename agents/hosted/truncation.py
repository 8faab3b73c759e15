"""Noticing, without the server's tokenizer, that it has dropped part of a prompt and answered anyway."""

from collections.abc import Sequence

from attrs import Factory, define

from agents.context import Preflight, Usage
from agents.hosted.exchange import AttemptResult, LabelRequest, NextStep
from agents.prompts import Message, Wording
from agents.randomness import Place
from agents.trials import Trial, Turn, after_whole_game
from domains import InputError

MISCOUNT = "If the server only miscounts, set check_prompt_tokens = false."
PADDING_WORDS = 24
# The slack is for the few tokenizers that have tokens of several words.
TOKENS_PER_WORD = 0.75


def longest_exchange(preflight: Preflight, wording: Wording) -> list[Message]:
    """A prompt that none in the run passes in characters, and an answer to it."""
    lesson = max(preflight.lessons, key=lambda lesson: (len(lesson.taught), len("".join(lesson.labels))))
    stimulus = max(preflight.stimuli.items, key=lambda s: len(s.shown) if isinstance(s.shown, str) else 0)
    turn = Turn(stimulus, max(lesson.labels, key=len))
    trial = Trial(stimulus, lesson.labels, (turn,) * len(lesson.taught), (turn,) * preflight.history)
    prompts = map(wording.messages, after_whole_game(trial, lesson.growth, turn))
    longest = max(prompts, key=lambda messages: sum(len(message.text) for message in messages))
    return [*longest, Message("assistant", (turn.label,))]


def padded(messages: Sequence[Message]) -> list[Message]:
    """With more words at the front. Whichever end a server cuts, it will then not report more tokens."""
    first, *rest = messages
    return [Message(first.role, ("and so " * (PADDING_WORDS // 2), *first.parts)), *rest]


def check_gain(before: Usage | None, after: Usage | None) -> None:
    """Raise unless the `padded` prompt was reported longer."""
    if before and after and after.input - before.input < TOKENS_PER_WORD * PADDING_WORDS:
        raise InputError(
            f"The server cut a prompt as long as this run's longest: it reports {before.input} tokens, and "
            f"{after.input} with {PADDING_WORDS} more words. Raise its context length. {MISCOUNT}"
        )


@define
class TruncationWatch:
    """Holds reported prompt tokens to two facts: a word takes a token, and a longer prompt takes more.

    Until its memory is full, each production prompt extends the one before, so it must gain tokens in step
    with its words. This finds a server whose context shrinks after the launch's own check.
    """

    _growing: dict[Place, tuple[int, int]] = Factory(dict)

    def check(self, request: LabelRequest, result: AttemptResult) -> AttemptResult:
        trial = request.trial
        if result.next_step is not NextStep.ACCEPT or not result.usage or not trial:
            return result
        tokens = result.usage.input
        words = sum(len(message.text.split()) for message in request.messages)
        words_before = tokens_before = 0
        if trial.phase == "production":
            before = self._growing.pop(trial.place, (0, 0))
            if len(trial.history) == trial.position:
                self._growing[trial.place] = (words, tokens)
                words_before, tokens_before = before if trial.history else (0, 0)
        if tokens - tokens_before >= TOKENS_PER_WORD * (words - words_before):
            return result
        earlier = f", after {tokens_before} for its first {words_before}" if words_before else ""
        text = (
            f"The server cut a prompt: it reports {tokens} tokens for {words} words{earlier}. "
            "Raise its context length, and give the agent a new name, as earlier prompts may have been "
            f"cut too. {MISCOUNT}"
        )
        return AttemptResult(NextStep.REFUSE, "cut-prompt", text, result.usage)
