"""The pace of calls to one model at one endpoint."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from asyncio_throttle.throttler import Throttler

# The server counts arrivals, and the network moves them about, so we stay a little under its limit.
PACE_MARGIN = 1.03
# Smaller than the margin above, so that calls held just before sending can catch up.
DEPARTURE_MARGIN = 1.025
# Timers fire late, most of all after a garbage collection. Making up this many seconds keeps the rate,
# and a long stall still ends in no great burst.
CATCH_UP = 0.25


async def _sleep_until(moment: Callable[[], float]) -> None:
    # A pause can move the time on while we sleep.
    while (early := moment() - time.monotonic()) > 0:  # noqa: ASYNC110
        await asyncio.sleep(early)


class Limiter:
    """Keeps calls within a service's limits. Every attempt passes `admit`, and then `depart`.

    `admit` is a queue that spaces calls evenly, in order of arrival. Only the first in line holds a timer.
    An admitted call then waits for the disk, and perhaps for a connection, which can bunch calls up.
    So `depart` checks again just before sending, and lets at most a second's allowance out in any second.
    While `one_at_a_time` is set, as it is during an outage, a single call is in flight.
    """

    def __init__(self) -> None:
        self._requests_per_minute = self._tokens_per_minute = self._concurrency = math.inf
        self._queue, self._departures = asyncio.Lock(), asyncio.Lock()
        self._throttler: Throttler | None = None
        self._call_ended = asyncio.Event()
        self._in_flight = self._largest = 0
        self._due = self._paused_until = -math.inf
        self.one_at_a_time = False

    def add_limits(
        self, requests_per_minute: float | None, tokens_per_minute: float | None, concurrency: int
    ) -> None:
        """Add one agent's limits. The strictest of each kind holds for all."""
        self._concurrency = min(self._concurrency, concurrency)
        self._tokens_per_minute = min(self._tokens_per_minute, tokens_per_minute or math.inf)
        if requests_per_minute and requests_per_minute < self._requests_per_minute:
            self._requests_per_minute = requests_per_minute
            allowance = max(int(requests_per_minute / 60), 1)
            period = allowance * 60 / requests_per_minute * DEPARTURE_MARGIN
            self._throttler = Throttler(allowance, period, retry_interval=period / 500)

    def pause(self, seconds: float) -> None:
        """Admit and send no call for this long."""
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)
        self._due = max(self._due, self._paused_until)

    @asynccontextmanager
    async def admit(self, count_tokens: Callable[[], int]) -> AsyncIterator[None]:
        """Hold a place in flight. `count_tokens` is called only when this call's turn comes."""
        ready = time.monotonic()
        async with self._queue:
            while self._in_flight >= (1 if self.one_at_a_time else self._concurrency):
                self._call_ended.clear()
                await self._call_ended.wait()
                ready = time.monotonic()
            await _sleep_until(lambda: self._due)
            self._due = max(self._due, ready, time.monotonic() - CATCH_UP) + self._gap(count_tokens())
            self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._call_ended.set()

    async def depart(self) -> None:
        """Wait, if need be, at the last moment before a request is written."""
        # The throttler polls and keeps no order, so only one caller at a time may wait on it.
        async with self._departures:
            await _sleep_until(lambda: self._paused_until)
            if self._throttler:
                await self._throttler.acquire()

    def _gap(self, tokens: int) -> float:
        """The seconds from a call of this size to the next."""
        self._largest = max(self._largest, tokens)
        # The last call of a minute brings all its tokens at once, so leave room for one.
        share = tokens / max(self._tokens_per_minute - self._largest, tokens, 1)
        return 60 * PACE_MARGIN * max(1 / self._requests_per_minute, share)
