"""Cells that hold a list of answers, as Python, JSON, NumPy or R prints it."""

import ast
import re

from domains.errors import InputError
from domains.sheets import Column, Sheet, composed, visible

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_LIST = re.compile(r"(?:\[|c?\(|\{)\s*(.*?)\s*[\])}]")
_LIST_ITEM = re.compile(rf"{_QUOTED}|[^,\s][^,]*")
# NumPy prints an array without commas, and an item of a plain list with its type, as in np.str_('ka').
_ARRAY_ITEM = re.compile(rf"{_QUOTED}|nan|None|<NA>|-?[\d.]+")
_ARRAY = re.compile(rf"(?:{_ARRAY_ITEM.pattern})(?: (?:{_ARRAY_ITEM.pattern}))+")
_TYPED_ITEM = re.compile(rf"np\.\w+\(({_ARRAY_ITEM.pattern})\)")
_SHORTENED_LIST = re.compile(r"""\[.*['"\d],? \.\.\.,? ['"\d]""")
# A list of lists or of pairs, or a dictionary such as {'ka': 3}.
_NESTED_LIST = re.compile(r"""(\[|\(|\{)\s*([\[({].*,|('[^']*'|"[^"]*")\s*:).*""")


def refuse_unreadable_lists(sheet: Sheet, column: Column) -> None:
    for cell in column.values:
        if _NESTED_LIST.match(cell):
            problem = "is neither a word nor a plain list of words"
        elif _SHORTENED_LIST.match(visible(cell)):
            problem = "is a list that has lost its middle to '...'"
        else:
            continue
        raise InputError(
            f"{sheet.place_of(column, cell)}: {cell[:40]!r} {problem}. "
            "Give each word a row of its own, with any counts in a column named count."
        )


def answers_in(column: Column) -> list[list[str]]:
    """The answers in each of the column's values.

    Square brackets around one bare word, as in phonetic [ka], are part of it, unless other cells hold lists.
    """
    cells = [visible(value) for value in column.values]
    lists = [_items(cell) for cell in cells]
    if all(items is None or items == [""] for items in lists):
        return [items or [cell] for cell, items in zip(cells, lists, strict=True)]
    return [items or [_without_brackets(cell)] for cell, items in zip(cells, lists, strict=True)]


def _items(cell: str) -> list[str] | None:
    """The items of a cell that is plainly a list, or else None. An empty list is one blank answer."""
    match = _LIST.fullmatch(cell)
    if not match:
        return None
    inside = _TYPED_ITEM.sub(r"\1", match[1])
    if _ARRAY.fullmatch(inside):
        items = _ARRAY_ITEM.findall(inside)
    elif not inside or inside != match[1] or inside[0] in "'\"" or "," in inside:
        items = _LIST_ITEM.findall(inside)
    else:
        return None
    return [_unquoted(item) for item in items] or [""]


def _without_brackets(cell: str) -> str:
    return cell[1:-1].strip() if cell.startswith("[") and cell.endswith("]") else cell


def _unquoted(item: str) -> str:
    if len(item) < 2 or item[0] not in "'\"" or item[-1] != item[0]:
        return item.strip()
    try:
        # This reads escapes such as \u0411. It runs no code.
        text = ast.literal_eval(item) if "\\" in item else item[1:-1]
    except (SyntaxError, ValueError):
        text = item[1:-1]
    return visible(composed(text))
