"""A run's structlog events go to its own file, and other events stay as their program set them."""

import json
import math
import sys
import time
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import structlog
from attrs import Factory, define

from agents.keys import hide_keys

ECHO_EVERY_SECONDS = 60


@define
class _Destination:
    path: Path | None
    echo: bool
    _echoed: dict[str, float] = Factory(dict)

    def write(self, level: str, event: dict[str, Any]) -> None:
        event = hide_keys(json.loads(json.dumps(event, default=str)))
        # A log that cannot be written must not be what stops a run.
        with suppress(OSError):
            if self.path:
                head = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "level": level}
                with self.path.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(head | event) + "\n")
            if self.echo and level == "warning":
                self._echo(**event)

    def _echo(self, /, event: str, agent: str = "", **details: Any) -> None:
        """A thousand chains may meet the same trouble, so each agent says it only now and then."""
        head = f"{agent}: {event}" if agent else event
        if time.monotonic() - self._echoed.get(head, -math.inf) >= ECHO_EVERY_SECONDS:
            self._echoed[head] = time.monotonic()
            print(head, *(f"{key}: {value}" for key, value in details.items()), sep="; ", file=sys.stderr)


_destination: ContextVar[_Destination | None] = ContextVar("destination", default=None)


def _divert(_: Any, level: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    if (destination := _destination.get()) is None:
        return event
    destination.write(level, structlog.contextvars.get_contextvars() | dict(event))
    raise structlog.DropEvent


@contextmanager
def logging_to(path: Path | None, echo: bool = True) -> Iterator[None]:
    """Append this context's events to `path`, if any, as JSON lines. With `echo`, print its warnings."""
    processors = structlog.get_config()["processors"]
    if _divert not in processors:
        structlog.configure(processors=[_divert, *processors])
    token = _destination.set(_Destination(path, echo))
    try:
        yield
    finally:
        _destination.reset(token)
