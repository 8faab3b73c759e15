"""The 330 Munsell chips of the World Color Survey."""

from functools import partial
from pathlib import Path

import numpy as np

from domains.base import Domain
from domains.description import Description
from domains.pictures import Picture
from domains.stimuli import Floats

CHIPS = Path(__file__).with_name("wcs_chips.csv")
HUE_COLUMNS = 40
SQUARE_PIXELS = 224
ENGLISH_TERMS = (
    *("Red", "Blue", "Yellow", "Green", "Orange", "Purple", "Pink"),
    *("Brown", "Black", "White", "Gray", "Peach", "Lavender", "Maroon"),
)
KAY_2009 = (
    "Kay, P., Berlin, B., Maffi, L., Merrifield, W. R., & Cook, R. (2009). The World Color Survey. "
    "CSLI Publications."
)


def _column_before(column: int, shift: int) -> int:
    """The hue column `shift` steps to the left, wrapping round. The neutrals, in column 0, stay."""
    if column == 0:
        return 0
    return (column - 1 - shift) % HUE_COLUMNS + 1


class WCSColors(Domain):
    """Chips named by grid code, in grid order, and shown as `srgb`, `lab` or an `image`."""

    kind = "wcs"
    sigma = 8.0
    shows = ("srgb", "lab", "image")
    vocabulary_sizes = (2, 3, 4, 5, 6, 14)
    references = ("wcs", "marjieh2024")
    naming_labels = ENGLISH_TERMS
    default_need = "published"
    coordinates: Floats
    colors: Floats

    def __init__(self, show: str = "srgb") -> None:
        self.show = show
        table = np.loadtxt(CHIPS, dtype=str, delimiter=",", skiprows=1)
        self.ids = table[:, 0].tolist()
        self.coordinates, self.colors = table[:, 1:4].astype(float), table[:, 4:].astype(float)
        self.grid = places = [(ord(id_[0]) - ord("A"), int(id_[1:])) for id_ in self.ids]
        index = {place: position for position, place in enumerate(places)}
        self.rotations = [
            [index[row, _column_before(column, shift)] for row, column in places]
            for shift in range(1, HUE_COLUMNS)
        ]

    def describe(self) -> Description:
        return Description(
            "Munsell chips of the World Color Survey (WCS; Kay et al., 2009)",
            departures=[
                "The chips' coordinates are computed from Munsell notation, not read from the survey's table."
            ],
            sources=[KAY_2009],
        )

    def feature_values(self, show: str) -> Floats:
        return self.coordinates if show == "lab" else self.colors

    def appearance(self, show: str) -> list[Picture] | None:
        if show != "image":
            return None
        pixels = np.rint(self.colors * 255).astype(np.uint8)
        size = (SQUARE_PIXELS, SQUARE_PIXELS, 1)
        return [Picture.of_pixels(partial(np.tile, pixel, size)) for pixel in pixels]
