"""A figure's files, and the copies of it that the page holds."""

import base64
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from attrs import frozen
from matplotlib.figure import Figure
from matplotlib.text import Text

from simulation.files import figure_signature, is_as_written, replacing
from simulation.reporting.gallery import PlannedFigure

PNG_DOTS_PER_INCH = 200
RASTER_DOTS_PER_INCH = 300  # for the parts of a vector file that have too many points
# Publishers refuse the Type 3 fonts that Matplotlib embeds by default. The salt makes an SVG repeatable.
FILE_SETTINGS: dict[Any, Any] = {"pdf.fonttype": 42, "svg.hashsalt": "iicll"}
# Maps are thousands of small boxes, each of whose corners Matplotlib writes out to six decimals.
LONG_POINT = re.compile(rb"\n([ML]) (-?\d+\.\d\d)\d* (-?\d+\.\d\d)\d* ")
BOX = re.compile(rb"M([\d.]+) ([\d.]+)L([\d.]+) \2L\3 ([\d.]+)L\1 \4\nz")


@frozen
class SavedFigure:
    """A figure as the page holds it: an SVG to show, and a PDF to save."""

    planned: PlannedFigure
    svg_url: str
    pdf_url: str
    inches: float


def _rendered(figure: Figure, kind: str, dpi: int, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=dpi, **options)
    return file.getvalue()


def _shortened(svg: bytes) -> bytes:
    """The same drawing, to a hundredth of a point, in half the bytes."""
    return BOX.sub(rb"M\1 \2H\3V\4H\1z", LONG_POINT.sub(rb"\1\2 \3", svg))


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def save(planned: PlannedFigure, folder: Path) -> SavedFigure:
    """Draw the figure once, and write it as PNG and as PDF."""
    png, pdf = folder / f"{planned.name}.png", folder / f"{planned.name}.pdf"
    png_metadata = {"Software": figure_signature(png)}
    pdf_metadata = {"Creator": figure_signature(pdf), "CreationDate": None}
    with matplotlib.style.context(["default", FILE_SETTINGS]):
        figure = np.ravel(planned.draw())[0].figure
        # A ligature, such as the "ffi" of "efficiency", makes a PDF embed its font a second time.
        for text in figure.findobj(Text):
            text.set_fontfeatures(["-liga"])
        # Solve the layout once, and not again for each file.
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
        contents = {
            png: _rendered(
                figure, "png", PNG_DOTS_PER_INCH, metadata=png_metadata, pil_kwargs={"compress_level": 3}
            ),
            pdf: _rendered(figure, "pdf", RASTER_DOTS_PER_INCH, metadata=pdf_metadata),
        }
        svg = _rendered(figure, "svg", RASTER_DOTS_PER_INCH, metadata={"Date": None})
    for path, content in contents.items():
        with replacing(path, folder.parent) as partial:
            partial.write_bytes(content)
    return SavedFigure(
        planned,
        _data_url("image/svg+xml", _shortened(svg)),
        _data_url("application/pdf", contents[pdf]),
        round(figure.get_figwidth(), 2),
    )


def remove_stale(folder: Path, figures: Sequence[SavedFigure]) -> None:
    """Delete the figures of an earlier report that this one lacks, and no file of the user's."""
    current = {figure.planned.name for figure in figures}
    for path in [*folder.glob("*.png"), *folder.glob("*.pdf")]:
        if path.stem not in current and is_as_written(path, folder.parent):
            path.unlink(missing_ok=True)
