"""A table that has been read: named columns of text."""

import re
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Self

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from domains.errors import InputError, unknown
from domains.sheets.text import NUMBER, fold
from domains.stimuli import Floats, Integers

MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@frozen(eq=False)
class Column:
    """A column in which row r holds `values[codes[r]]`.

    Each different text is kept once, so that work on a million rows is work on a few hundred values.
    """

    name: str
    values: list[str]
    codes: Integers

    @classmethod
    def of_cells(cls, name: str, cells: Sequence[str]) -> Self:
        code_of = {value: code for code, value in enumerate(dict.fromkeys(cells))}
        return cls(name, list(code_of), np.fromiter(map(code_of.__getitem__, cells), np.intp, len(cells)))

    def cells(self) -> list[str]:
        return [self.values[code] for code in self.codes]

    def mapped(self, change: Callable[[str], str]) -> Self:
        """The column with `change` applied to each cell."""
        values = list(map(change, self.values))
        if values == self.values:
            return self
        changed = self.of_cells(self.name, values)
        return evolve(changed, codes=changed.codes[self.codes])

    def where(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """For each row, whether its cell passes the test."""
        return np.fromiter(map(test, self.values), bool, len(self.values))[self.codes]

    def take(self, rows: Integers) -> Self:
        """The column of these rows alone. Values that none of them has are dropped."""
        codes = self.codes[rows]
        is_used = np.bincount(codes, minlength=len(self.values)) > 0
        values = list(compress(self.values, is_used.tolist()))
        return evolve(self, values=values, codes=(is_used.cumsum() - 1)[codes])


@frozen(eq=False)
class Sheet:
    """A table's columns, with the line of the file on which each row ends. `name` stands in messages."""

    name: str
    thousands_marks: str  # which of "." and "," may stand between thousands in this file
    assumed_encoding: str  # empty for Unicode; a file in an older encoding does not say which it has
    columns: Sequence[Column]
    lines: Integers

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Integers) -> Self:
        """The table of these rows alone."""
        return evolve(self, columns=[column.take(rows) for column in self.columns], lines=self.lines[rows])

    def column(self, name: str) -> Column:
        """Find a column by its exact name or, failing that, in any letter case."""
        matches = [column for column in self.columns if column.name == name]
        matches = matches or [column for column in self.columns if fold(column.name) == fold(name)]
        if not matches:
            raise InputError(f"{self.name}: {unknown('column', name, (c.name for c in self.columns))}")
        if len(matches) > 1:
            raise InputError(f"{self.name} has {len(matches)} columns named {name!r}.")
        return matches[0]

    def filled(self, name: str) -> Column:
        """A column that must have no empty cell."""
        column = self.column(name)
        if "" in column.values:
            raise InputError(f"{self.place_of(column, '')}: {name!r} is empty.")
        return column

    def place_of(self, column: Column, value: str) -> str:
        """The table's name and the first line that holds a value, to begin a message."""
        row = np.argmax(column.codes == column.values.index(value))
        return f"{self.name}, line {self.lines[row]}"

    def texts(self, name: str) -> list[str]:
        """The cells of a column that must have no empty one."""
        return self.filled(name).cells()

    def numbers(self, names: Sequence[str]) -> Floats:
        """Columns as a (rows, columns) array. A decimal comma is read where it is no thousands mark."""
        return np.column_stack([self._numbers(name) for name in names])

    def _numbers(self, name: str) -> Floats:
        column = self.filled(name).mapped(lambda cell: cell.replace("\N{MINUS SIGN}", "-"))

        def refusal(cell: str, problem: str) -> InputError:
            return InputError(f"{self.place_of(column, cell)}: {name!r} is {cell!r}, {problem}.")

        for cell in column.values:
            if not NUMBER.fullmatch(cell):
                raise refusal(cell, "which is not a plain number")
        with_point = [cell for cell in column.values if "." in cell]
        with_comma = [cell for cell in column.values if "," in cell]
        if with_point and with_comma:
            raise refusal(with_comma[0], "but the column also has decimal points; use one mark")
        doubtful = [cell for cell in with_point + with_comma if set(cell) & set(self.thousands_marks)]
        if doubtful and all(map(MAYBE_THOUSANDS.fullmatch, doubtful)):
            raise refusal(doubtful[0], "which may mean thousands or decimals; drop the mark or add a decimal")
        return np.array([cell.replace(",", ".") for cell in column.values], dtype=float)[column.codes]
