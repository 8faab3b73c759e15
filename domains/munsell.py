"""Compute `wcs_chips.csv` from Munsell notation: `python -m domains.munsell` (needs the `dev` extra).

The chromas are those of the standard array (Hardin and Maffi 1997, as the World Color Survey corrected them).
"""

from collections.abc import Iterator

import numpy as np

from domains.colors import CHIPS

VALUES = dict(zip("ABCDEFGHIJ", (9.5, 9, 8, 7, 6, 5, 4, 3, 2, 1.5), strict=True))
FAMILIES = ("R", "YR", "Y", "GY", "G", "BG", "B", "PB", "P", "RP")
HUES = [f"{step}{family}" for family in FAMILIES for step in (2.5, 5, 7.5, 10)]
# Half of each chroma, for hue columns 1 to 40.
HALF_CHROMAS = {
    "B": "1111111123333211111111111111111111111111",
    "C": "3333334787666554433332222222332222333333",
    "D": "4455577766666655544444333334443333445544",
    "E": "6667866655555566555544444445554444555566",
    "F": "7778765544444456655554444445665555566677",
    "G": "7777544333333344555544433445566555566667",
    "H": "5565433322222233445433333334556555555555",
    "I": "4443222111111122233322222233345444334444",
}
NEUTRAL = (0.3101, 0.3163)
WHITE = np.array([98.074, 100, 118.232])


def chips() -> Iterator[tuple[str, float, float, float]]:
    """Yield each chip's grid code and x, y, Y, in grid order."""
    with np.printoptions():  # importing `colour` changes how NumPy prints numbers
        from colour.notation.datasets.munsell import MUNSELL_COLOURS_ALL

    renotation = {notation: xyy[:2] for notation, xyy in MUNSELL_COLOURS_ALL}
    for row, value in VALUES.items():
        # The 1943 scale, which the survey used. The later one moves L* by about a unit.
        luminance = float(np.polyval([0.0008404, -0.021009, 0.23951, -0.23111, 1.2219, 0], value))
        yield f"{row}0", *NEUTRAL, luminance
        for column, half in enumerate(HALF_CHROMAS.get(row, ""), start=1):
            x, y = renotation[HUES[column - 1], value, 2 * int(half)]
            yield f"{row}{column}", x, y, luminance


def table() -> str:
    """The text of `wcs_chips.csv`: CIELAB to 2 decimals, and the sRGB of that to 8."""
    from skimage.color import lab2rgb

    ids, x, y, luminance = map(np.array, zip(*chips(), strict=True))
    ratios = np.column_stack([x / y, np.ones_like(x), (1 - x - y) / y]) * luminance[:, None] / WHITE
    fx, fy, fz = np.where(ratios > (6 / 29) ** 3, np.cbrt(ratios), ratios * 841 / 108 + 4 / 29).T
    lab = np.column_stack([116 * fy - 16, 500 * (fx - fy), 200 * (fy - fz)]).round(2) + 0.0
    lines = [
        ",".join([id_, *(f"{v:.2f}" for v in cielab), *(f"{v:.8f}" for v in srgb)])
        for id_, cielab, srgb in zip(ids, lab, lab2rgb(lab).clip(0, 1), strict=True)
    ]
    return "\n".join(["chip,L,a,b,red,green,blue", *lines, ""])


if __name__ == "__main__":
    CHIPS.write_text(table())
