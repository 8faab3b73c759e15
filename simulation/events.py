"""A run's structlog events go to its own file, and other events stay as their program set them."""

import json
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import structlog

_destination: ContextVar[Path | None] = ContextVar("destination")


def _divert(_: Any, level: str, event: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    try:
        path = _destination.get()
    except LookupError:
        return event
    if path:
        head = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "level": level}
        line = json.dumps(head | structlog.contextvars.get_contextvars() | dict(event), default=str)
        # A log that cannot be written must not be what stops a run.
        with suppress(OSError), path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
    raise structlog.DropEvent


@contextmanager
def logging_to(path: Path | None) -> Iterator[None]:
    """Append this context's events to `path` as JSON lines, or drop them."""
    processors = structlog.get_config()["processors"]
    if _divert not in processors:
        structlog.configure(processors=[_divert, *processors])
    token = _destination.set(path)
    try:
        yield
    finally:
        _destination.reset(token)
