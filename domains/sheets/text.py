"""The text of a file, and of one cell."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from domains.errors import InputError

MAX_BYTES = 500_000_000
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# Both are matched against a header after `fold`.
REMARK_HEADERS = r"(note|comment|remark)s?"
ROW_NUMBER_HEADERS = r"|id|index|row|x|unnamed:_\d+|n[or]\.?|#"
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Zero-width spaces, soft hyphens and marks of direction. The joiners are not here: they spell Persian words.
_INVISIBLE = re.compile("[\0\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


def read_bytes(path: Path) -> bytes:
    """Read a user's file, unless it is too large."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path) -> str:
    """Read a file that has to be UTF-8, such as a study file."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def refuse_uncertain_letters(owner: object, texts: Iterable[str], assumed_encoding: str) -> None:
    """Refuse texts for a model unless their letters are certain.

    Outside Unicode, the same bytes are other letters in Western Europe, Poland, Turkey and Russia.
    """
    if assumed_encoding and (uncertain := [text for text in texts if not text.isascii()]):
        raise InputError(
            f"{owner} is not Unicode text, so its letters are not certain enough to show to a model: as "
            f'{assumed_encoding}, it has {uncertain[0]!r}. Save it as "CSV UTF-8" or as a workbook.'
        )


def all_digits() -> AbstractContextManager[object]:
    """Within this block, NumPy and pandas write a number with all its digits.

    Otherwise they write only 12 once a program has imported `colour`, which puts NumPy into an older mode.
    """
    return np.printoptions(legacy=False)


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Reading removes it."""
    return f"'{text}" if _FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def cell_text(cell: str) -> str:
    """A cell as it is read: with no space around it, and without the apostrophe that `guard` adds."""
    if cell.isascii() and cell.isalnum():  # as a million row numbers are, which need none of this
        return cell
    text = composed(cell).replace("\N{NO-BREAK SPACE}", " ").strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def composed(text: str) -> str:
    """One spelling for an accented letter, which macOS writes as two characters."""
    return unicodedata.normalize("NFC", text)


def visible(text: str) -> str:
    """The text as a reader sees it: with no invisible characters, and single spaces between its words."""
    return " ".join(_INVISIBLE.sub("", text).split())


def fold(name: str) -> str:
    """A column's name in a form for comparing: "Chip ID" and "chip-id" both become "chip_id"."""
    return re.sub(r"[ _-]+", "_", visible(composed(name)).casefold())
