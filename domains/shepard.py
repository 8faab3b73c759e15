"""Shepard circles, with the sizes and angles of Carr, Smith, Culbertson and Kirby (2020)."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from domains.base import Domain
from domains.description import Description
from domains.pictures import Picture
from domains.stimuli import Floats

STEPS = 8
CANVAS_PIXELS = 480
LINE_PIXELS = 2
FIRST_RADIUS, RADIUS_STEP = 25, 25  # pixels
FIRST_ANGLE, ANGLE_STEP = 2.5656, 0.4488  # radians
SHEPARD_1964 = (
    "Shepard, R. N. (1964). Attention and the metric structure of the stimulus space. Journal of "
    "Mathematical Psychology, 1."
)
CARR_2020 = (
    "Carr, J. W., Smith, K., Culbertson, J., & Kirby, S. (2020). Simplicity and informativeness "
    "in semantic category systems. Cognition, 202, 104289."
)


def draw_circle(radius: float, angle: float) -> NDArray[np.uint8]:
    """A black outline and spoke on white. The angle is in radians, clockwise from 3 o'clock."""
    x = np.arange(CANVAS_PIXELS) - (CANVAS_PIXELS - 1) / 2
    y = x[:, None]
    along = np.clip(x * np.cos(angle) + y * np.sin(angle), 0, radius)
    to_spoke = np.hypot(x - along * np.cos(angle), y - along * np.sin(angle))
    to_ink = np.minimum(to_spoke, np.abs(np.hypot(x, y) - radius))
    # A pixel darkens as it nears the line, which smooths the edges.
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

    def describe(self) -> Description:
        return Description(
            "circles that vary in radius and in the angle of a spoke (Shepard, 1964)",
            departures=[
                "The circles have the radii and angles of Carr et al. (2020); "
                "the paper does not give its own."
            ],
            sources=[SHEPARD_1964, CARR_2020],
        )

    def appearance(self, show: str) -> Floats | list[Picture]:
        physical = self.coordinates * [RADIUS_STEP, ANGLE_STEP] + [FIRST_RADIUS, FIRST_ANGLE]
        if show == "numbers":
            return physical
        return [Picture.of_pixels(partial(draw_circle, radius, angle)) for radius, angle in physical]
