"""The unit of the fast path: a tree of new tokens, after those in a cache of keys and values.

A forward pass takes any number of steps laid end to end, with no padding.
"""

import torch
from attrs import Factory, define, frozen
from torch import Tensor

from agents.local.encoding.tree import TokenTree

_ALIGNMENT = 64


def aligned(tokens: int) -> int:
    """Round a capacity up, so that heads are aligned alike in any cache, and kernels round alike."""
    return -(-tokens // _ALIGNMENT) * _ALIGNMENT


@define(eq=False)
class KeyValueCache:
    """Each layer's keys and values (kv heads, capacity, width), written in place."""

    capacity: int = 0
    layers: dict[int, list[Tensor]] = Factory(dict)

    def write(self, layer: int, start: int, *states: Tensor) -> list[Tensor]:
        """Put `states` (kv heads, n, width) after the first `start` tokens, and return views of them all."""
        end = start + states[0].shape[1]
        held = self.layers.get(layer, [])
        if not held or held[0].shape[1] < end:
            capacity = aligned(max(end, self.capacity))
            grown = [state.new_empty(len(state), capacity, state.shape[2]) for state in states]
            for new, old in zip(grown, held, strict=False):
                new[:, :start] = old[:, :start]
            held = self.layers[layer] = grown
        for buffer, state in zip(held, states, strict=True):
            buffer[:, start:end] = state
        return [buffer[:, :end] for buffer in held]

    def joined(self, layer: int, start: int, *states: Tensor) -> list[Tensor]:
        """What `write` would return, with the cache left as it is."""
        if not start:
            return [state.contiguous() for state in states]
        pairs = zip(self.layers[layer], states, strict=True)
        return [torch.cat([buffer[:, :start], state], 1) for buffer, state in pairs]

    @property
    def bytes_per_token(self) -> int:
        return sum(buffer[:, 0].nbytes for pair in self.layers.values() for buffer in pair)


@frozen(eq=False)
class Step:
    """If `is_kept`, the tree has one prompt, and the cache holds it afterwards."""

    cache: KeyValueCache
    tree: TokenTree
    is_kept: bool
