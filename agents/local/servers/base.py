"""What the two kinds of server have in common: they are sent token ids, and give log-probabilities."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, TypeAlias

from attrs import frozen

from agents.hosted.exchange import AttemptResult, NextStep
from agents.hosted.service import Service
from agents.local.loading.checkpoint import Checkpoint
from domains import InputError

Tokens: TypeAlias = tuple[int, ...]
# For each beginning of a label, the empty one included, the tokens that can come next.
Branches: TypeAlias = Mapping[Tokens, Sequence[int]]
# For each of those beginnings, the log-probability of each of those tokens.
BranchScores: TypeAlias = dict[Tokens, dict[int, float]]


@frozen
class ServedWeights:
    """What a server says about its model. `slots` is how many prompts it keeps cached, if that is fixed."""

    name: str
    context_length: int
    slots: int | None = None


class ScoringServer(ABC):
    """A server that holds the weights of `checkpoint`. Call `find_weights` first."""

    name: ClassVar[str]
    advice_on_numbers: ClassVar[str]
    """What to change if its numbers are not the model's own log-probabilities."""

    def __init__(self, service: Service, checkpoint: Checkpoint) -> None:
        self._service, self.checkpoint = service, checkpoint
        self._root = (service.settings.base_url or "").rstrip("/").removesuffix("/v1")
        if key := service.settings.key.value:
            service.client.headers["Authorization"] = f"Bearer {key}"

    @abstractmethod
    async def find_weights(self) -> ServedWeights:
        """Ask what is being served, and refuse a model that plainly is not ours."""

    @abstractmethod
    async def detokenize(self, tokens: Tokens) -> str:
        """The text of these tokens in the server's vocabulary."""

    @abstractmethod
    async def score(self, prompt: Tokens, branches: Branches, slot: int) -> BranchScores:
        """The log-probabilities of the branches that follow `prompt`, which is cached in `slot`."""

    @abstractmethod
    async def likeliest_next(self, prompt: Tokens, slot: int) -> dict[int, float]:
        """A few of the likeliest next tokens, with log-probabilities found in another way than by `score`."""

    async def fetch(self, path: str, body: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Post `body`, or without one get `path`, under the server's limits and with retries."""
        service, reply = self._service, {}

        async def send() -> str:
            method = "GET" if body is None else "POST"
            return (await service.client.request(method, self._root + path, json=body)).text

        def keep(value: Any) -> AttemptResult:
            reply.update(value.items())
            return AttemptResult(NextStep.ACCEPT, "ok", "")

        async def attempt() -> AttemptResult:
            async with service.admit(lambda: 0):
                return await service.exchange(send(), keep)

        await service.retries().run(attempt)
        return reply

    @contextmanager
    def reading_reply(self) -> Iterator[None]:
        """Turn the errors of reading a reply of another form into one that names the cause."""
        try:
            yield
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"The server's reply is not that of a recent {self.name} ({type(error).__name__}: {error}). "
                "Check `server` and `base_url`, or upgrade the server."
            ) from None

    def require_log_probs(self, values: Iterable[float]) -> None:
        """Refuse numbers that cannot be the log-probabilities of different tokens in one place."""
        values = list(values)
        # A server writes a very low number, such as -9999, in place of minus infinity.
        if not all(-1000 < value < 0.001 for value in values) or sum(map(math.exp, values)) > 1.05:
            raise self.wrong_numbers(f"it gave {[round(value, 2) for value in values[:6]]}")

    def require_whole_prompt(self, sent: int, read: int) -> None:
        if read != sent:
            raise InputError(
                f"The server read {read:,} tokens of the {sent:,} that it was sent. "
                "A prompt is never cut, so raise the server's context length."
            )

    def wrong_numbers(self, evidence: str) -> InputError:
        return InputError(
            f"The server's numbers are not the model's own log-probabilities: {evidence}. "
            + self.advice_on_numbers
        )
