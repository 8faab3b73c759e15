"""The HTTP client of every back end. It paces each request, and limits each reply's time and size."""

import asyncio
import ipaddress
from urllib.parse import urlsplit

import httpx

from agents.hosted.limiter import Limiter
from domains import InputError

# A request is already booked when it is about to leave, and a stopping run waits for booked calls.
# So rather than wait longer than this for the limiter, it gives its booking back and queues again.
LONGEST_HOLD_SECONDS = 2.0


class HeldBack(Exception):
    """The limiter did not let the request leave."""


class ReplyTooLong(Exception):
    """The reply passed the limit on its size, and the rest was not read."""


def is_on_this_machine(url: str | None) -> bool:
    host = urlsplit(url or "").hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def open_pool(use_proxy: bool, most_connections: int) -> httpx.AsyncClient:
    """The connections that all of a run's agents share."""
    limits = httpx.Limits(max_connections=most_connections, max_keepalive_connections=None)
    try:
        return httpx.AsyncClient(limits=limits, trust_env=use_proxy)
    except (ValueError, httpx.InvalidURL):
        raise InputError(
            "ALL_PROXY, HTTPS_PROXY or HTTP_PROXY holds an address that cannot be used. "
            "It must begin with http://, https://, socks5:// or socks5h://."
        ) from None


def paced_client(
    pool: httpx.AsyncClient, limiter: Limiter, timeout: float, most_bytes: int
) -> httpx.AsyncClient:
    """One agent's client, which borrows the pool's connections. Any status but success raises."""

    async def raise_for_status(response: httpx.Response) -> None:
        await response.aread()
        response.raise_for_status()

    return httpx.AsyncClient(
        transport=_PacedTransport(pool, limiter, timeout, most_bytes),
        timeout=timeout,
        event_hooks={"response": [raise_for_status]},
    )


class _PacedTransport(httpx.AsyncBaseTransport):
    def __init__(self, pool: httpx.AsyncClient, limiter: Limiter, timeout: float, most_bytes: int) -> None:
        self._pool, self._limiter, self._timeout, self._most_bytes = pool, limiter, timeout, most_bytes

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        has_left = False

        async def on_progress(event: str, _details: object) -> None:
            nonlocal has_left
            # Any earlier, and the time that it takes to connect would upset the spacing.
            if event.endswith("send_request_headers.started") and not has_left:
                deadline.reschedule(None)
                await self._depart()
                has_left = True
                deadline.reschedule(asyncio.get_running_loop().time() + self._timeout)

        request.extensions["trace"] = on_progress
        # A small compressed reply could unpack to any size before we had counted it.
        request.headers["Accept-Encoding"] = "identity"
        try:
            # httpx's own timeout is only for silence, and a reply that drips would never meet it.
            async with asyncio.timeout(self._timeout) as deadline:
                return await _read_whole(await self._pool.send(request, stream=True), self._most_bytes)
        except TimeoutError:
            failure = httpx.ReadTimeout if has_left else httpx.ConnectTimeout
            raise failure("timed out", request=request) from None

    async def _depart(self) -> None:
        try:
            async with asyncio.timeout(LONGEST_HOLD_SECONDS):
                await self._limiter.depart()
        except TimeoutError:
            raise HeldBack from None


async def _read_whole(response: httpx.Response, most_bytes: int) -> httpx.Response:
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > most_bytes:
                raise ReplyTooLong(f"The reply passed {most_bytes:,} bytes")
    finally:
        await response.aclose()
    headers = response.headers.copy()
    headers.pop("Content-Encoding", None)
    return httpx.Response(response.status_code, headers=headers, content=bytes(body))
