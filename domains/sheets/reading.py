"""Find the table in a delimited file, a workbook or a DataFrame."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from attrs import frozen

from domains.errors import InputError, listed, unknown
from domains.sheets.sheet import MAYBE_THOUSANDS, Column, Sheet
from domains.sheets.text import all_digits, cell_text, fold, read_bytes

SEPARATORS = "\t;,|"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MOST_ROWS_ABOVE_HEADER = 30

Row: TypeAlias = tuple[int, list[str]]  # the line on which a row ends, and its cells


class DataFrameLike(Protocol):
    """A pandas DataFrame, named so that pandas need not be imported to say it."""

    @property
    def index(self) -> Any: ...

    @property
    def to_csv(self) -> Callable[..., Any]: ...


Source: TypeAlias = str | Path | DataFrameLike


@frozen
class _Candidate:
    """Where a table may be: in a text, if it is split by one separator, or in one worksheet."""

    rows: Callable[[bool], Iterator[Row]]  # the argument says whether unpaired quotes are an error
    thousands_marks: str
    separator: str = ""
    worksheet: str = ""
    assumed_encoding: str = ""

    def first_rows(self) -> Iterator[Row]:
        rows = ((line, [cell_text(cell) for cell in cells]) for line, cells in self.rows(False))
        return islice((row for row in rows if any(row[1])), MOST_ROWS_ABOVE_HEADER)


def read_sheet(
    source: Source,
    columns: Sequence[str],
    other_header: Callable[[list[str]], list[str] | None] | None = None,
    worksheet: str | None = None,
    advice: str = "",
) -> Sheet:
    """Read the table under the first row that names all `columns`.

    `other_header` may accept another row, by returning the column names that it stands for. `advice` ends the
    message for a file in which no row is a header.
    """
    name, wanted = _name_of(source), set(map(fold, columns))
    rows = [
        (*row, candidate) for candidate in _candidates(source, worksheet) for row in candidate.first_rows()
    ]
    rows.sort(key=lambda row: (row[0], -len(row[1])))
    headers = []
    for line, cells, candidate in rows:
        if wanted <= set(map(fold, cells)):
            headers.append((candidate, cells, line))
        elif other_header and (header := other_header(cells)):
            headers.append((candidate, header, line))
    if not rows:
        raise InputError(f"{name} is empty.")
    if not headers:
        closest = max(
            (row[1] for row in rows), key=lambda cells: (len(wanted & set(map(fold, cells))), len(cells))
        )
        missing = [column for column in columns if fold(column) not in map(fold, closest)]
        raise InputError(
            f"{name} needs a header row with the columns {listed(columns)}. The closest row lacks "
            f"{listed(map(repr, missing))}, and has: {listed(map(repr, closest))}. {advice}".strip()
        )
    _refuse_several_worksheets(name, [candidate for candidate, _, _ in headers])
    return _sheet(name, *headers[0])


def read_sheet_without_header(source: Source, least_columns: int, worksheet: str | None = None) -> Sheet:
    """Read a table that has no header. Its columns are named "1", "2" and so on."""
    name = _name_of(source)
    widths = {
        candidate: max((len(cells) for _, cells in candidate.first_rows()), default=0)
        for candidate in _candidates(source, worksheet)
    }
    wide_enough = [candidate for candidate, width in widths.items() if width >= least_columns]
    if not wide_enough:
        raise InputError(f"{name} has no column {least_columns}: it has {max(widths.values())}.")
    _refuse_several_worksheets(name, wide_enough)
    header = [str(number) for number in range(1, widths[wide_enough[0]] + 1)]
    return _sheet(name, wide_enough[0], header, header_line=0)


def _name_of(source: Source) -> str:
    return str(source) if isinstance(source, str | Path) else "The DataFrame"


def _refuse_several_worksheets(name: str, candidates: Sequence[_Candidate]) -> None:
    worksheets = dict.fromkeys(candidate.worksheet for candidate in candidates)
    if len(worksheets) > 1:
        raise InputError(
            f"{name} has such a table in several worksheets: {listed(map(repr, worksheets))}. "
            "Choose one of a naming table with --sheet NAME (`sheet` in a study file), or save it by itself."
        )


def _candidates(source: Source, worksheet: str | None) -> list[_Candidate]:
    if isinstance(source, str | Path) and Path(source).suffix.casefold() in WORKBOOK_SUFFIXES:
        return _worksheets(Path(source), worksheet)
    if worksheet is not None:
        raise InputError(f"{_name_of(source)} is not a workbook, so it has no worksheet {worksheet!r}.")
    assumed = ""
    if isinstance(source, str | Path):
        from bs4 import UnicodeDammit

        # A byte-order mark decides first, which covers Excel's "Unicode text".
        decoded = UnicodeDammit(read_bytes(Path(source)), user_encodings=["utf-8", "windows-1252"])
        if decoded.unicode_markup and decoded.contains_replacement_characters:
            raise InputError(
                f"{source} is not a table in any known text encoding. If it is an archive, unpack it. "
                'Otherwise save the table as "CSV UTF-8" or as a workbook.'
            )
        text, separators = decoded.unicode_markup or "", SEPARATORS
        if decoded.original_encoding and not decoded.original_encoding.startswith("utf"):
            assumed = decoded.original_encoding
    elif hasattr(source, "to_csv"):
        text, separators = _text_of_dataframe(source), ","
    else:
        raise InputError(f"A table is a path or a pandas DataFrame, not a {type(source).__name__}.")
    lines = io.StringIO(text, newline=None).readlines()
    return [
        _Candidate(
            partial(_split, _name_of(source), lines, separator),
            # Files split by semicolons come from places that write 1.234 for a thousand.
            thousands_marks="." if separator == ";" else ",",
            separator=separator,
            assumed_encoding=assumed,
        )
        for separator in separators
    ]


def _text_of_dataframe(table: Any) -> str:
    """Its index counts as columns, such as the keys of `pd.concat`, unless it only numbers the rows."""
    index = table.index
    ends_in_row_numbers = index.names[-1] is None and index.get_level_values(-1).dtype.kind in "iu"
    with all_digits():
        if ends_in_row_numbers and index.nlevels == 1:
            return table.to_csv(index=False)
        if ends_in_row_numbers:
            table = table.droplevel(-1)
        return table.to_csv(index_label=[name or f"level_{n}" for n, name in enumerate(table.index.names)])


def _split(name: str, lines: list[str], separator: str, strict: bool) -> Iterator[Row]:
    """The rows of a delimited text. Unless `strict`, a stray quote joins all that follows into one cell."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for cells in reader:
            line = reader.line_num
            yield line, cells
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line + 1}: a cell's quotes do not pair up ({error}). "
            'Quote the whole cell, and write a quote inside it as "".'
        ) from error


