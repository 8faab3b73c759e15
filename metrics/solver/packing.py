"""A compact form for many encoders."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from metrics.checks import Floats, Integers, normalised

LEVELS = 2**16 - 1
# A probability under this is left out. Together they are less than the rounding error of the others.
SMALLEST = 1e-8


@attrs.frozen(eq=False)
class PackedEncoders:
    """Encoders end to end: a mask of the q(w|m) that matter, and 16 bits of the square root of each.

    Optima are small where they are soft and sparse where they are large, so this is a small share of their
    full size. Square roots keep the relative error of small probabilities low.
    """

    widths: Integers  # (E,): the words of each encoder
    counts: Integers  # (E,): how many of its probabilities are kept
    masks: NDArray[np.uint8]
    roots: NDArray[np.uint16]

    @classmethod
    def of(cls, encoder: NDArray[Any]) -> Self:
        """Pack one encoder, given as (w, n)."""
        kept = encoder > SMALLEST
        roots = np.rint(np.sqrt(encoder[kept]) * LEVELS).astype(np.uint16)
        return cls(np.array([len(encoder)]), np.array([len(roots)]), np.packbits(kept), roots)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The encoders of all the parts, in order."""
        names = attrs.fields_dict(cls)
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    def unpack(self, index: int, stimuli: int) -> Floats:
        """One encoder, as (n, w)."""
        cells = self.widths[index] * stimuli
        first_byte = ((self.widths[:index] * stimuli + 7) // 8).sum()
        first_root = self.counts[:index].sum()
        kept = np.unpackbits(self.masks[first_byte : first_byte + (cells + 7) // 8], count=cells).view(bool)
        roots = np.zeros(cells)
        roots[kept] = self.roots[first_root : first_root + self.counts[index]]
        return normalised(roots.reshape(-1, stimuli).T ** 2)
