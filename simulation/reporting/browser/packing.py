"""Numbers as the browser reads them. Arrays travel as base64 of little-endian integers."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from domains.stimuli import Integers
from simulation.reporting.figures.map_layout import MapLayout


def packed(values: ArrayLike, dtype: str) -> str:
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()


def rounded(values: ArrayLike) -> list[Any]:
    """To the three decimals that the page prints, with None for NaN, which JSON lacks."""
    array = np.asarray(values, dtype=float).round(3)
    return np.where(np.isnan(array), None, array).tolist()  # type: ignore[call-overload]


def packed_maps(systems: Integers, labels: Sequence[str], layout: MapLayout) -> dict[str, Any]:
    """A chain's systems (g, n), its words, and each word's colour in each generation."""
    colors = [255 * layout.word_colors(system, len(labels)) for system in systems]
    return {
        "labels": labels,
        "systems": packed(systems, "<u2" if len(labels) > 256 else "u1"),
        "colors": packed(np.rint(colors), "u1"),
    }