def _worksheets(path: Path, chosen: str | None) -> list[_Candidate]:
    from python_calamine import CalamineError, CalamineWorkbook

    def rows(cells: list[list[Any]], _: bool) -> Iterator[Row]:
        # A workbook keeps every number as a float, but shows chip 12 as 12.
        for line, row in enumerate(cells, start=1):
            yield line, [str(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in row]

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        if chosen is not None and chosen not in workbook.sheet_names:
            raise unknown(f"worksheet of {path}:", chosen, workbook.sheet_names)
        names = workbook.sheet_names if chosen is None else [chosen]
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        cells = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    except CalamineError as error:
        raise InputError(
            f"Cannot read the workbook {path}, which may be empty or damaged: {error}."
        ) from error
    return [
        _Candidate(partial(rows, cells[name]), _thousands_marks(cells[name]), worksheet=name)
        for name in names
    ]


def _thousands_marks(cells: list[list[Any]]) -> str:
    """A worksheet's numbers have decimal points. Only where one was typed as text is a point in doubt."""
    texts = {cell.strip() for row in cells for cell in row if isinstance(cell, str)}
    return ".," if any("." in text and MAYBE_THOUSANDS.fullmatch(text) for text in texts) else ","


def _sheet(name: str, candidate: _Candidate, header: list[str], header_line: int) -> Sheet:
    """The rows below the header, without empty rows and repeats of the header."""
    width = max(position for position, column_name in enumerate(header, start=1) if column_name)
    all_cells: list[str] = []  # row after row, which is much quicker to collect than a list of rows
    lines = []
    for line, cells in candidate.rows(True):
        if line <= header_line:
            continue
        if len(cells) != width:
            if any(cell.strip() for cell in cells[width:]):
                advice = "Name every column."
                if candidate.separator:
                    advice = f"Put quotes around a cell that contains {candidate.separator!r}."
                raise InputError(
                    f"{name}, line {line}: {len(cells)} cells under {width} column names. {advice}"
                )
            cells = cells[:width] + [""] * (width - len(cells))
        all_cells += cells
        lines.append(line)
    columns = [Column.of_cells(header[i], all_cells[i::width]).mapped(cell_text) for i in range(width)]
    is_empty = np.all([column.where("".__eq__) for column in columns], axis=0)
    is_header = np.all([column.where(column.name.__eq__) for column in columns], axis=0) & (header_line > 0)
    kept = np.flatnonzero(~(is_empty | is_header))
    if not len(kept):
        raise InputError(f"{name} has a header and no rows.")
    sheet = Sheet(
        name, candidate.thousands_marks, candidate.assumed_encoding, columns, np.array(lines, np.intp)
    )
    return sheet.take(kept)
