"""Load a reference or a need from what a user gives: a built-in name, or a table of their own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from domains.base import Geometry
from domains.colors import WCSColors
from domains.errors import InputError, listed, unknown
from domains.human import downloads
from domains.human.naming_tables import NamingTable, read_answers
from domains.human.published import PUBLISHED
from domains.human.reference import Reference
from domains.human.stimulus_names import chip_positions, find_stimuli
from domains.sheets import DataFrameLike, read_sheet
from domains.stimuli import Floats

ReferenceSource: TypeAlias = str | Path | NamingTable | Mapping[str, Any] | DataFrameLike

# The needs that have names, with the words that complete "The need was ...".
NEEDS = {
    "published": "the prior of Zaslavsky et al. (2018)",
    "uniform": "uniform",
    "domain": "the domain's own",
}


def _is_mistyped_name(source: object) -> bool:
    """Whether a source that is not built in looks like a name, and not like the path of a file."""
    return isinstance(source, str) and not Path(source).suffix and not Path(source).is_file()


def as_naming_table(source: ReferenceSource) -> NamingTable | None:
    """The naming table that a source stands for, or None if it is a published reference."""
    if isinstance(source, NamingTable):
        return source
    if isinstance(source, Mapping):
        return NamingTable(**source)
    if isinstance(source, str) and source in PUBLISHED:
        return None
    if _is_mistyped_name(source):
        raise InputError(f"{unknown('reference', source, PUBLISHED)} Or give the path of a naming table.")
    return NamingTable(Path(source) if isinstance(source, str) else source)


def load_reference(source: ReferenceSource, geometry: Geometry) -> Reference:
    """Load a published reference by name, or a naming table."""
    if table := as_naming_table(source):
        return read_answers(table, geometry).by_system()
    publication = PUBLISHED[str(source)]
    kind = publication.domain.kind
    if kind != geometry.kind:
        raise InputError(f"The reference {source!r} belongs to the domain {kind!r}, not {geometry.kind!r}.")
    return publication.load()


def need_of(geometry: Geometry, source: str | Path) -> Floats:
    """The probability (n,) that each stimulus is talked about: one of `NEEDS`, or a table's path."""
    weights = np.ones(len(geometry.ids))
    if source == "published":
        if geometry.kind != WCSColors.kind:
            raise InputError('need = "published" is the prior for colour, and fits no other domain.')
        weights[chip_positions()] = np.load(downloads.COLOR_NEED.fetch())[:, 0]
    elif source == "domain":
        if geometry.weights is None:
            raise InputError('need = "domain" takes the domain\'s own need, and this domain has none.')
        weights = geometry.weights
    elif source != "uniform":
        if _is_mistyped_name(source):
            raise InputError(f"{unknown('need', source, NEEDS)} Or give the path of a table.")
        weights = _read_need_table(Path(source), geometry)
    if (weights < 0).any() or not 0 < weights.sum() < np.inf:
        raise InputError("A need is never negative, and at least one stimulus has some.")
    return weights / weights.sum()


def _read_need_table(path: Path, geometry: Geometry) -> Floats:
    """The weights (n,) in a table with the columns `stimulus` and `need`, in the domain's order."""
    sheet = read_sheet(path, ["stimulus", "need"])
    stimuli = find_stimuli(sheet.texts("stimulus"), geometry, path)
    rows_of_stimulus = np.bincount(stimuli, minlength=len(geometry.ids))
    if (rows_of_stimulus != 1).any():
        ids = listed(np.array(geometry.ids)[rows_of_stimulus != 1])
        raise InputError(f"{path} must have one row a stimulus, and has none or several for {ids}.")
    return sheet.numbers(["need"])[np.argsort(stimuli), 0]
