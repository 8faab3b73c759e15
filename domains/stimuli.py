"""Stimuli as a learner meets them."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import NDArray

from domains.pictures import Picture

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
Aspect: TypeAlias = Literal["shown", "features", "coordinates"]

PAPER_DECIMALS = 8


def digest_of(values: Iterable[object]) -> str:
    """A short hash of values as text."""
    return hashlib.sha256("\0".join(map(str, values)).encode()).hexdigest()[:16]


def format_numbers(values: Iterable[float], decimals: int = PAPER_DECIMALS) -> str:
    """Print as the paper does: at most so many decimals, `0.0` for zero, never an exponent."""
    # Adding 0.0 turns a negative zero into zero.
    rounded = (round(float(value), decimals) + 0.0 for value in values)
    trim: Literal["0", "-"] = "0" if decimals else "-"  # whole numbers have no point
    return f"[{', '.join(np.format_float_positional(value, trim=trim) for value in rounded)}]"


@frozen(eq=False)
class Stimulus:
    """One thing to label.

    `shown` stands in a language model's prompt. `features` (f,) is what a numeric learner sees,
    and `coordinates` (d,) is the place in perceptual space; either is empty where the domain has none.
    """

    id: str
    index: int
    shown: str | Picture
    features: Floats
    coordinates: Floats


@frozen(eq=False, slots=False)
class Stimuli:
    """A domain's stimuli in one presentation, in the domain's order: features (n, f), coordinates (n, d)."""

    ids: Sequence[str]
    shown: Sequence[str | Picture]
    features: Floats
    coordinates: Floats
    _digests: dict[Aspect, str] = field(factory=dict, init=False, repr=False)

    @cached_property
    def items(self) -> tuple[Stimulus, ...]:
        return tuple(
            map(Stimulus, self.ids, range(len(self.ids)), self.shown, self.features, self.coordinates)
        )

    @property
    def has_pictures(self) -> bool:
        return any(isinstance(shown, Picture) for shown in self.shown)

    def shown_as(self, shown: Sequence[str | Picture]) -> "Stimuli":
        """These stimuli in another rendering of the same content, which keeps their digests."""
        same = evolve(self, shown=shown)
        same._digests["shown"] = self.digest("shown")
        return same

    def digest(self, aspect: Aspect) -> str:
        """Hash one aspect by content. Numbers count to the 8 decimals that a prompt holds."""
        if aspect in self._digests:
            return self._digests[aspect]
        if aspect == "shown":
            lines = [shown.digest if isinstance(shown, Picture) else shown for shown in self.shown]
        else:
            lines = [format_numbers(row) for row in getattr(self, aspect)]
        return self._digests.setdefault(aspect, digest_of(lines))
