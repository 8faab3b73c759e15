"""Naming data: which words people, or models, gave to which stimuli."""

import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from domains.base import Geometry
from domains.data import WCS_ARCHIVE
from domains.errors import InputError, listed
from domains.sheets import Sheet, composed, fold, read_sheet
from domains.stimuli import Floats, Integers

MAX_CELLS = 250_000_000


@frozen(eq=False)
class Reference:
    """Named systems: `encoders` (S, n, w) holds q(word | stimulus), padded with unused words.

    Human chains also say which `chains` (S,) and `generations` (S,) their systems belong to.
    """

    name: str
    names: tuple[str, ...]
    encoders: Floats
    chains: Integers | None = None
    generations: Integers | None = None
    words: Sequence[Sequence[str]] = ()  # of a naming table: each system's, in the order of its columns

    @property
    def final(self) -> Integers:
        """The systems that alignment is taken with: the last of each chain, or else all."""
        if self.chains is None:
            return np.arange(len(self.names))
        return np.flatnonzero(np.append(self.chains[1:] != self.chains[:-1], True))


def tally(
    systems: ArrayLike, stimuli: ArrayLike, labels: ArrayLike, counts: ArrayLike, size: int
) -> tuple[Floats, list[list[Any]]]:
    """Count responses into (S, size, w). Systems and stimuli are indices. Also list each one's words."""
    import pandas as pd

    systems = np.asarray(systems)
    codes, distinct = pd.factorize(pd.Series(labels))
    pairs, words = np.unique(systems * len(distinct) + codes, return_inverse=True)
    words -= np.searchsorted(pairs, systems * len(distinct))
    shape = (int(systems.max()) + 1, size, int(words.max()) + 1)
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise InputError(
            f"{shape[0]:,} systems of {size:,} stimuli and up to {shape[2]:,} words pass the limit of "
            f"{MAX_CELLS:,} cells. Split the table by system."
        )
    table = np.zeros(shape)
    np.add.at(table, (systems, np.asarray(stimuli), words), counts)
    firsts = np.searchsorted(pairs, np.arange(1, shape[0]) * len(distinct))
    return table, [list(distinct[own]) for own in np.split(pairs % len(distinct), firsts)]


@cache
def chip_codes() -> dict[int, str]:
    """The survey's chip numbers, which are not in grid order, and their grid codes."""
    with zipfile.ZipFile(WCS_ARCHIVE.fetch()) as archive:
        rows = map(str.split, archive.read("WCS-Data-20110316/chip.txt").decode().splitlines())
        return {int(number): code for number, _, _, code in rows}


def _whole(text: str) -> int | None:
    return int(match[1]) if (match := re.fullmatch(r"(\d{1,9})([.,]0{1,2})?", text)) else None


def locate(cells: Sequence[str], geometry: Geometry, path: Path) -> Integers:
    """The index of the stimulus that each cell names: by id in any case, or by WCS chip number."""
    exact = {composed(id_): index for index, id_ in enumerate(geometry.ids)}
    folded: dict[str, int | None] = {}
    for id_, index in exact.items():
        folded[id_.casefold()] = None if id_.casefold() in folded else index

    def find(cell: str) -> int | None:
        if geometry.kind == "wcs":
            if (number := _whole(cell)) is not None:
                return exact.get(chip_codes().get(number, ""))
            cell = re.sub(r"^([A-Ja-j]) ?0?(?=\d)", r"\1", cell)
        return exact.get(cell, folded.get(cell.casefold()))

    found = {cell: find(cell) for cell in dict.fromkeys(cells)}
    if strange := [repr(cell) for cell, index in found.items() if index is None]:
        raise InputError(
            f"{path} has unknown stimuli: {listed(strange)}. The domain's are {listed(geometry.ids, 4)}."
        )
    return np.array([found[cell] for cell in cells], dtype=np.intp)


def _wide_header(cells: list[str]) -> list[str] | None:
    """The cells, if they are `stimulus` or `order`, and a numbered column for each answer."""
    names = set(map(fold, cells))
    keys = names & {"stimulus", "order"}
    is_wide = len(keys) == 1 and len(names) > 2 and all(name.isdigit() for name in names - keys - {""})
    return cells if is_wide else None


