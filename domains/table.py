"""A user's own domain, read from one table."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from domains.base import NOT_THE_PAPERS_DOMAIN, Domain, check_size
from domains.description import Description
from domains.errors import InputError, listed
from domains.pictures import DEFAULT_MAX_SIDE, Picture
from domains.sheets import Column, Sheet, fold, read_sheet, refuse_uncertain_letters
from domains.sheets.text import NUMBER, REMARK_HEADERS, ROW_NUMBER_HEADERS
from domains.stimuli import Floats

SUMMARY_NAMES = ("total", "totals", "grand_total", "sum", "mean", "average")


class TableDomain(Domain):
    """One row a stimulus. Most settings name columns of the table at `path`.

    A learner is shown the `features` as `numbers`, the `text` column, or the `image` file (relative to
    the table). Scores use `coordinates` (by default the features) with `sigma`, or else a second table
    with the `id` column: `similarity` has a column for each stimulus, and `meanings` one for each feature.
    """

    kind = "table"

    def __init__(
        self,
        path: Path,
        *,
        id: str,
        features: Sequence[str] = (),
        coordinates: Sequence[str] = (),
        sigma: float | None = None,
        similarity: Path | None = None,
        meanings: Path | None = None,
        text: str | None = None,
        image: str | None = None,
        need: str | None = None,
        grid: tuple[str, str] | None = None,
        show: str | None = None,
        max_image_side: int = DEFAULT_MAX_SIDE,
    ) -> None:
        if max_image_side < 1:
            raise InputError(f"max_image_side is a number of pixels, at least 1, not {max_image_side}.")
        self.max_image_side = max_image_side
        if isinstance(features, str) or isinstance(coordinates, str):
            raise InputError('`features` and `coordinates` are lists of columns, such as ["height"].')
        displays = {"numbers": features, "text": text, "image": image}
        self.shows = tuple(name for name, columns in displays.items() if columns)
        if not self.shows:
            raise InputError("A table domain needs something to show: set `features`, `text` or `image`.")
        self.show, self.sigma = show or self.shows[0], sigma
        columns = [id, *features, *coordinates, *(grid or ()), *filter(None, (text, image, need))]
        sheet = read_sheet(path, list(dict.fromkeys(columns)))
        check_size(len(sheet))
        self.ids = sheet.texts(id)
        self._features = sheet.numbers(features) if features else None
        self._texts = sheet.texts(text) if text else []
        refuse_uncertain_letters(path, self._texts, sheet.assumed_encoding)
        self.image_files = [Path(path).parent / name for name in sheet.texts(image)] if image else []
        self.coordinates = sheet.numbers(coordinates) if coordinates else self._features
        self.coordinate_names = coordinates or features
        self.weights = sheet.numbers([need]) if need else None
        _refuse_row_of_totals(sheet, self.ids[-1], [*features, *coordinates, *filter(None, [need])])
        self.grid = sheet.numbers(grid) if grid else None
        self.similarity = self._read_similarity(Path(similarity), id) if similarity else None
        self.meanings = None
        if meanings:
            is_same_table = Path(meanings).resolve() == Path(path).resolve()
            other_roles = [*(grid or ()), *filter(None, (text, image, need))] if is_same_table else []
            self.meanings = self._read_meanings(Path(meanings), id, other_roles)
        self._table_name = Path(path).name
        self._columns_used = {
            "features": features,
            "coordinates": coordinates,
            "descriptions": [text] if text else [],
            "images": [image] if image else [],
            "need": [need] if need else [],
        }

    def describe(self) -> Description:
        used = [f"{role}: {listed(columns)}" for role, columns in self._columns_used.items() if columns]
        if self.image_files:
            used.append(f"any larger image was reduced to {self.max_image_side:,} pixels a side")
        return Description(
            f"stimuli of the table {self._table_name} ({'; '.join(used)})", departures=[NOT_THE_PAPERS_DOMAIN]
        )

    def _read_similarity(self, path: Path, id: str) -> Floats:
        wanted = set(map(fold, self.ids))

        def with_corner(cells: list[str]) -> list[str] | None:
            """The corner above the row names may be empty, absent or named otherwise."""
            names = [cell for cell in cells if fold(cell) in wanted]
            return [id, *cells[cells.index(names[0]) :]] if len(names) >= len(wanted) else None

        advice = "If its columns are features and not stimuli, give it as `meanings`, not as `similarity`."
        sheet = read_sheet(path, [id, *self.ids], with_corner, advice=advice)
        return self._rows_in_order(sheet, id, self.ids)

    def _read_meanings(self, path: Path, id: str, other_roles: Sequence[str]) -> Floats:
        sheet = read_sheet(path, [id])
        not_features = {"", *map(fold, [id, *other_roles])}
        features = [
            column.name
            for column in sheet.columns
            if fold(column.name) not in not_features and not _holds_remarks(column)
        ]
        if len(features) < 2:
            raise InputError(f"{path} needs the column {id!r} and at least two columns of features.")
        _refuse_row_of_totals(sheet, sheet.texts(id)[-1], features)
        _refuse_columns_that_are_no_features(sheet, features)
        return self._rows_in_order(sheet, id, features)

    def _rows_in_order(self, sheet: Sheet, id: str, columns: Sequence[str]) -> Floats:
        """These columns of a second table, with its rows in the order of this domain's stimuli."""
        names = sheet.texts(id)
        if sorted(names) != sorted(self.ids):
            odd = listed(sorted(set(names) ^ set(self.ids))) or "repeated rows"
            raise InputError(f"{sheet.name} must have one row for each stimulus. It differs in: {odd}.")
        row = {name: position for position, name in enumerate(names)}
        return sheet.numbers(columns)[[row[id_] for id_ in self.ids]]

    def feature_values(self, show: str) -> Floats | None:
        return self._features

    def appearance(self, show: str) -> Sequence[str | Picture] | None:
        if show == "image":
            return [Picture(path.read_bytes, name=str(path)) for path in self.image_files]
        return self._texts if show == "text" else None


