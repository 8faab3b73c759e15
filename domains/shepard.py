"""Shepard circles, with the sizes and angles of Carr, Smith, Culbertson and Kirby (2020)."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from domains.base import Domain
from domains.stimuli import Floats, Picture

STEPS = 8
CANVAS_PIXELS = 480
LINE_PIXELS = 2


def draw_circle(radius: float, angle: float) -> NDArray[np.uint8]:
    """A black outline and spoke on white. The angle is in radians, clockwise from 3 o'clock."""
    x = np.arange(CANVAS_PIXELS) - (CANVAS_PIXELS - 1) / 2
    y = x[:, None]
    along = np.clip(x * np.cos(angle) + y * np.sin(angle), 0, radius)
    to_spoke = np.hypot(x - along * np.cos(angle), y - along * np.sin(angle))
    to_ink = np.minimum(to_spoke, np.abs(np.hypot(x, y) - radius))
    grey = np.rint(255 * np.clip(to_ink - (LINE_PIXELS - 1) / 2, 0, 1)).astype(np.uint8)
    return np.repeat(grey[:, :, None], 3, axis=2)


class ShepardCircles(Domain):
    """8 radii by 8 angles, shown as an `image` or as two `numbers`: pixels and radians.

    `a2r5` has angle step 2 and radius step 5, and stands at position 8 x 2 + 5.
    Coordinates and features are (radius step, angle step).
    """

    kind = "shepard"
    sigma = 0.5**0.5
    shows = ("image", "numbers")
    vocabulary_sizes = (4,)
    references = ("carr2020",)
    coordinates: Floats

    def __init__(self, show: str = "image") -> None:
        self.show = show
        angles, radii = np.divmod(np.arange(STEPS**2), STEPS)
        self.ids = [f"a{angle}r{radius}" for angle, radius in zip(angles, radii, strict=True)]
        self.coordinates = np.column_stack([radii, angles]).astype(float)
        self.grid = np.column_stack([angles, radii])

    def appearance(self, show: str) -> Floats | list[Picture]:
        physical = self.coordinates * [25, 0.4488] + [25, 2.5656]
        if show == "numbers":
            return physical
        return [Picture.of_pixels(partial(draw_circle, radius, angle)) for radius, angle in physical]
