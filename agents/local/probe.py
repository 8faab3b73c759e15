"""The check of the fast path against plain passes, made on each model that is loaded."""

from collections.abc import Generator

import numpy as np
import torch

from agents.local.hardware import is_out_of_memory
from agents.local.hub import brief
from agents.local.network import Network
from agents.local.reader import Reader
from agents.local.workspace import Work, Workspace
from agents.prompts import Wording
from agents.trials import Trial, Turn
from domains import Picture, Stimulus
from domains.stimuli import Floats

FLOAT32_TOLERANCE = 1e-3
# For each token of a label. In bfloat16, rounding alone parts the two paths by about 0.01 on small models.
HALF_TOLERANCE = 0.15
_WORDING = Wording(example="{stimulus} is {label}", question="{stimulus} is ")
_LABELS = ("Mibozarn", "Feglutov")


def _trial(pictures: bool) -> Trial:
    """A short trial that takes a prefix, an added turn and a tree of labels."""
    pixels = (np.arange(56 * 56 * 3) % 251).astype(np.uint8).reshape(56, 56, 3)
    shown: list[str | Picture] = ["snow", "coal", "ink", "milk"]
    if pictures:
        shown[2] = Picture.of_pixels(lambda: pixels)
    snow, coal, ink, milk = (Stimulus(str(i), i, s, np.empty(0), np.empty(0)) for i, s in enumerate(shown))
    white, black = _LABELS
    return Trial(milk, _LABELS, (Turn(snow, white), Turn(coal, black)), (Turn(ink, black),), position=1)


def _alone(network: Network, work: Work) -> Generator[None, None, Floats]:
    try:
        steps = next(work)
        while True:
            yield
            steps = work.send(network.run(steps) if steps else [])
    except StopIteration as done:
        return done.value[0]


def fault_of(network: Network, pictures: bool) -> Generator[None, None, str | None]:
    """Why the fast path cannot be used, if it cannot. This yields between passes."""
    trial, workspace = _trial(pictures), Workspace(Reader(network.checkpoint, _WORDING, False), window=1)
    plain = yield from _alone(network, workspace.plain(network, [trial]))
    try:
        fast = yield from _alone(network, workspace.fast(network, [trial]))
    except Exception as error:
        # An unfamiliar architecture can fail in any way, and still runs on the plain path.
        if is_out_of_memory(error):
            raise
        return brief(error)
    gaps = np.abs(fast - plain)
    if network.model.dtype == torch.float32:
        agrees = gaps.max() <= FLOAT32_TOLERANCE
    else:
        agrees = gaps.sum() <= HALF_TOLERANCE * sum(map(len, workspace.reader.prompt(trial).labels))
    return None if agrees else f"its scores differ from a plain pass by {gaps.max():.2g}"
