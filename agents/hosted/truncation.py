"""Noticing, without the server's tokenizer, that it has dropped part of a prompt and answered anyway."""

from collections.abc import Sequence

from agents.hosted.exchange import AttemptResult, LabelRequest, NextStep
from agents.prompts import Message
from domains import InputError

MISCOUNT = "If the server only miscounts, set check_prompt_tokens = false."
NO_COUNT = (
    "The server does not report a prompt's tokens, so a prompt that it cut would go unnoticed. "
    "Make sure that its context holds this run's longest prompt."
)
PADDING_WORDS = 24
# The slack is for the few tokenizers that have tokens of several words.
TOKENS_PER_WORD = 0.75


def padded(messages: Sequence[Message]) -> list[Message]:
    """With more words at the front. Whichever end a server cuts, it will then not report more tokens."""
    first, *rest = messages
    return [Message(first.role, ("and so " * (PADDING_WORDS // 2), *first.parts)), *rest]


def check_gain(before: int, after: int) -> None:
    """Raise unless the `padded` prompt was reported to have more tokens."""
    if after - before < TOKENS_PER_WORD * PADDING_WORDS:
        raise InputError(
            f"The server cut a prompt as long as this run's longest: it reports {before} tokens, and "
            f"{after} with {PADDING_WORDS} more words. Raise its context length. {MISCOUNT}"
        )


class TruncationWatch:
    """Holds one generation's prompts to two facts: a word takes a token, and a longer prompt takes more.

    Until the memory is full, each production prompt extends the one before, so it must gain tokens in step
    with its words. This finds a server whose context shrinks after the launch's own check.
    """

    def __init__(self) -> None:
        self._last_words_and_tokens = (0, 0)

    def check(self, request: LabelRequest, result: AttemptResult) -> AttemptResult:
        trial, tokens = request.trial, result.receipt.prompt_tokens
        if result.next_step is not NextStep.ACCEPT or not tokens or not trial:
            return result
        words = sum(len(message.text.split()) for message in request.messages)
        words_before = tokens_before = 0
        if trial.phase == "production" and len(trial.history) == trial.position:
            if trial.history:
                words_before, tokens_before = self._last_words_and_tokens
            self._last_words_and_tokens = (words, tokens)
        if tokens - tokens_before >= TOKENS_PER_WORD * (words - words_before):
            return result
        earlier = f", after {tokens_before} for its first {words_before}" if words_before else ""
        text = (
            f"The server cut a prompt: it reports {tokens} tokens for {words} words{earlier}. "
            "Raise its context length, and give the agent a new name, as earlier prompts may have been "
            f"cut too. {MISCOUNT}"
        )
        return AttemptResult(NextStep.REFUSE, "cut-prompt", text, result.receipt)
