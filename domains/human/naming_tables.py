"""Read a user's naming table: which words people, or models, gave to which stimuli."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from domains.base import Geometry
from domains.errors import InputError, listed, refuse_near_duplicates
from domains.human.reference import Reference, count_answers
from domains.human.stimulus_names import find_stimuli, whole_number
from domains.sheets import Sheet, fold, read_sheet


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
        cells = [places.get(whole_number(cell) or 0, f"order {cell}") for cell in sheet.texts("order")]
    columns = [position for position, name in enumerate(sheet.header) if name.isdigit()]
    pairs = [(cell, row[i]) for cell, row in zip(cells, sheet.rows, strict=True) for i in columns if row[i]]
    if all(re.fullmatch(r"[\d.,]+", label) for _, label in pairs):
        raise InputError(
            f"{sheet.path} has only numbers under its numbered columns, which may be labels or counts. "
            "Give it the columns stimulus, label and, for counts, count."
        )
    return [cell for cell, _ in pairs], [label for _, label in pairs]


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
    refuse_near_duplicates(path, "systems", {("", name) for name in names})
    refuse_near_duplicates(path, "labels", set(zip(systems, labels, strict=True)))
    stimuli = find_stimuli(cells, geometry, path)
    table, words = count_answers(
        [names[name] for name in systems], stimuli, labels, counts, len(geometry.ids)
    )
    totals = table.sum(axis=2, keepdims=True)
    for name, named in zip(names, totals[:, :, 0] > 0, strict=True):
        if not named.all():
            missing = listed(np.array(geometry.ids)[~named])
            raise InputError(f"{path}: the system {name!r} has no label for the stimuli {missing}.")
    table /= totals
    return Reference(path.stem, tuple(names), table, words=words)
