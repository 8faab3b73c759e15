"""Writing `prompts.jsonl`: one line of JSON for each trial of a language model, and its pictures."""

import gzip
import json
import math
from collections.abc import Iterable
from contextlib import ExitStack
from functools import lru_cache
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import Any

from agents import Message
from domains import Picture
from simulation.files import replacing

LINES_AT_A_TIME = 100
# Lines repeat most of the line before, so a higher level saves little and takes much longer.
COMPRESSION_LEVEL = 4
# Enough for the messages of one prompt, even with a long memory.
REMEMBERED_MESSAGES = 4096

_to_json = json.JSONEncoder(ensure_ascii=False).encode


def write_prompts(rows: Iterable[dict[str, Any]], path: Path) -> None:
    """Write the rows of `transcripts.prompts`, compressed with gzip if `path` ends in `.gz`.

    Each picture is saved once, in `images/` beside the file, and named by its path.
    """
    lines = map(_LineEncoder(path.parent).line, rows)
    with replacing(path) as partial, ExitStack() as stack:
        file: BufferedIOBase = stack.enter_context(partial.open("wb"))
        if path.suffix == ".gz":
            # With no name and no time in its header, the same run always gives the same file.
            file = stack.enter_context(gzip.GzipFile("", "wb", COMPRESSION_LEVEL, file, mtime=0))
        while block := b"".join(islice(lines, LINES_AT_A_TIME)):
            file.write(block)


class _LineEncoder:
    """Gives what `json.dumps` would. Most messages recur from one trial to the next, and are encoded once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._picture_paths: dict[Picture, str] = {}
        self._message = lru_cache(REMEMBERED_MESSAGES)(self._encode_message)

    def line(self, row: dict[str, Any]) -> bytes:
        messages = b", ".join(map(self._message, row["messages"]))
        row = row | {"messages": []}
        if "log_probs" in row:  # JSON has no infinity
            row["log_probs"] = {word: p if math.isfinite(p) else None for word, p in row["log_probs"].items()}
        # Quotes inside a text are escaped, so this can only be the key itself.
        before, key, after = _to_json(row).encode().partition(b'"messages": [')
        return b"".join([before, key, messages, after, b"\n"])

    def _encode_message(self, message: Message) -> bytes:
        content: str | list[dict[str, str]] = message.text
        if message.pictures:
            content = [
                {"type": "text", "text": part}
                if isinstance(part, str)
                else {"type": "image", "path": self._save(part)}
                for part in message.parts
            ]
        return _to_json({"role": message.role, "content": content}).encode()

    def _save(self, picture: Picture) -> str:
        if picture not in self._picture_paths:
            name = f"images/{picture.digest[:16]}.{picture.mime_type.removeprefix('image/')}"
            path = self._folder / name
            if not (path.is_file() and path.read_bytes() == picture.data):
                with replacing(path, self._folder) as partial:
                    partial.write_bytes(picture.data)
            self._picture_paths[picture] = name
        return self._picture_paths[picture]
