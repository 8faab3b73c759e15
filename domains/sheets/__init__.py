"""The one reader of users' tables, as people and spreadsheets save them."""

from domains.sheets.reading import DataFrameLike, read_sheet, read_sheet_without_header
from domains.sheets.sheet import Column, Sheet
from domains.sheets.text import (
    all_digits,
    composed,
    fold,
    guard,
    read_text,
    refuse_uncertain_letters,
    visible,
)

__all__ = [
    "Column",
    "DataFrameLike",
    "Sheet",
    "all_digits",
    "composed",
    "fold",
    "guard",
    "read_sheet",
    "read_sheet_without_header",
    "read_text",
    "refuse_uncertain_letters",
    "visible",
]
