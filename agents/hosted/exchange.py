"""What goes to a hosted model in one attempt, and what comes of it."""

import json
from collections.abc import Awaitable, Callable, Sequence
from enum import Enum, auto
from typing import TypeAlias

from attrs import frozen

from agents.context import Usage
from agents.prompts import Message
from agents.trials import Trial


@frozen
class LabelRequest:
    """A prompt and the labels allowed in reply.

    `trial` is None for a check of the server. `provider` is the company to which a gateway must send it.
    """

    trial: Trial | None
    messages: Sequence[Message]
    labels: tuple[str, ...]
    seed: int | None
    provider: str | None = None


class NextStep(Enum):
    """What to do after an attempt."""

    ACCEPT = auto()
    ASK_AGAIN = auto()  # the reply held no label
    BACK_OFF = auto()  # the server or the network failed
    QUEUE_AGAIN = auto()  # the request was not sent, because it would have passed a rate limit
    AWAIT_QUOTA = auto()  # nothing will succeed until a quota renews
    STOP = auto()  # this agent cannot go on
    REFUSE = auto()  # the settings are wrong


@frozen(kw_only=True)
class Receipt:
    """What a reply says about itself. `usage` is None unless it gives the whole bill."""

    usage: Usage | None = None
    prompt_tokens: int | None = None
    version: str | None = None
    provider: str | None = None


NOT_BILLED = Receipt(usage=Usage())


@frozen
class AttemptResult:
    """The end of one attempt. Failures are values, since a client's exceptions can hold the key.

    `text` is the answer if the next step is ACCEPT, and otherwise says what happened. `wait` is the seconds
    for which the server asks to be left alone.
    """

    next_step: NextStep
    outcome: str
    text: str
    receipt: Receipt = Receipt()
    wait: float | None = None


Send: TypeAlias = Callable[[LabelRequest], Awaitable[AttemptResult]]


@frozen(kw_only=True)
class Reply:
    """A model's reply in neutral terms. `problem` is `cut` or `blocked` if it did not end naturally."""

    text: str
    ending: str
    problem: str | None
    receipt: Receipt
    reasoning: str = ""

    def to_result(self, labels: Sequence[str], decode: Callable[[str], object]) -> AttemptResult:
        """Accept a whole reply that `decode` turns into exactly one of the labels. Nothing is guessed."""
        if not self.problem:
            for text in (self.text, self.text.strip()):
                if (label := decode(text)) in labels:
                    return AttemptResult(NextStep.ACCEPT, "ok", str(label), self.receipt)
        outcome = self.problem or ("off-list" if self.text.strip() else "empty")
        said = f"finish reason {self.ending}, text {self.text!r}"
        if outcome == "cut":
            said = f"the reply was cut short, so raise max_tokens or have the model think less; {said}"
        elif outcome == "empty" and decode(self.reasoning.strip()) in labels:
            said = (
                "the label came in reasoning_content, which the server takes for the model's thinking. Set "
                "extra_body = { chat_template_kwargs = { enable_thinking = false } }, or start the server "
                f"without its reasoning parser; {said}"
            )
        return AttemptResult(NextStep.ASK_AGAIN, outcome, said, self.receipt)


def from_json(text: str) -> object:
    """The value that `text` spells, or None."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_name(value: object) -> str | None:
    """A name from a reply, such as the model's version, if it is fit to store."""
    return value[:200] if isinstance(value, str) and value and value.isprintable() else None
