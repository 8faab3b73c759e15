"""A loopback HTTP server that keeps every call, enforces a rate, and misbehaves on request."""

import hashlib
import json
import random
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from attrs import Factory, define, frozen

KEY = "fake-0123456789-NotARealKey"


@frozen
class Response:
    """`body` is JSON unless it is bytes. Status 0 drops the connection. `drip` is seconds between bytes."""

    status: int = 200
    body: Any = b""
    headers: dict[str, str] = Factory(dict)
    delay: float = 0.0
    drip: float = 0.0


DROP = Response(0)
HTML_200 = Response(200, b"<html>Sign in to the network</html>")
HTML_502 = Response(502, "<html>Mauvaise passerelle, réessayez</html>".encode("latin-1"))


@define
class Call:
    """One request as it arrived. The fake fills in `prompt` (texts and image bytes) and `labels`."""

    time: float
    path: str
    headers: dict[str, str]
    body: dict[str, Any]
    prompt: list[str | bytes] = Factory(list)
    labels: list[str] = Factory(list)
    status: int | None = None

    @property
    def label(self) -> str:
        """The right answer: a function of the prompt alone, so that any two runs can be compared."""
        digest = hashlib.sha256(repr(self.prompt).encode()).digest()
        return self.labels[int.from_bytes(digest) % len(self.labels)]

    @property
    def tokens(self) -> int:
        return sum(len(part) // 3 if isinstance(part, str) else 258 for part in self.prompt)


Script = Callable[[Call], Response | None]
"""Sees each valid call, and returns a response or None for the right one."""


def scripted(responses: Iterable[Response | None]) -> Script:
    """These responses in turn, and right ones after them."""
    remaining = iter(responses)
    return lambda call: next(remaining, None)


def mixed(responses: Sequence[Response], share: float, seed: int = 0) -> Script:
    """One of `responses` for a random `share` of the calls."""
    rng = random.Random(seed)
    return lambda call: rng.choice(responses) if rng.random() < share else None


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024


class FakeServer(ABC):
    """Serves within a `with` block. `limit` is the most calls in any `window` seconds; more get a 429."""

    def __init__(
        self,
        script: Script | None = None,
        *,
        key: str | None = KEY,
        latency: float = 0.0,
        limit: int | None = None,
        window: float = 60.0,
        version: str = "served-1",
    ) -> None:
        self.script, self.key, self.latency, self.version = script, key, latency, version
        self.limit, self.window = limit, window
        self.calls: list[Call] = []
        self.over_limit = self.in_flight = self.most_in_flight = 0
        self._recent: deque[float] = deque()
        self._lock = threading.Lock()

    @abstractmethod
    def read(self, call: Call) -> Response | None:
        """Fill in the call's prompt and labels, or refuse it as the real service would."""

    @abstractmethod
    def answer(self, call: Call) -> Response:
        """The right reply."""

    @abstractmethod
    def too_many(self, seconds: float) -> Response:
        """A 429 that asks for this wait."""

    def __enter__(self) -> Self:
        fake = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self) -> None:
                # A client may time out or be killed at any point of a request.
                with suppress(ConnectionError, json.JSONDecodeError):
                    super().handle()

            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.reply_to(body)

            def do_GET(self) -> None:
                self.reply_to({})

            def reply_to(self, body: dict[str, Any]) -> None:
                response = fake._respond(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
                if not response.status:
                    self.close_connection = True
                    return
                is_raw = isinstance(response.body, bytes)
                content = response.body if is_raw else json.dumps(response.body).encode()
                self.send_response(response.status)
                self.send_header("Content-Type", "text/html" if is_raw else "application/json")
                for name, value in {"Content-Length": str(len(content)), **response.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                if not response.drip:
                    self.wfile.write(content)
                    return
                for byte in content:
                    self.wfile.write(bytes([byte]))
                    time.sleep(response.drip)

            def log_message(self, *args: Any) -> None:
                pass

        self._listener = _Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._listener.shutdown()
        self._listener.server_close()

    def _respond(self, path: str, headers: dict[str, str], body: dict[str, Any]) -> Response:
        with self._lock:
            call = Call(time.monotonic(), path, headers, body)
            self.calls.append(call)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            refusal = self.read(call) or self._enforce(call.time)
            response = refusal or (self.script and self.script(call)) or self.answer(call)
            call.status = response.status
        time.sleep(self.latency + response.delay)
        with self._lock:
            self.in_flight -= 1
        return response

    def _enforce(self, now: float) -> Response | None:
        while self._recent and now - self._recent[0] >= self.window:
            self._recent.popleft()
        if self.limit is not None and len(self._recent) >= self.limit:
            self.over_limit += 1
            return self.too_many(self._recent[0] + self.window - now)
        self._recent.append(now)
        return None
