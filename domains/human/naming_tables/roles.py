"""Read a naming table's sheet, and find the column that plays each role."""

import re
from collections.abc import Sequence
from pathlib import Path

from domains.errors import InputError, listed
from domains.human.naming_tables.options import SAME_OPTIONS, NamingTable, option
from domains.sheets import Sheet, fold, read_sheet, read_sheet_without_header

# Headers that need no option. A role's own name comes before all of these. CLDF word lists (forms.csv) have
# Language_ID, Parameter_ID and Form.
USUAL_HEADERS = {
    "stimulus": r"(stimulus|chip|parameter)(_(id|name|code|number|nr|no))?|cnum",
    "order": r"order",
    "label": r"(label|term|word|response|answer)s?|form",
    "count": r"counts?",
    "system": r"(system|language|lang)(s|_(id|name|code|number|nr|no))?",
    "chain": r"chain(_(id|number|nr|no))?",
    "generation": r"generation(_(number|nr|no))?",
    "speaker": r"(speaker|participant|subject|informant|consultant|respondent)(_?(id|name|number|nr|no))?",
}


def read_with_roles(table: NamingTable) -> tuple[Sheet, dict[str, list[str]]]:
    """The table's sheet, and the names of the columns in each role that has any.

    There is always a `label`, and either a `stimulus` or an `order`. `label` has several columns where
    answers stand side by side, and `system` where the user has given several.
    """
    given = table.given_columns
    all_given = [name for names in given.values() for name in names]
    if all_given and all(name.isdecimal() for name in all_given) and isinstance(table.path, str | Path):
        if not ("label" in given and ("stimulus" in given or "order" in given)):
            raise InputError("A file with no header needs a column number for `stimulus` and for `label`.")
        sheet = read_sheet_without_header(table.path, max(map(int, all_given)), table.sheet)
    else:
        sheet = _read_under_header(table, all_given)
    roles = {role: [sheet.column(name).name for name in names] for role, names in given.items()}
    taken = [name for names in roles.values() for name in names]
    taken += [sheet.column(name).name for name in table.pooled_columns]
    if repeated := [name for name in taken if taken.count(name) > 1]:
        raise InputError(f"{sheet.name}: the column {repeated[0]!r} has been given two roles.")
    free = [column.name for column in sheet.columns if column.name not in taken]
    for role in USUAL_HEADERS:
        if role in roles or (role in ("stimulus", "order") and {"stimulus", "order"} & roles.keys()):
            continue
        found = _usual_columns(role, free)
        if len(found) > 1 and role not in ("system", "speaker"):
            raise InputError(
                f"{sheet.name} has several columns that could hold the {role}: {listed(map(repr, found))}. "
                f"Choose one, as in {option(role, found[0])}. {SAME_OPTIONS}"
            )
        if found:
            roles[role] = found[:1]
    if "label" not in roles and (numbered := _numbered_columns(free)):
        roles["label"] = numbered
    if "label" not in roles or not {"stimulus", "order"} & roles.keys():
        raise InputError(f"{sheet.name} needs one column for the stimulus and another for the label.")
    return sheet, roles


def _read_under_header(table: NamingTable, all_given: list[str]) -> Sheet:
    given = table.given_columns

    def is_header(cells: list[str]) -> list[str] | None:
        has_given = set(map(fold, all_given)) <= set(map(fold, cells))
        has_stimulus = any(role in given or _usual_columns(role, cells) for role in ("stimulus", "order"))
        has_label = "label" in given or _usual_columns("label", cells) or _numbered_columns(cells)
        return cells if has_given and has_stimulus and has_label else None

    needed = list(all_given)
    if not {"stimulus", "order"} & given.keys():
        needed.append("stimulus")
    if "label" not in given:
        needed.append("label")
    advice = (
        "Say which columns hold them, as in --column stimulus=NAME --column label=NAME. "
        f"In a file with no header, NAME is a number from 1. {SAME_OPTIONS}"
    )
    return read_sheet(table.path, needed, is_header, table.sheet, advice)


def _usual_columns(role: str, names: Sequence[str]) -> list[str]:
    """The columns whose headers suggest this role."""
    exact = [name for name in names if fold(name) == role]
    return exact or [name for name in names if re.fullmatch(USUAL_HEADERS[role], fold(name))]


def _numbered_columns(names: Sequence[str]) -> list[str]:
    """The columns of answers that stand side by side, under the headers 0, 1, 2 and so on."""
    numbered = [name for name in names if name.isdecimal()]
    return numbered if len(numbered) > 1 else []
