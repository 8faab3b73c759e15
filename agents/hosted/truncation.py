"""Noticing, without the server's tokenizer, that it has dropped part of a prompt and answered anyway."""

from attrs import Factory, define

from agents.hosted.exchange import Action, Request, Result
from agents.trials import Place


@define
class TruncationWatch:
    """Holds reported prompt tokens to two facts: a word takes a token, and a longer prompt takes more.

    Until its memory is full, each production prompt extends the one before, so it must gain tokens in step
    with its words. This finds a cut of any size that is over one turn, in every generation.
    """

    _growing: dict[Place, tuple[int, int]] = Factory(dict)

    def check(self, request: Request, result: Result) -> Result:
        trial = request.trial
        if result.action is not Action.ACCEPT or not result.usage or not trial:
            return result
        tokens = result.usage.input
        words = sum(len(message.text.split()) for message in request.messages)
        words_before = tokens_before = 0
        if trial.phase == "production":
            before = self._growing.pop(trial.place, (0, 0))
            if len(trial.history) == trial.position:
                self._growing[trial.place] = (words, tokens)
                words_before, tokens_before = before if trial.history else (0, 0)
        # The slack is for the few tokenizers that have tokens of several words.
        if tokens - tokens_before >= 0.75 * (words - words_before):
            return result
        earlier = f", after {tokens_before} for its first {words_before}" if words_before else ""
        text = (
            f"The server cut a prompt: it reports {tokens} tokens for {words} words{earlier}. "
            "Raise its context length, and give the agent a new name, as earlier prompts may have been "
            "cut too. If the server only miscounts, set check_prompt_tokens = false."
        )
        return Result(Action.REFUSE, "cut-prompt", text, result.usage)
