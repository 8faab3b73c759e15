"""Standard output and error that no command fails by, though a pipe or the terminal has closed.

They also show no key, whoever writes to them.
"""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO, cast


def _without_keys(text: str) -> str:
    # Until a command has imported the agents, no key has been read, and `--help` should stay quick.
    keys = sys.modules.get("agents.keys")
    return keys.hide_keys(text) if keys else text


class _ForgivingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._discarding_on_failure():
            self._stream.write(_without_keys(text))
        return len(text)

    def flush(self) -> None:
        with self._discarding_on_failure():
            self._stream.flush()

    @contextmanager
    def _discarding_on_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            # What is still buffered, and all that follows, then goes nowhere without an error.
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


def forgiving(stream: TextIO | None) -> TextIO:
    """Wrap a standard stream, which is None if the program was started with it closed."""
    if stream is None:
        return open(os.devnull, "w", encoding="utf-8")
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    return cast(TextIO, _ForgivingStream(stream))
