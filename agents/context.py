"""What a run tells a learner beforehand, and lends to it while it works."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, TypeVar

from attrs import Factory, define, field, frozen
from attrs.validators import ge, optional

from agents.trials import Lesson, Trial
from domains import Stimuli

T = TypeVar("T")


@define
class Preflight:
    """The work ahead, for checks before anything is loaded or spent.

    `lessons` has a first lesson for each vocabulary size or, for a language model, for each chain, since
    their words differ in length. `history` is the most turns that a trial will hold.
    `recorded` is what `prepare` returned when the run began, and what was `record`ed since.
    When `planning`, a check that needs a missing key or the network is listed in `unchecked`, not raised.
    With `waits_for_quota`, the user wants an agent to sleep until a spent quota renews, and not to stop.
    """

    stimuli: Stimuli
    lessons: tuple[Lesson, ...]
    history: int
    recorded: Mapping[str, Any] = Factory(dict)
    planning: bool = False
    unchecked: list[str] = Factory(list)
    waits_for_quota: bool = False


@frozen
class Usage:
    """The tokens of one call. `input` includes `cached`; `output` does not include `thinking`."""

    input: int = 0
    output: int = 0
    thinking: int = 0
    cached: int = 0


@frozen(kw_only=True)
class Prices:
    """Money for a million tokens. Thinking is billed as output, and cached input as input unless given."""

    input: float = field(validator=ge(0))
    output: float = field(validator=ge(0))
    cached: float | None = field(default=None, validator=optional(ge(0)))

    def cost(self, usage: Usage) -> float:
        cached = self.input if self.cached is None else self.cached
        read = (usage.input - usage.cached) * self.input + usage.cached * cached
        return (read + (usage.output + usage.thinking) * self.output) / 1e6


@frozen
class RateLimits:
    """Limits on the calls to one `endpoint`. Agents that share it are held to the strictest of theirs."""

    endpoint: Hashable
    requests_per_minute: float | None
    tokens_per_minute: float | None


class Context(Protocol):
    """One condition's link to the run."""

    async def share(self, key: Hashable, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """The one resource under `key`, opened on first request and closed after its last user."""

    def record(self, name: str, value: Any) -> None:
        """Keep a JSON fact in the manifest. It comes back in `Preflight.recorded`."""

    async def begin_call(self, trial: Trial | None, expected: Usage) -> int:
        """Book one paid attempt durably, just before it is sent, and return its number.

        `expected` must be the most that the call can be billed for: the budget reserves that, and waits for
        other calls if need be. Raises `AgentStopped` if it can never fit, or if the run is stopping.
        """

    def end_call(self, call: int, outcome: str, usage: Usage | None = None) -> None:
        """Close a booked attempt as `ok`, or with a short name for what went wrong.

        Without a `usage`, the reservation counts as its bill.

        A stopping run waits for open calls, then cancels. So await nothing between this and
        returning the `Choice`, or a paid answer can be lost.
        """