def _wide_responses(sheet: Sheet, geometry: Geometry) -> tuple[list[str], list[str]]:
    if "stimulus" in sheet:
        cells = sheet.texts("stimulus")
    else:
        places = dict(enumerate(geometry.ids, start=1))
        cells = [places.get(_whole(cell) or 0, f"order {cell}") for cell in sheet.texts("order")]
    columns = [position for position, name in enumerate(sheet.header) if name.isdigit()]
    pairs = [(cell, row[i]) for cell, row in zip(cells, sheet.rows, strict=True) for i in columns if row[i]]
    if all(re.fullmatch(r"[\d.,]+", label) for _, label in pairs):
        raise InputError(
            f"{sheet.path} has only numbers under its numbered columns, which may be labels or counts. "
            "Give it the columns stimulus, label and, for counts, count."
        )
    return [cell for cell, _ in pairs], [label for _, label in pairs]


def refuse_twins(whose: object, what: str, pairs: Iterable[tuple[str, str]]) -> None:
    """Refuse two texts of one scope, given as (scope, text), that are most likely one word typed twice."""
    seen: dict[tuple[str, str], str] = {}
    for scope, text in sorted(pairs):
        bare = unicodedata.normalize("NFKC", text).casefold().rstrip(".") or text
        if (twin := seen.setdefault((scope, bare), text)) != text:
            raise InputError(
                f"{whose} has the {what} {twin!r} and {text!r}, which differ only in letter case or form. "
                "Spell them alike if they are one, or rename one if they are two."
            )


def _refuse_near_misses(sheet: Sheet) -> None:
    """An ignored `counts` or `systems` column would change every score without a word."""
    synonyms = {
        "count": ("counts", "n", "freq", "frequency"),
        "system": ("systems", "language", "languages", "lang"),
    }
    for column, names in synonyms.items():
        if column not in sheet and (near := next((name for name in names if name in sheet), None)):
            raise InputError(
                f"{sheet.path} has a column {near!r} and none named {column!r}. "
                f"Rename it {column!r} to use it, or remove it."
            )


def read_naming_table(source: str | Path, geometry: Geometry) -> Reference:
    """Read `stimulus, label`, with optional `count` and `system`, as response frequencies."""
    sheet = read_sheet(source, ["stimulus", "label"], also=_wide_header)
    path = sheet.path
    _refuse_near_misses(sheet)
    if "label" in sheet:
        cells, labels = sheet.texts("stimulus"), sheet.texts("label")
    else:
        cells, labels = _wide_responses(sheet, geometry)
    if not labels:
        raise InputError(f"{path} holds no labels.")
    tidy: Callable[[str], str] = cache(lambda text: " ".join(text.split()))
    labels = list(map(tidy, labels))
    systems = list(map(tidy, sheet.texts("system"))) if "system" in sheet else [path.stem] * len(labels)
    counts = sheet.numbers(["count"])[:, 0] if "count" in sheet else np.ones(len(labels))
    if (wrong := ~(np.isfinite(counts) & (counts >= 0))).any():
        raise InputError(f"{path}, line {sheet.lines[int(wrong.argmax())]}: a count must be 0 or more.")
    names = {name: index for index, name in enumerate(dict.fromkeys(systems))}
    refuse_twins(path, "systems", {("", name) for name in names})
    refuse_twins(path, "labels", set(zip(systems, labels, strict=True)))
    stimuli = locate(cells, geometry, path)
    table, words = tally([names[name] for name in systems], stimuli, labels, counts, len(geometry.ids))
    totals = table.sum(axis=2, keepdims=True)
    for name, named in zip(names, totals[:, :, 0] > 0, strict=True):
        if not named.all():
            missing = listed(np.array(geometry.ids)[~named])
            raise InputError(f"{path}: the system {name!r} has no label for the stimuli {missing}.")
    table /= totals
    return Reference(path.stem, tuple(names), table, words=words)
