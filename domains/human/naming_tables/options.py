"""What a user may say about a naming table, on the command line, in a study file or in Python."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import field, frozen

from domains.errors import InputError, unknown
from domains.sheets import DataFrameLike

ROLES = ("stimulus", "order", "label", "count", "system", "chain", "generation", "speaker")
SAME_OPTIONS = "In a study file or a NamingTable, the options are `columns`, `pool` and `missing`."


def _texts(value: str | int | Sequence[str | int]) -> list[str]:
    return [str(value)] if isinstance(value, str | int) else [str(each) for each in value]


@frozen(eq=False)
class NamingTable:
    """A naming table at `path` (or a DataFrame), and how to read it.

    `columns` gives the column for any of `ROLES`: its header, or its number from 1 in a file with no header.
    `system` and `label` may be lists. `pool` names columns whose rows are to be added together. `missing` has
    the marks that stand for no answer; "" says that there is none. `sheet` picks a worksheet, and
    `name` replaces the file's name in the results. For example:

        NamingTable("term.txt", columns={"system": 1, "speaker": 2, "stimulus": 3, "label": 4}, missing="*")
    """

    path: Path | DataFrameLike
    columns: Mapping[str, str | int | Sequence[str | int]] = field(factory=dict, kw_only=True)
    pool: str | int | Sequence[str | int] = field(default=(), kw_only=True)
    missing: str | int | Sequence[str | int] | None = field(default=None, kw_only=True)
    sheet: str | None = field(default=None, kw_only=True)
    name: str | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for role, names in self.given_columns.items():
            if role not in ROLES:
                raise unknown("column role", role, ROLES)
            if not names or (len(names) > 1 and role not in ("system", "label")):
                raise InputError(
                    f"The role {role!r} takes one column. Only `system` and `label` may have several."
                )
        if "stimulus" in self.columns and "order" in self.columns:
            raise InputError("A table names its stimuli by `stimulus` or by `order`, not by both.")

    @property
    def given_columns(self) -> dict[str, list[str]]:
        return {role: _texts(names) for role, names in self.columns.items()}

    @property
    def pooled_columns(self) -> list[str]:
        return _texts(self.pool)

    @property
    def missing_marks(self) -> list[str] | None:
        """None if the user has said nothing about them."""
        return None if self.missing is None else _texts(self.missing)

    @property
    def title(self) -> str:
        """What the table is called in the results."""
        if self.name:
            return self.name
        return Path(self.path).stem if isinstance(self.path, str | Path) else "table"


def option(name: str, value: str) -> str:
    """Spell an option for a message, as it is typed on the command line. A role is given with --column."""
    if name in ROLES:
        name, value = "column", f"{name}={value}"
    return f"--{name} {value}" if re.fullmatch(r"[\w=]+", value) else f'--{name} "{value}"'
