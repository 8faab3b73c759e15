"""What all language-model learners share."""

from collections.abc import Sequence

from attrs import Factory, define

from agents.interface import Agent
from agents.prompts import Message, Wording
from domains.stimuli import Aspect

PAPER_TEMPERATURE = 0.6
PAPER_TOP_P = 0.9
# Digits tokenise badly: the paper's prompts have about this many characters to a GPT-2 token.
CHARACTERS_PER_TOKEN = 2.6


@define(slots=False, eq=False, kw_only=True)
class LanguageAgent(Agent):
    """A learner that reads `wording.messages(trial)`. A run stores what it takes to rebuild each prompt.

    If it sends `without_roles(messages)` instead, `prepare` says so with the fact `chat = False`.
    """

    wording: Wording = Factory(Wording)

    @property
    def perceives(self) -> tuple[Aspect, ...]:
        return ("shown",)

    @property
    def prompt_wording(self) -> Wording:
        return self.wording

    @property
    def tokens_per_picture(self) -> int:
        return 1120

    def estimate_tokens(self, messages: Sequence[Message]) -> int:
        characters = sum(len(message.text) for message in messages)
        pictures = sum(len(message.pictures) for message in messages)
        return round(characters / CHARACTERS_PER_TOKEN) + pictures * self.tokens_per_picture
