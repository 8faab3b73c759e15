"""A small table with notes, which the terminal, a Python prompt and a notebook all show."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape
from typing import Any

from attrs import frozen

MOST_LINES = 60  # of rows, and of notes, in the repr of an object


def cell_text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:z,.3f}"
    return f"{value:,}" if type(value) is int else str(value)


@frozen
class Overview:
    """`rows` under `columns`, whose names have underscores between their words, and then `notes`."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    notes: Sequence[str] = ()


class ShownAsOverview(ABC):
    """Gives an object a readable repr, as text and as HTML. Users' text is never read as markup."""

    @property
    @abstractmethod
    def overview(self) -> Overview:
        """What there is to show."""

    def _shortened(self) -> tuple[list[list[str]], list[str]]:
        """The table's cells with the header first, and the notes."""
        overview = self.overview
        header = [name.replace("_", " ") for name in overview.columns]
        rows = [list(map(cell_text, row)) for row in overview.rows[:MOST_LINES]]
        notes = list(overview.notes[:MOST_LINES])
        for noun, lines in (("rows", overview.rows), ("notes", overview.notes)):
            if len(lines) > MOST_LINES:
                notes.append(f"{len(lines) - MOST_LINES:,} more {noun} are left out.")
        return [header, *rows], notes

    def __repr__(self) -> str:
        table, notes = self._shortened()
        first_width, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [
            "  ".join([first.ljust(first_width), *map(str.rjust, rest, widths)]) for first, *rest in table
        ]
        return "\n".join([*lines, *notes])

    def _repr_html_(self) -> str:
        (header, *rows), notes = self._shortened()
        table = [_elements("th", header), *(_elements("td", row) for row in rows)]
        body = "".join(f"<tr>{cells}</tr>" for cells in table)
        # These classes stop a notebook from setting the text between two dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table>{body}</table>{_elements("p", notes)}</div>'
        )


def _elements(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
