"""Nonsense words for chains. None begins another, so no label needs an end mark to be scored."""

from itertools import product

# The first six are the paper's.
WORDS = (
    *("Narp", "Tovo", "Feglu", "Mib", "Blim", "Zarn", "Dulp", "Kesu", "Wuzi", "Pofe"),
    *("Grov", "Lusk", "Jebo", "Sniv", "Vask", "Hilu", "Quib", "Rell", "Yomp", "Cefa"),
)
_BUILT = tuple(map("".join, product(("Gw", "Vr", "Zl", "Thw", "Dw"), "aeiou", "bdgvz", "aeiou")))


def nonsense_words(count: int) -> tuple[str, ...]:
    """The pool from which a chain draws `count` words."""
    return WORDS if count <= len(WORDS) else WORDS + _BUILT
