"""Users' text in Matplotlib: never read as mathematics, and never drawn as empty boxes."""

import textwrap
from functools import cache

from matplotlib import font_manager

# Matplotlib ships the first, which has Latin, Greek, Cyrillic, Arabic and Hebrew letters.
FAMILIES = (
    *("DejaVu Sans", "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Droid Sans Fallback"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)


@cache
def font_families() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [family for family in FAMILIES if family in installed]


@cache
def _character_width(character: str) -> float | None:
    """The character's width in ems, in the first font that has it; None if no font does."""
    for family in font_families():
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
        if character.isprintable() and font.get_char_index(ord(character)):
            font.set_size(100, 72)
            return font.load_char(ord(character)).linearHoriAdvance / 2**16 / 100
    return None


def fit_text(text: str, inches: float = 7, points: float = 8, most_lines: int = 3) -> str:
    """`text`, wrapped to that width at that size. A character that no font has becomes its code point."""
    lines = []
    for raw in text.split("\n"):
        line = "".join(f"<U+{ord(each):04X}>" if _character_width(each) is None else each for each in raw)
        width = max(8, int(len(line) * inches / (width_of(line, points) or 1)))
        wrapped = textwrap.wrap(line, width) or [""]
        if len(wrapped) > most_lines:
            # The end stays, since that is where the conditions of a sweep differ.
            wrapped = [*wrapped[: most_lines - 1], f"…{line[1 - width :]}"]
        lines += wrapped
    return "\n".join(lines).replace("$", r"\$")


def width_of(text: str, points: float) -> float:
    """How many inches the longest line takes. Asking a renderer would cost as much as drawing it."""
    return max(sum(_character_width(each) or 0 for each in line) for line in text.split("\n")) * points / 72


def height_of(text: str, points: float) -> float:
    """About how many inches the lines take."""
    return (text.count("\n") + 1) * points * 1.25 / 72
