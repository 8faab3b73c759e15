"""The unit of the fast path: some new tokens of one prompt, after those that are cached.

A step's rows are the prompt's tokens from `start` on, then a tree with a row for each beginning of a label.
A forward pass takes any number of steps laid end to end, with no padding.
"""

from functools import cached_property

import numpy as np
import torch
from attrs import Factory, define, frozen
from numpy.typing import NDArray
from torch import Tensor

from agents.local.reader import Prompt, Shown
from domains.stimuli import Integers

_GRANULE = 64


def whole_granules(tokens: int) -> int:
    """Round a capacity up, so that heads are aligned alike in any cache, and kernels round alike."""
    return -(-tokens // _GRANULE) * _GRANULE


@define(eq=False)
class Cache:
    """Each layer's keys and values (kv heads, capacity, width), written in place."""

    capacity: int = 0
    layers: dict[int, list[Tensor]] = Factory(dict)

    def write(self, layer: int, start: int, *states: Tensor) -> list[Tensor]:
        """Put `states` (kv heads, n, width) after the first `start` tokens, and return views of them all."""
        end = start + states[0].shape[1]
        held = self.layers.get(layer, [])
        if not held or held[0].shape[1] < end:
            capacity = whole_granules(max(end, self.capacity))
            grown = [state.new_empty(len(state), capacity, state.shape[2]) for state in states]
            for new, old in zip(grown, held, strict=False):
                new[:, :start] = old[:, :start]
            held = self.layers[layer] = grown
        for buffer, state in zip(held, states, strict=True):
            buffer[:, start:end] = state
        return [buffer[:, :end] for buffer in held]


@frozen(eq=False, slots=False)
class Step:
    cache: Cache
    prompt: Prompt
    start: int

    @cached_property
    def branches(self) -> list[tuple[int, ...]]:
        """The labels' distinct beginnings, each after its own. A label's last token needs no row."""
        labels = (tuple(label.tolist()) for label in self.prompt.labels)
        return list(dict.fromkeys(label[:end] for label in labels for end in range(1, len(label))))

    @cached_property
    def tokens(self) -> Integers:
        """(rows,)"""
        tips = np.array([branch[-1] for branch in self.branches], np.intp)
        return np.concatenate([self.prompt.tokens[self.start :], tips])

    @cached_property
    def places(self) -> Integers:
        """(start + rows,) The index that each token would have in a prompt with only its own label."""
        trunk = len(self.prompt.tokens)
        return np.concatenate(
            [np.arange(trunk), np.array([trunk + len(b) - 1 for b in self.branches], np.intp)]
        )

    @property
    def wanted(self) -> range:
        """The rows whose logits are needed: the prompt's last, and the tree."""
        return range(len(self.tokens) - len(self.branches) - 1, len(self.tokens))

    @cached_property
    def readings(self) -> list[tuple[int, int, int]]:
        """For each token of each label: the label, the one of `wanted` that predicts it, and the token."""
        row = {branch: index for index, branch in enumerate([(), *self.branches])}
        labels = [tuple(label.tolist()) for label in self.prompt.labels]
        return [(k, row[label[:i]], token) for k, label in enumerate(labels) for i, token in enumerate(label)]

    @property
    def pictures(self) -> list[Shown]:
        """Those not yet cached."""
        return [shown for shown in self.prompt.pictures if shown.slots[-1] >= self.start]

    @cached_property
    def reach(self) -> Integers:
        """(start + rows,) The last token that each one sees: itself, or the end of its image in Gemma 3."""
        reach = np.arange(len(self.places))
        for shown in self.pictures:
            if shown.frame.type_input == "token_type_ids":
                reach[shown.slots] = shown.slots[-1]
        return reach

    def visible(self, queries: range, keys: range, window: int | None) -> NDArray[np.bool_]:
        """(queries, keys) Which tokens attend to which, both counted from the prompt's beginning."""
        rows, columns = (np.arange(span.start, span.stop) for span in (queries, keys))
        seen = columns <= self.reach[rows, None]
        if window is not None:
            seen &= self.places[columns] > self.places[rows, None] - window
        if self.branches and queries.stop == len(self.places):
            size = len(self.branches)
            seen[-size:, -size:] &= [[own[: len(b)] == b for b in self.branches] for own in self.branches]
        return seen


def bias_of(visible: NDArray[np.bool_], like: Tensor) -> Tensor:
    """The mask to add to attention scores."""
    return torch.from_numpy(np.where(visible, np.float32(0), np.float32(-np.inf))).to(like)
