"""The tokens of a call: the most that it can be billed for, and what its reply reports."""

import io
import math
from collections.abc import Callable
from functools import lru_cache

from attrs import define

from agents.context import Usage
from agents.hosted.exchange import LabelRequest
from domains import Picture

# No model reads or writes this much in one call, so a larger count is a fault and the bill is unknown.
MOST_TOKENS = 20_000_000
# Allowances for what a server adds: its template's own system prompt, and the marks around turns and labels.
TOKENS_FOR_TEMPLATE = 512
TOKENS_FOR_MARKS = 8


def token_count(counts: object, *path: str) -> int | None:
    """The count at this path in a reply's usage, which some servers write as text. None if there is none."""
    for name in path:
        counts = counts.get(name) if isinstance(counts, dict) else None
    try:
        count = float(str(counts))
    except ValueError:
        return None
    return round(count) if 0 <= count <= MOST_TOKENS else None


def reported_usage(
    *, prompt: int | None, generated: int | None, total: int | None, thinking: int | None, cached: int | None
) -> Usage | None:
    """The bill, or None if the counts do not give all of it. `generated` should include `thinking`.

    Some servers leave thinking out of `generated`, and it then shows only in the `total`.
    """
    if not prompt:
        return None
    if generated is None and (total is None or total < prompt):
        return None
    thought = thinking or 0
    if generated is not None and generated < thought:
        generated += thought
    billed = max(generated or 0, (total or 0) - prompt, thought)
    if generated is not None:
        thought = max(thought, billed - generated)
    return Usage(prompt, billed - thought, thought, min(cached or 0, prompt))


def most_input_tokens(request: LabelRequest, most_for_picture: Callable[[int, int], int]) -> int:
    """An upper bound on a request's input. It rests on this: every token holds at least one byte of text."""
    # The labels count twice, because some servers write the reply's schema into the prompt.
    texts = [*(message.text for message in request.messages), *request.labels]
    pictures = [picture for message in request.messages for picture in message.pictures]
    return (
        TOKENS_FOR_TEMPLATE
        + sum(len(text.encode()) + TOKENS_FOR_MARKS for text in texts)
        + sum(most_for_picture(*_width_and_height(picture)) for picture in pictures)
    )


def count_tiles(width: int, height: int, side: int) -> int:
    """How many squares with this side it takes to cover a picture."""
    return math.ceil(width / side) * math.ceil(height / side)


@lru_cache(maxsize=1024)
def _width_and_height(picture: Picture) -> tuple[int, int]:
    from PIL import Image

    return Image.open(io.BytesIO(picture.data)).size


@define
class BillHistory:
    """What this launch's bills have shown about the server."""

    estimated_input: int = 0
    reported_input: int = 0
    excess_input: int = 0
    excess_output: int = 0

    def likely_input(self, estimate: int) -> int:
        """An estimate of input tokens, corrected for this model's tokenizer."""
        if not self.estimated_input:
            return estimate
        return round(estimate * self.reported_input / self.estimated_input)

    def widened(self, worst_case: Usage) -> Usage:
        """A worst case that also covers a server which has been seen to bill beyond it."""
        return Usage(worst_case.input + self.excess_input, worst_case.output + self.excess_output)

    def add(self, bill: Usage, estimate: int, worst_case: Usage) -> None:
        self.estimated_input += estimate
        self.reported_input += bill.input
        self.excess_input = max(self.excess_input, bill.input - worst_case.input)
        self.excess_output = max(self.excess_output, bill.output + bill.thinking - worst_case.output)
