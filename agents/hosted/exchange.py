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
    """A prompt and the labels allowed in reply. `trial` is None for a check of the server."""

    trial: Trial | None
    messages: Sequence[Message]
    labels: tuple[str, ...]
    seed: int | None


class NextStep(Enum):
    """What to do after an attempt."""

    ACCEPT = auto()
    ASK_AGAIN = auto()
    BACK_OFF = auto()
    STOP = auto()
    REFUSE = auto()


@frozen
class AttemptResult:
    """The end of one attempt. Failures are values, since a client's exceptions can hold the key.

    `text` is the label if the next step is ACCEPT, and otherwise says what happened. `usage` is None where
    the bill is unknown, and `wait` is the seconds for which the server asks to be left alone.
    """

    next_step: NextStep
    outcome: str
    text: str
    usage: Usage | None = None
    version: str | None = None
    wait: float | None = None


Send: TypeAlias = Callable[[LabelRequest], Awaitable[AttemptResult]]


@frozen(kw_only=True)
class Reply:
    """A model's reply in neutral terms. `problem` names an ending other than the natural one."""

    text: str
    ending: str
    problem: str | None
    usage: Usage | None
    version: str | None

    def to_result(self, labels: Sequence[str], decode: Callable[[str], object]) -> AttemptResult:
        """Accept a whole reply that `decode` turns into exactly one of the labels. Nothing is guessed."""
        if not self.problem:
            for text in (self.text, self.text.strip()):
                if (label := decode(text)) in labels:
                    return AttemptResult(NextStep.ACCEPT, "ok", str(label), self.usage, self.version)
        outcome = self.problem or ("off-list" if self.text.strip() else "empty")
        said = f"finish reason {self.ending}, text {self.text!r}"
        return AttemptResult(NextStep.ASK_AGAIN, outcome, said, self.usage, self.version)


def from_json(text: str) -> object:
    """The value that `text` spells, or None."""
    try:
        return json.loads(text)
    except ValueError:
        return None
