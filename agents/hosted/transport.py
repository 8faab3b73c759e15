"""HTTP for every back end: the client, and the meaning of each way in which a request can fail."""

import math
import time
from collections.abc import Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx

from agents.context import Usage
from agents.hosted.exchange import AttemptResult, NextStep, from_json
from agents.hosted.limiter import Limiter

LONGEST_WAIT = 900
"""A server that asks for more seconds than this has a spent quota, not a passing fault."""

CAUSES = {
    400: "The server refused the request",
    401: "The server refused the key",
    403: "The key has no access",
    404: "The server has no such model, or the address is wrong",
}


def open_client(base_url: str | None, timeout: float, limiter: Limiter) -> httpx.AsyncClient:
    """A client whose requests wait for `limiter.depart`, and whose failures are all httpx's own."""

    async def depart(event: str, _details: object) -> None:
        # Any earlier, and the time that it takes to connect would upset the spacing.
        if event.endswith("send_request_headers.started"):
            await limiter.depart()

    async def watch(request: httpx.Request) -> None:
        request.extensions["trace"] = depart

    async def check(response: httpx.Response) -> None:
        await response.aread()
        response.raise_for_status()

    return httpx.AsyncClient(
        timeout=timeout,
        # The limiter caps the calls in flight. A second queue here would undo its spacing.
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
        event_hooks={"request": [watch], "response": [check]},
        # A lab's proxy cannot reach a server on this machine.
        trust_env=urlsplit(base_url or "").hostname not in ("localhost", "127.0.0.1", "::1"),
    )


async def exchange(sending: Awaitable[str], read: Callable[[Any], AttemptResult]) -> AttemptResult:
    """Await a reply's body and `read` its JSON, or else say how the attempt failed."""
    try:
        text = await sending
    except httpx.HTTPStatusError as error:
        return _refusal(error.response.status_code, error.response.text, error.response.headers)
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        return AttemptResult(NextStep.BACK_OFF, "unreachable", f"No connection: {error!r}", Usage())
    except httpx.TimeoutException:
        return AttemptResult(NextStep.BACK_OFF, "timeout", "No reply within `timeout` seconds")
    except httpx.RequestError as error:
        return AttemptResult(NextStep.BACK_OFF, "dropped", f"The connection failed: {error!r}")
    if error_inside := _error_in(text):
        # Gateways send the status line before they hear from the model.
        code = error_inside.get("code")
        return _refusal(code if isinstance(code, int) and code >= 400 else 502, text, {})
    try:
        return read(from_json(text.strip() or "{}"))
    except (AttributeError, LookupError, TypeError, ValueError):
        return AttemptResult(NextStep.BACK_OFF, "garbled", f"The reply is not in this API's form: {text}")


def _error_in(text: str) -> Mapping[str, Any]:
    """The body's `error` object, which Google and OpenAI both send, or nothing."""
    body = from_json(text)
    error = body.get("error") if isinstance(body, dict) else None
    return error if isinstance(error, dict) else {"message": error} if error else {}


def _refusal(status: int, text: str, headers: Mapping[str, str]) -> AttemptResult:
    error = _error_in(text)
    said = f"HTTP {status}: {error.get('message') or text}"
    details = _objects(error.get("details"))
    quotas = [str(item.get("quotaId")) for detail in details for item in _objects(detail.get("violations"))]
    asked = [headers.get("retry-after"), *(detail.get("retryDelay") for detail in details)]
    wait = max((_seconds(str(delay)) for delay in asked if delay), default=0.0)
    # A daily quota comes with a delay of seconds too, which would have us retry all day.
    if daily := [quota for quota in quotas if "PerDay" in quota]:
        action, cause = NextStep.STOP, f"The daily quota {daily[0]} is spent; it renews at midnight Pacific"
    elif status == 402 or "insufficient_quota" in (error.get("code"), error.get("type")):
        action, cause = NextStep.STOP, "The account's credit is spent"
    elif status < 500 and status not in (408, 409, 429, 499):
        action, cause = NextStep.REFUSE, CAUSES.get(401 if "API_KEY_INVALID" in text else status, CAUSES[400])
    elif wait > LONGEST_WAIT:
        action, cause = NextStep.STOP, f"The server asks for a wait of {wait:.0f} s"
    else:
        action, cause = NextStep.BACK_OFF, "The server is busy or failing"
    # After any other status, a gateway may have given up on a model that went on to answer.
    usage = Usage() if status <= 500 or status == 503 else None
    return AttemptResult(action, f"http-{status}", f"{cause}. {said}", usage, wait=wait or None)


def _objects(value: object) -> list[Mapping[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _seconds(delay: str) -> float:
    """Read `36s`, `36` or an HTTP date. Anything else is no delay."""
    try:
        seconds = float(delay.removesuffix("s"))
    except ValueError:
        try:
            seconds = parsedate_to_datetime(delay).timestamp() - time.time()
        except ValueError:
            return 0.0
    return max(seconds, 0.0) if math.isfinite(seconds) else 0.0