def _holds_remarks(column: Column) -> bool:
    """A column headed "notes" is a feature if it holds numbers, as it may for chords."""
    return bool(re.fullmatch(REMARK_HEADERS, fold(column.name))) and not any(
        map(NUMBER.fullmatch, column.values)
    )


def _refuse_row_of_totals(sheet: Sheet, last_id: str, columns: Sequence[str]) -> None:
    """A spreadsheet's last row often sums up the others, and would pass for one more stimulus."""
    if not columns or len(sheet) < 3 or fold(last_id).rstrip(":") not in SUMMARY_NAMES:
        return
    numbers = sheet.numbers(columns)
    above, last = numbers[:-1], numbers[-1]
    if np.isclose(last, [above.sum(axis=0), above.mean(axis=0)], rtol=0.01).any():
        raise InputError(
            f"{sheet.name}, line {sheet.lines[-1]}: the row {last_id!r} seems to sum up the others. "
            "Delete it or, if it is a stimulus, move it up."
        )


def _refuse_columns_that_are_no_features(sheet: Sheet, features: Sequence[str]) -> None:
    """Every column of a table of meanings counts, so row numbers or totals would change all the scores."""
    for name in features:
        if _numbers_the_rows(sheet, name):
            role = "number the rows"
        elif _sums_up_the_others(sheet, name, features):
            role = "sum up the others"
        else:
            continue
        raise InputError(
            f"{sheet.name}: the column {name!r} seems to {role}. Delete it or, if it is a feature, rename it."
        )


def _numbers_the_rows(sheet: Sheet, name: str) -> bool:
    # "number" is not among the shared headers, since in a naming table it may be a count.
    if not re.fullmatch(f"{ROW_NUMBER_HEADERS}|number", fold(name)):
        return False
    return bool((np.diff(np.sort(sheet.numbers([name])[:, 0])) == 1).all())


def _sums_up_the_others(sheet: Sheet, name: str, features: Sequence[str]) -> bool:
    if fold(name).rstrip(":") not in SUMMARY_NAMES:
        return False
    column, others = sheet.numbers([name])[:, 0], sheet.numbers([each for each in features if each != name])
    return any(np.allclose(column, each, rtol=0.01) for each in (others.sum(axis=1), others.mean(axis=1)))
