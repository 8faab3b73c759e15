"""Where each stimulus stands in a map, and the colour of each word there."""

import colorsys
from functools import cached_property
from typing import Self

import numpy as np
from attrs import frozen
from matplotlib.colors import to_rgb

from domains import Geometry, ShepardCircles, WCSColors
from domains.stimuli import Floats, Integers
from simulation.analysis.scorer import Scorer
from simulation.reporting.comparison import evenly_spaced
from simulation.reporting.figures.style import COLORS

NEUTRAL_GAP = 0.6
D65_WHITE = np.array([0.95047, 1.0, 1.08883])
XYZ_TO_SRGB = np.array([[3.2405, -1.5372, -0.4985], [-0.9693, 1.8760, 0.0416], [0.0557, -0.2040, 1.0573]])
# Neighbours in this order differ in lightness as well as in hue.
WORD_COLORS = (*(COLORS[i] for i in (0, 4, 2, 3, 6, 5, 1, 7)), "#f0e442", "#999999", "#117733", "#222222")


@frozen
class MapAxis:
    """The name of one of a map's axes, and its ticks as (place, text)."""

    label: str
    ticks: list[tuple[float, str]]


@frozen(eq=False, slots=False)
class MapLayout:
    """`places` (n, 2) are centres, as x to the right and y downwards, in units of one cell or one dot."""

    scorer: Scorer
    places: Floats
    is_grid: bool
    description: str
    axes: tuple[MapAxis, MapAxis]

    @classmethod
    def of(cls, scorer: Scorer) -> Self:
        geometry = scorer.geometry
        if geometry.grid is not None:
            # Rows and columns that hold nothing are closed up.
            ranks = [np.unique(line, return_inverse=True)[1] for line in geometry.grid.T[::-1]]
            places = np.column_stack(ranks).astype(float) + 0.5
            if geometry.kind == WCSColors.kind:
                places[:, 0] += NEUTRAL_GAP * (geometry.grid[:, 1] > 0)
            return cls(
                scorer, places, True, "at their places in the domain's grid", _grid_axes(geometry, places)
            )
        points, description, names = _flattened(geometry)
        # Room for about nine dots a stimulus, whatever the units.
        side = max(12, 3 * len(points) ** 0.5)
        places = (points - points.min(axis=0)) * side / (np.ptp(points, axis=0).max() or 1) + 0.8
        across = _axis(names[0], places[:, 0], points[:, 0], most=2)
        down = _axis(names[1] if points[:, 1].any() else "", places[:, 1], -points[:, 1], most=2)
        return cls(scorer, places, False, description, (across, down))

    @cached_property
    def size(self) -> Floats:
        """The width and the height of a map."""
        return self.places.max(axis=0) + self.places.min(axis=0)

    @property
    def is_wide(self) -> bool:
        return bool(self.size[0] > 2 * self.size[1])

    @property
    def coloring(self) -> str:
        """What the colours of a map mean, for its caption."""
        if self.scorer.geometry.colors is None:
            return "Colours tell the words of one chain apart, and mean nothing else"
        return "Each stimulus takes the centroid colour of its word, weighted by need"

    def word_colors(self, system: Integers, words: int) -> Floats:
        """sRGB (words, 3) for a system (n,): where stimuli have colours, a word's centroid or white."""
        geometry = self.scorer.geometry
        if geometry.colors is None:
            return distinct_colors(words)
        # The floor gives a colour to a word whose stimuli are never needed.
        weights = (system == np.arange(words)[:, None]) * (self.scorer.need + 1e-12)
        totals = weights.sum(axis=1, keepdims=True)
        weights /= np.where(totals, totals, 1)
        is_lab = geometry.kind == WCSColors.kind and geometry.coordinates is not None
        centroids = srgb_of(weights @ geometry.coordinates) if is_lab else weights @ geometry.colors
        return np.where(totals, centroids.clip(0, 1), 1.0)


def distinct_colors(words: int) -> Floats:
    """sRGB (words, 3) that tell words apart, and mean nothing else."""
    hues = np.arange(max(0, words - len(WORD_COLORS))) * 0.618 % 1
    more = [colorsys.hsv_to_rgb(hue, 0.65, 0.95 - 0.2 * (i % 3)) for i, hue in enumerate(hues)]
    return np.array([*map(to_rgb, WORD_COLORS), *more])[:words]


def _axis(label: str, places: Floats, values: Floats, most: int = 10) -> MapAxis:
    """An axis with at most `most` ticks, given each stimulus's place (n,) along it and its value (n,)."""
    _, firsts = np.unique(places, return_index=True)
    ticked = firsts[evenly_spaced(len(firsts), most)]
    return MapAxis(label, [(float(places[index]), f"{values[index] + 0.0:.4g}") for index in ticked])


def _grid_axes(geometry: Geometry, places: Floats) -> tuple[MapAxis, MapAxis]:
    assert geometry.grid is not None
    (x, y), (rows, columns) = places.T, geometry.grid.T
    if geometry.kind == WCSColors.kind:
        letters = list(zip(np.unique(y).tolist(), "ABCDEFGHIJ", strict=False))
        return _axis("Hue (WCS column; 0 is neutral)", x, columns, most=9), MapAxis(
            "Value (WCS row)", letters
        )
    if geometry.kind == ShepardCircles.kind:
        radii, angles = np.asarray(ShepardCircles().appearance("numbers")).T
        spoke = "Spoke (degrees clockwise from 3 o'clock)"
        return _axis("Radius (pixels)", x, radii.round()), _axis(spoke, y, np.degrees(angles).round() % 360)
    return _axis("Column of the grid", x, columns), _axis("Row of the grid", y, rows)


def srgb_of(lab: Floats) -> Floats:
    """CIELAB (n, 3) as clipped sRGB."""
    roots = (lab[:, :1] + 16) / 116 + np.column_stack([lab[:, 1] / 500, np.zeros(len(lab)), -lab[:, 2] / 200])
    xyz = np.where(roots > 6 / 29, roots**3, 3 * (6 / 29) ** 2 * (roots - 4 / 29)) * D65_WHITE
    linear = (xyz @ XYZ_TO_SRGB.T).clip(0, 1)
    return np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)


def _flattened(geometry: Geometry) -> tuple[Floats, str, list[str]]:
    """Two dimensions (n, 2) for a domain without a grid, a phrase for them, and their names."""
    points, description = geometry.coordinates, "at their coordinates"
    if points is None:
        assert geometry.similarity is not None
        meanings = geometry.similarity / geometry.similarity.sum(axis=1, keepdims=True)
        points = _principal_components(np.sqrt(meanings))
        description = "placed by the two principal components of their similarities"
    elif points.shape[1] > 2:
        points = _principal_components(points)
        description = "placed by the two principal components of their coordinates"
    noun = "coordinate" if points is geometry.coordinates else "principal component"
    names = [f"First {noun}", f"Second {noun}"]
    if points is geometry.coordinates:
        names[: len(geometry.coordinate_names)] = geometry.coordinate_names
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1]))) * [1, -1], description, names


def _principal_components(points: Floats) -> Floats:
    from scipy.linalg import eigh

    centred = points - points.mean(axis=0)
    width = centred.shape[1]
    components = centred @ eigh(centred.T @ centred, subset_by_index=(width - 2, width - 1))[1][:, ::-1]
    # The sign of a component is arbitrary, and would otherwise differ between machines.
    return components * np.where(components[0] > 0, -1, 1)
