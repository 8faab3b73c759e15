"""The one reader of users' delimited files, as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from attrs import frozen

from domains.errors import InputError, listed, unknown
from domains.stimuli import Floats

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30
MAX_BYTES = 500_000_000
FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Reading removes it."""
    return f"'{text}" if FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def composed(text: str) -> str:
    """One spelling for an accented letter, which macOS writes as two characters."""
    return unicodedata.normalize("NFC", text)


def fold(name: str) -> str:
    """A column name without its letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", composed(name).strip().casefold())


def read_text(path: Path) -> str:
    """Read a user's UTF-8 file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8; from a spreadsheet, as CSV UTF-8."
        ) from error


@frozen
class Sheet:
    """A table's cells as text, with the line on which each row ends."""

    path: Path
    separator: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    lines: Sequence[int]

    def __contains__(self, column: str) -> bool:
        return fold(column) in map(fold, self.header)

    def position(self, column: str) -> int:
        """Find a column by its exact name or, failing that, in any letter case."""
        matches = [i for i, name in enumerate(self.header) if name == column]
        matches = matches or [i for i, name in enumerate(self.header) if fold(name) == fold(column)]
        if not matches:
            raise InputError(f"{self.path}: {unknown('column', column, self.header)}")
        if len(matches) > 1:
            raise InputError(f"{self.path} has {len(matches)} columns named {column!r}.")
        return matches[0]

    def texts(self, column: str) -> list[str]:
        """A column with no empty cell."""
        position = self.position(column)
        cells = [row[position] for row in self.rows]
        if "" in cells:
            raise InputError(f"{self.path}, line {self.lines[cells.index('')]}: {column!r} is empty.")
        return cells

    def numbers(self, columns: Sequence[str]) -> Floats:
        """Columns as a (rows, columns) array. A decimal comma is read where it is no thousands mark."""
        return np.column_stack([self._numbers(column) for column in columns])

    def _numbers(self, column: str) -> Floats:
        cells = [cell.replace("\N{MINUS SIGN}", "-") for cell in self.texts(column)]

        def refuse(cell: str, problem: str) -> InputError:
            line = self.lines[cells.index(cell)]
            return InputError(f"{self.path}, line {line}: {column!r} is {cell!r}, {problem}.")

        if bad := next((cell for cell in cells if not _NUMBER.fullmatch(cell)), None):
            raise refuse(bad, "which is not a plain number")
        marked = {mark: [cell for cell in cells if mark in cell] for mark in ".,"}
        if all(marked.values()):
            raise refuse(marked[","][0], "but the column also has decimal points; use one mark")
        # Files split by semicolons come from places that write 1.234 for a thousand; the rest write 1,234.
        foreign = marked["." if self.separator == ";" else ","]
        if foreign and all(map(_MAYBE_THOUSANDS.fullmatch, foreign)):
            raise refuse(foreign[0], "which may mean thousands or decimals; drop the mark or add a decimal")
        return np.array([cell.replace(",", ".") for cell in cells], dtype=float)


def _records(path: Path, text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty. Unless `strict`, a stray quote joins all that follows into one cell."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for record in reader:
            line, cells = reader.line_num, [cell.strip() for cell in record]
            if any(cells):
                yield line, [c[1:] if c[:1] == "'" and FORMULA.match(c) else c for c in cells]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line + 1}: a cell's quotes do not pair up ({error}). "
            'Quote the whole cell, and write a quote inside it as "".'
        ) from error


def read_sheet(
    path: str | Path, columns: Sequence[str], also: Callable[[list[str]], list[str] | None] | None = None
) -> Sheet:
    """Read the table under the first row that names all `columns`, or from which `also` makes a header."""
    if not isinstance(path, str | Path):
        raise InputError(f"A table is given by its path, not as a {type(path).__name__}. Save it as CSV.")
    path = Path(path)
    text = composed(read_text(path)).replace("\N{NO-BREAK SPACE}", " ")
    wanted = set(map(fold, columns))
    heads = [
        (line, separator, cells)
        for separator in SEPARATORS
        for line, cells in islice(_records(path, text, separator, strict=False), HEADER_WITHIN)
    ]
    heads.sort(key=lambda head: (head[0], -len(head[2])))
    for line, separator, cells in heads:
        if header := cells if wanted <= set(map(fold, cells)) else also and also(cells):
            return _sheet(path, text, separator, header, line)
    closest = max(
        (cells for *_, cells in heads), key=lambda row: len(wanted & set(map(fold, row))), default=[]
    )
    missing = [column for column in columns if fold(column) not in map(fold, closest)]
    raise InputError(
        f"{path} needs a header row with the columns {listed(columns)}, split by commas, semicolons or "
        f"tabs. The closest row lacks {listed(map(repr, missing))}, and has: {listed(map(repr, closest))}."
    )


def _sheet(path: Path, text: str, separator: str, header: list[str], header_line: int) -> Sheet:
    width = max(position for position, name in enumerate(header, start=1) if name)
    rows, lines = [], []
    for line, cells in _records(path, text, separator, strict=True):
        if line <= header_line or cells == header:
            continue
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {width} column names. "
                f"Put quotes around a cell that contains {separator!r}."
            )
        rows.append(cells[:width] + [""] * (width - len(cells)))
        lines.append(line)
    if not rows:
        raise InputError(f"{path} has a header and no rows.")
    return Sheet(path, separator, header[:width], rows, lines)
