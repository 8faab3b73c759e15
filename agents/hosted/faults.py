"""The meaning of each way in which a request can fail."""

import math
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from agents.hosted.exchange import NOT_BILLED, AttemptResult, NextStep, Receipt, from_json
from agents.hosted.transport import HeldBack, ReplyTooLong

LONGEST_WAIT = 900
"""A server that asks for more seconds than this has a spent quota, not a passing fault."""

PASSING_STATUSES = (408, 409, 429, 499)
CAUSES = {
    400: "The server refused the request",
    401: "The server refused the key",
    403: "The key has no access",
    404: "The server has no such model, or the address is wrong",
    413: "The request is too large for the server; use fewer or smaller pictures, or a shorter window",
}
NO_FREE_TIER = (
    "This project's quota for the model is 0, as when a model has no free tier, so waiting will not help. "
    "Turn on billing for the project, or choose another `model`"
)


async def exchange(
    sending: Awaitable[str], read: Callable[[Any], AttemptResult], has_answered: bool
) -> AttemptResult:
    """Await a reply's body and `read` its JSON, or else say how the attempt failed.

    `has_answered` says whether this server has given a proper reply before.
    """
    try:
        text = await sending
    except httpx.HTTPStatusError as error:
        return _refusal(error.response.status_code, error.response.text, error.response.headers, has_answered)
    except HeldBack:
        return AttemptResult(NextStep.QUEUE_AGAIN, "not-sent", "The limiter held it back", NOT_BILLED)
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        cause = f"No connection to {error.request.url.netloc.decode()}: {error!r}"
        return AttemptResult(NextStep.BACK_OFF, "unreachable", cause, NOT_BILLED)
    except httpx.TimeoutException:
        return AttemptResult(NextStep.BACK_OFF, "timeout", "No whole reply within `timeout` seconds")
    except httpx.RequestError as error:
        return AttemptResult(NextStep.BACK_OFF, "dropped", f"The connection failed: {error!r}")
    except ReplyTooLong as error:
        return AttemptResult(NextStep.BACK_OFF, "garbled", str(error))
    if error_inside := _error_in(text):
        # Gateways send the status line before they hear from the model.
        code = error_inside.get("code")
        return _refusal(code if isinstance(code, int) and 400 <= code < 600 else 502, text, {}, has_answered)
    try:
        return read(from_json(text.strip() or "{}"))
    except (AttributeError, LookupError, TypeError, ValueError):
        return AttemptResult(NextStep.BACK_OFF, "garbled", f"The reply is not in this API's form: {text}")


def _error_in(text: str) -> Mapping[str, Any]:
    """The body's `error` object, which Google and OpenAI both send, or nothing."""
    body = from_json(text)
    error = body.get("error") if isinstance(body, dict) else None
    if isinstance(error, dict):
        return error
    return {"message": error} if error else {}


def _refusal(status: int, text: str, headers: Mapping[str, str], has_answered: bool) -> AttemptResult:
    error = _error_in(text)
    said = f"HTTP {status}: {error.get('message') or text}"
    details = _objects(error.get("details"))
    quotas = [quota for detail in details for quota in _objects(detail.get("violations"))]
    asked = [headers.get("retry-after"), *(detail.get("retryDelay") for detail in details)]
    wait = max((_seconds(str(delay)) for delay in asked if delay), default=0.0)
    has_no_quota = any(str(quota.get("quotaValue")) == "0" for quota in quotas)
    # A page from a proxy or a tunnel, in front of a server that has worked, says nothing of our settings.
    is_stray_page = has_answered and status != 413 and not isinstance(from_json(text), dict)

    if status == 429 and (has_no_quota or re.search(r"limit: 0(?!\.?\d)", said)):
        step, cause = NextStep.REFUSE, NO_FREE_TIER
    elif daily := [quota["quotaId"] for quota in quotas if "PerDay" in str(quota.get("quotaId"))]:
        step, cause = (
            NextStep.AWAIT_QUOTA,
            f"The daily quota {daily[0]} is spent; it renews at midnight Pacific",
        )
        # It comes with a delay of seconds, which means nothing. Midnight is on the hour in any time zone.
        wait = 3600 - time.time() % 3600 + 30
    elif status == 402 or "insufficient_quota" in (error.get("code"), error.get("type")):
        step, cause = NextStep.STOP, "The account's credit is spent"
    elif status < 500 and status not in PASSING_STATUSES and not is_stray_page:
        step, cause = NextStep.REFUSE, CAUSES.get(401 if "API_KEY_INVALID" in text else status, CAUSES[400])
    elif wait > LONGEST_WAIT:
        step, cause = NextStep.AWAIT_QUOTA, f"The server asks for a wait of {wait:.0f} s"
    else:
        step, cause = NextStep.BACK_OFF, "The server is busy or failing"
    # After any other status, a gateway may have given up on a model that went on to answer.
    receipt = NOT_BILLED if status <= 500 or status in (503, 529) else Receipt()
    return AttemptResult(step, f"http-{status}", f"{cause}. {said}", receipt, wait or None)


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
