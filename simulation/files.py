"""Output files: replaced whole or not at all, with users' text kept as text."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from domains import InputError
from domains.sheets import guard

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    partial = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        os.replace(partial, path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. An earlier file of that name is intact."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_csv(path: Path, parts: Iterable["pd.DataFrame"]) -> None:
    """Write tables one under another, with no cell that a spreadsheet would run as a formula."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        for number, table in enumerate(parts):
            safe = table.rename(columns=guard)
            for name in safe.select_dtypes(exclude=["number", "bool"]):
                texts = (value for value in safe[name].unique() if isinstance(value, str))
                if changes := {text: guard(text) for text in texts if guard(text) != text}:
                    safe[name] = safe[name].astype(object).replace(changes)
            safe.to_csv(file, index=False, header=number == 0, lineterminator="\n")
