"""What every domain provides: stimuli for learners, and a geometry for scoring."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike, NDArray

from domains.description import Description
from domains.errors import InputError, listed, unknown
from domains.pictures import DEFAULT_MAX_SIDE, Picture
from domains.stimuli import PAPER_DECIMALS, Floats, Integers, Stimuli, format_numbers
from domains.transform import Transform

MAX_STIMULI = 3000
NOT_THE_PAPERS_DOMAIN = "The domain is not one of the paper's two, which are WCS colours and Shepard circles."


def check_size(count: int) -> None:
    """Refuse a domain too small to partition, or too large for its bound to be solved."""
    if not 2 <= count <= MAX_STIMULI:
        raise InputError(f"A domain holds from 2 to {MAX_STIMULI:,} stimuli, and this one has {count:,}.")


@frozen(eq=False, kw_only=True)
class Geometry:
    """All that scores and figures need of a domain of n stimuli.

    A run stores these fields by name, so a new one needs a default and a value that is JSON or an array.
    """

    kind: str
    ids: tuple[str, ...]
    coordinates: Floats | None = None  # (n, d)
    similarity: Floats | None = (
        None  # where given, its rows are the meanings: (n, n), or (n, f) over features
    )
    sigma: float | None = None
    weights: Floats | None = None  # (n,) the domain's own need, unnormalised
    grid: Integers | None = None  # (n, 2) row and column in a mode map
    colors: Floats | None = None  # (n, 3) sRGB
    rotations: Integers | None = None  # (r, n) the stimulus whose label each takes, for shifts 1 to r
    meanings_over_features: bool = False  # whether the columns of `similarity` are features, and not stimuli
    coordinate_names: tuple[str, ...] = ()  # for the axes of a map

    def restricted_to(self, stimuli: Integers) -> "Geometry":
        """The geometry of a table domain that holds only the stimuli at these positions."""

        def rows(values: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if values is None else values[stimuli]

        similarity = rows(self.similarity)
        if similarity is not None and not self.meanings_over_features:
            similarity = similarity[:, stimuli]
        return evolve(
            self,
            kind="table",
            ids=tuple(self.ids[position] for position in stimuli),
            coordinates=rows(self.coordinates),
            similarity=similarity,
            weights=rows(self.weights),
            grid=rows(self.grid),
            colors=rows(self.colors),
            rotations=None,  # a rotation would move labels on to stimuli that are not here
        )


class Domain:
    """A set of n stimuli.

    A subclass sets `ids`, `coordinates` (n, d) and `sigma`, the width of a meaning in those coordinates.
    The other attributes are optional, and `Geometry` says what each holds.
    """

    kind: str = "custom"
    ids: Sequence[str]
    coordinates: ArrayLike | None = None
    coordinate_names: Sequence[str] = ()
    sigma: float | None = None
    similarity: ArrayLike | None = None  # (n, n), in place of `sigma`
    meanings: ArrayLike | None = None  # (n, f), how much each stimulus has each feature, in place of `sigma`
    weights: ArrayLike | None = None
    grid: ArrayLike | None = None
    colors: ArrayLike | None = None
    rotations: ArrayLike | None = None

    shows: tuple[str, ...] = ("numbers",)  # the ways in which the stimuli can be presented
    show: str = "numbers"  # the way that is used unless an agent asks for another
    max_image_side: int = DEFAULT_MAX_SIDE  # in pixels; a larger image file is reduced to this
    # Defaults for a study on this domain.
    vocabulary_sizes: tuple[int, ...] = (2, 3, 4)
    references: tuple[str, ...] = ()
    naming_labels: tuple[str, ...] | None = None

    @property
    def default_need(self) -> str:
        """The name of the need distribution that applies unless `[scoring]` gives another."""
        return "uniform" if self.weights is None else "domain"

    def describe(self) -> Description:
        """The text names the stimuli, without their number. It completes "Each agent named the 330 ..."."""
        return Description(f"stimuli of the domain {type(self).__name__}", departures=[NOT_THE_PAPERS_DOMAIN])

    def feature_values(self, show: str) -> ArrayLike | None:
        """The (n, f) numbers that a numeric learner sees."""
        return self.coordinates

    def appearance(self, show: str) -> Floats | Sequence[str | Picture] | None:
        """What stands in a prompt: texts, pictures or (n, f) numbers. None prints the features."""
        return None

    @cached_property
    def geometry(self) -> Geometry:
        """The domain's attributes, checked and frozen."""
        name = type(self).__name__
        if not hasattr(self, "ids"):
            raise InputError(f"The domain {name} must set `ids`, one name a stimulus.")
        ids = tuple(map(str, self.ids))
        check_size(len(ids))
        if repeated := [id_ for id_, count in Counter(ids).items() if count > 1]:
            raise InputError(f"Stimulus ids must differ, but these repeat: {listed(repeated)}.")
        similarity = self._meaning_rows()
        if similarity is None and self.coordinates is None:
            raise InputError(f"The domain {name} needs `coordinates`, `similarity` or `meanings`.")
        weights = self._checked_rows("weights", self.weights, 1)
        grid = self._checked_rows("grid", self.grid, 2)
        if grid is not None and ((grid % 1).any() or len(np.unique(grid, axis=0)) < len(grid)):
            raise InputError("A grid gives each stimulus its own row and column, as whole numbers.")
        return Geometry(
            kind=self.kind,
            ids=ids,
            coordinates=self._checked_rows("coordinates", self.coordinates),
            coordinate_names=tuple(self.coordinate_names),
            similarity=similarity,
            meanings_over_features=self.meanings is not None,
            sigma=self.sigma,
            weights=None if weights is None else weights[:, 0],
            grid=None if grid is None else (grid - grid.min(axis=0)).astype(np.intp),
            colors=self._checked_rows("colors", self.colors, 3),
            rotations=None if self.rotations is None else np.asarray(self.rotations, np.intp),
        )

    def _meaning_rows(self) -> Floats | None:
        """Whichever of `similarity` and `meanings` is set, checked."""
        if self.similarity is not None and self.meanings is not None:
            raise InputError("A domain has `similarity` or `meanings`, not both.")
        if self.meanings is None:
            name, rows = "similarity", self._checked_rows("similarity", self.similarity, len(self.ids))
        else:
            name, rows = "meanings", self._checked_rows("meanings", self.meanings)
        if rows is None:
            return None
        if (is_wrong := (rows < 0).any(axis=1) | (rows.sum(axis=1) == 0)).any():
            raise InputError(
                f"A {name} matrix has no negative entry, and a positive one in each row. "
                f"That is not so for {listed(np.array(self.ids)[is_wrong])}."
            )
        if name == "similarity" and not rows.diagonal().any():
            raise InputError("The similarity matrix is 0 on its diagonal, so it looks like distances.")
        return rows

    def stimuli(
        self, show: str | None = None, transform: Transform | None = None, decimals: int = PAPER_DECIMALS
    ) -> Stimuli:
        """Present the stimuli in one of `shows` (by default `show`). Only what is shown is rounded."""
        show = show or self.show
        if show not in self.shows:
            raise unknown("show", show, self.shows)
        geometry = self.geometry
        no_columns = np.empty((len(geometry.ids), 0))
        features = self._checked_rows("features", self.feature_values(show))
        if features is None:
            features = no_columns
        appearance = self.appearance(show)
        shown = features if appearance is None else appearance
        if len(shown) != len(geometry.ids) or shown is no_columns:
            raise InputError(f"The domain {type(self).__name__} must have one {show!r} for each stimulus.")
        if transform is not None:
            if not isinstance(shown, np.ndarray):
                raise InputError(f"A transform changes numbers, so it cannot go with show = {show!r}.")
            features, shown = transform(features), transform(shown)
        features.flags.writeable = False
        if isinstance(shown, np.ndarray):
            shown = [format_numbers(row, decimals) for row in shown]
        elif decimals != PAPER_DECIMALS:
            raise InputError(f"wording.decimals rounds numbers, so it cannot go with show = {show!r}.")
        else:
            side = self.max_image_side
            shown = [each.ready_for_models(side) if isinstance(each, Picture) else each for each in shown]
        coordinates = no_columns if geometry.coordinates is None else geometry.coordinates
        return Stimuli(geometry.ids, shown, features, coordinates)

    def _checked_rows(self, name: str, values: ArrayLike | None, width: int | None = None) -> Floats | None:
        """Check that `values` has a finite row for each stimulus, and return a read-only copy."""
        if values is None:
            return None
        rows = np.array(values, dtype=float)
        rows = rows[:, None] if rows.ndim == 1 else rows
        wanted = (len(self.ids), width or "any")
        if rows.ndim != 2 or len(rows) != len(self.ids) or width not in (None, rows.shape[1]):
            raise InputError(f"The domain's {name} must have shape {wanted}, not {rows.shape}.")
        if not np.isfinite(rows).all():
            raise InputError(f"The domain's {name} must be finite numbers.")
        rows.flags.writeable = False
        return rows
