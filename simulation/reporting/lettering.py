"""Users' text in Matplotlib: never read as mathematics, and never drawn as empty boxes."""

import textwrap
from functools import cache

from matplotlib import font_manager

# Matplotlib ships the first, which has Latin, Greek, Cyrillic, Arabic and Hebrew letters.
FAMILIES = (
    *("DejaVu Sans", "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Droid Sans Fallback"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)
EM_WIDTH = 0.6  # of an average character


@cache
def font_families() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [family for family in FAMILIES if family in installed]


@cache
def _drawable(character: str) -> str:
    if character == "\n" or " " <= character <= "~":
        return character
    fonts = (font_manager.get_font(font_manager.findfont(family)) for family in font_families())
    if character.isprintable() and any(font.get_char_index(ord(character)) for font in fonts):
        return character
    return f"<U+{ord(character):04X}>"


def literal(text: str, inches: float = 7, points: float = 8, most_lines: int = 3) -> str:
    """`text`, wrapped to that width at that size. A character that no font has becomes its code point."""
    width = max(8, int(inches * 72 / points / EM_WIDTH))
    lines = []
    for line in "".join(map(_drawable, text)).split("\n"):
        wrapped = textwrap.wrap(line, width) or [""]
        if len(wrapped) > most_lines:
            # The end stays, since that is where the conditions of a sweep differ.
            wrapped = [*wrapped[: most_lines - 1], f"…{line[1 - width :]}"]
        lines += wrapped
    return "\n".join(lines).replace("$", r"\$")


def width_of(text: str, points: float) -> float:
    """About how many inches the longest line takes."""
    return max(map(len, text.split("\n"))) * points * EM_WIDTH / 72


def height_of(text: str, points: float) -> float:
    """About how many inches the lines take."""
    return (text.count("\n") + 1) * points * 1.25 / 72
