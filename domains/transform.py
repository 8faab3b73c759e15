"""A control that disguises the numbers a learner sees, and leaves the scoring alone."""

from typing import Any

import numpy as np
from attrs import field, frozen

from domains.errors import InputError
from domains.stimuli import Floats


def _hashable(value: Any) -> Any:
    return tuple(np.asarray(value).tolist()) if np.ndim(value) else value


@frozen(kw_only=True)
class Transform:
    """Permute, then rotate, then rescale the features.

    `permute` lists the old position, from 0, of each new feature. `rotate` turns the stimuli about
    their mean by that many degrees in the plane of features 0 and 1, then of 1 and 2, and so on.
    Last, each feature becomes `scale` x feature + `offset`.
    """

    permute: tuple[int, ...] | None = field(default=None, converter=_hashable)
    rotate: float = 0.0
    scale: float | tuple[float, ...] = field(default=1.0, converter=_hashable)
    offset: float | tuple[float, ...] = field(default=0.0, converter=_hashable)

    def __call__(self, features: Floats) -> Floats:
        """Transform an (n, f) array."""
        width = features.shape[1]
        order = list(range(width) if self.permute is None else self.permute)
        if sorted(order) != list(range(width)):
            raise InputError(f"transform.permute must hold each of 0 to {width - 1} once, not {order}.")
        for name, value in (("scale", self.scale), ("offset", self.offset)):
            if np.shape(value) not in ((), (width,)):
                raise InputError(f"transform.{name} must be one number or {width}, one a feature.")
        if self.rotate and width < 2:
            raise InputError("transform.rotate needs at least two features.")
        result = features[:, order]
        if self.rotate:
            mean = result.mean(axis=0)
            cos, sin = np.cos(np.radians(self.rotate)), np.sin(np.radians(self.rotate))
            result = result - mean
            for first in range(width - 1):
                result[:, first : first + 2] = result[:, first : first + 2] @ [[cos, sin], [-sin, cos]]
            result += mean
        return result * np.asarray(self.scale) + np.asarray(self.offset)
