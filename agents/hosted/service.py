"""One agent's way to a server: a client, and the limiter and retries that it shares with other agents."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from attrs import Factory, evolve, frozen

from agents.context import Context, RateLimits
from agents.hosted.credentials import Key
from agents.hosted.exchange import AttemptResult, NextStep
from agents.hosted.limiter import Limiter
from agents.hosted.retries import Retries, RetryPolicy, ServerHealth

if TYPE_CHECKING:
    import httpx

LONGEST_QUOTE = 500


@frozen(kw_only=True)
class ServiceSettings:
    """`advice` maps a pattern in a server's refusal to a sentence that names the setting to change."""

    model: str
    base_url: str | None
    key: Key
    limits: RateLimits
    concurrency: int
    timeout: float
    retry_policy: RetryPolicy
    advice: Mapping[str, str] = Factory(dict)
    most_reply_bytes: int = 8_000_000


@frozen
class Service:
    """Make each attempt within `admit`, pass it through `exchange`, and let `retries` repeat it."""

    settings: ServiceSettings
    client: "httpx.AsyncClient"
    _limiter: Limiter
    _health: ServerHealth
    _connections: asyncio.Semaphore

    def retries(self, is_check: bool = False) -> Retries:
        """The attempts at one new question."""
        return Retries(self.settings.model, self._limiter, self._health, self.settings.retry_policy, is_check)

    @asynccontextmanager
    async def admit(self, count_tokens: Callable[[], int]) -> AsyncIterator[None]:
        """Wait for this call's turn under the server's limits, and for a connection."""
        async with self._limiter.admit(count_tokens), self._connections:
            yield

    async def exchange(self, sending: Awaitable[str], read: Callable[[Any], AttemptResult]) -> AttemptResult:
        """Await a reply's body and `read` its JSON, or else say how the attempt failed."""
        from agents.hosted.faults import exchange

        result = await exchange(sending, read, self._health.has_answered)
        if result.next_step is NextStep.ACCEPT:
            return result
        # Hide first, or the cut could leave half a key.
        text = " ".join(self.settings.key.hide(result.text).split())
        sentences = [text[:LONGEST_QUOTE].encode(errors="replace").decode()]
        if result.next_step is NextStep.REFUSE:
            sentences += [tip for pattern, tip in self.settings.advice.items() if re.search(pattern, text)]
            if re.search("key|HTTP 401", text) and not self.settings.key.value:
                sentences.append("(No key was sent. To send one, name its variable in api_key_env.)")
        return evolve(result, text=" ".join(sentences))


@asynccontextmanager
async def open_service(context: Context, settings: ServiceSettings) -> AsyncIterator[Service]:
    from agents.hosted.transport import is_on_this_machine, open_pool, paced_client

    limits, most = settings.limits, most_connections()
    limiter = await context.share((Limiter, limits.endpoint), lambda: nullcontext(Limiter()))
    limiter.add_limits(limits.requests_per_minute, limits.tokens_per_minute, settings.concurrency)
    health = await context.share((ServerHealth, limits.endpoint), lambda: nullcontext(ServerHealth()))
    connections = await context.share("connections", lambda: nullcontext(asyncio.Semaphore(most)))
    # A lab's proxy cannot reach a server on this machine.
    use_proxy = not is_on_this_machine(settings.base_url)
    pool = await context.share(("connection pool", use_proxy), lambda: open_pool(use_proxy, most))
    async with paced_client(pool, limiter, settings.timeout, settings.most_reply_bytes) as client:
        yield Service(settings, client, limiter, health, connections)


def most_connections() -> int:
    """The most calls in flight over all of a run's agents.

    Each connection is an open file. There can be two pools of them, and the run needs files of its own.
    """
    open_files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return max(open_files // 3, 1) if open_files > 0 else 256
