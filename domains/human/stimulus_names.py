"""Find the stimuli that a user's table names: by id, by place in the domain, or by WCS chip number."""

import re
import zipfile
from collections.abc import Sequence
from functools import cache

import numpy as np

from domains.base import Geometry
from domains.colors import WCSColors
from domains.errors import InputError, listed
from domains.human.downloads import WCS_ARCHIVE
from domains.sheets import composed, visible
from domains.stimuli import Integers


@cache
def chip_codes() -> dict[int, str]:
    """The grid code of each of the survey's chip numbers, which are not in grid order."""
    with zipfile.ZipFile(WCS_ARCHIVE.fetch()) as archive:
        rows = map(str.split, archive.read("WCS-Data-20110316/chip.txt").decode().splitlines())
        return {int(number): code for number, _, _, code in rows}


def chip_positions() -> Integers:
    """The position in grid order of chip numbers 1 to 330."""
    position = {code: index for index, code in enumerate(WCSColors().ids)}
    return np.array([position[code] for _, code in sorted(chip_codes().items())])


def whole_number(text: str) -> int | None:
    """The whole number that a cell holds, which a spreadsheet may have written as 12.0 or 12,00."""
    match = re.fullmatch(r"(\d{1,9})([.,]0{1,2})?", text)
    return int(match[1]) if match else None


def find_stimuli(cells: Sequence[str], geometry: Geometry, table_name: object) -> Integers:
    """The position of the stimulus that each cell names: by id in any letter case, or by WCS chip number."""
    by_id = {visible(composed(id_)): index for index, id_ in enumerate(geometry.ids)}
    # Two ids that differ only in letter case must be spelled exactly, so their common form finds nothing.
    by_lower_case: dict[str, int | None] = {}
    for id_, index in by_id.items():
        by_lower_case[id_.casefold()] = None if id_.casefold() in by_lower_case else index

    def find(cell: str) -> int | None:
        if geometry.kind == WCSColors.kind:
            if (number := whole_number(cell)) is not None:
                return by_id.get(chip_codes().get(number, ""))
            cell = re.sub(r"^([A-Ja-j]) ?0?(?=\d)", r"\1", cell)  # "F 7" and "F07" are F7
        return by_id.get(cell, by_lower_case.get(cell.casefold()))

    found = {cell: find(visible(cell)) for cell in dict.fromkeys(cells)}
    if not_found := [repr(cell) for cell, index in found.items() if index is None]:
        raise InputError(
            f"{table_name} has unknown stimuli: {listed(not_found)}. "
            f"The domain's are {listed(geometry.ids, 4)}."
        )
    return np.array([found[cell] for cell in cells], dtype=np.intp)


def find_places(cells: Sequence[str], geometry: Geometry, table_name: object) -> Integers:
    """The position of the stimulus that each cell names by its place in the domain's order, from 1."""
    places = [whole_number(visible(cell)) or 0 for cell in cells]
    size = len(geometry.ids)
    if wrong := [repr(cell) for cell, place in zip(cells, places, strict=True) if not 1 <= place <= size]:
        raise InputError(
            f"{table_name}: `order` is a place in the domain, from 1 to {size}, not {listed(wrong)}."
        )
    return np.array(places, dtype=np.intp) - 1
