"""Figures and axes that a notebook shows as pictures, with no need for `pyplot` or its global state."""

import io
from typing import TypeAlias

from matplotlib.axes import Axes
from matplotlib.figure import Figure

PIXELS_PER_INCH = 110  # on the screen; the picture has twice as many, for sharp displays

# What IPython asks of `_repr_png_`: the file, and its metadata.
NotebookPicture: TypeAlias = tuple[bytes, dict[str, int]]


class NotebookFigure(Figure):
    def _repr_png_(self) -> NotebookPicture:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=2 * PIXELS_PER_INCH)
        return file.getvalue(), {"width": round(self.get_figwidth() * PIXELS_PER_INCH)}


class NotebookAxes(Axes):
    """Axes that show their whole figure when they are the value of a cell."""

    def _repr_png_(self) -> NotebookPicture | None:
        return self.figure._repr_png_() if isinstance(self.figure, NotebookFigure) else None


class PanelList(list[Axes]):
    """The panels of one figure. A figure of the user's own is left for the user to show."""

    def _repr_png_(self) -> NotebookPicture | None:
        return self[0]._repr_png_() if self and isinstance(self[0], NotebookAxes) else None
