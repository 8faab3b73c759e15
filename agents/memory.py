"""What a learner remembers of its own answers."""

from collections.abc import Sequence
from typing import TypeVar

from attrs import field, frozen
from attrs.validators import ge

T = TypeVar("T")


@frozen
class SlidingWindow:
    """The last `window` questions and answers of the production phase.

    The oldest turns leave `stride` at a time, so a full memory holds from `window` to
    `window + stride - 1` turns. A stride of 1 is the paper's.
    """

    window: int = field(default=10, validator=ge(0))
    stride: int = field(default=1, validator=ge(1))

    @property
    def most(self) -> int:
        """The most turns that a prompt can hold."""
        return self.window and self.window + self.stride - 1

    def recall(self, turns: Sequence[T]) -> Sequence[T]:
        """The remembered part of all the turns so far."""
        if not self.window:
            return turns[:0]
        return turns[max(len(turns) - self.window, 0) // self.stride * self.stride :]
