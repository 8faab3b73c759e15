"""Cutting a tree's attention into blocks that leave out the keys which none of their rows can see."""

from collections.abc import Iterator

import numpy as np
import torch
from attrs import frozen
from torch import Tensor

from agents.local.encoding.tree import TokenTree
from agents.local.fast_path.kernels import AttentionKernels
from domains.stimuli import Integers


@frozen
class LayerPattern:
    """How far back a layer's tokens see, and whether those of one picture also see its later ones."""

    window: int | None
    sees_whole_pictures: bool


@frozen(eq=False)
class AttentionBlock:
    """Some `rows` of a tree, and the `keys` that they can see among the cached tokens and then the rows.

    `bias` (rows, m) masks the last m of those keys. With none, the rows see the keys causally.
    """

    rows: slice
    keys: slice | Tensor
    bias: Tensor | None


def blocks_of(
    tree: TokenTree, pattern: LayerPattern, kernels: AttentionKernels, like: Tensor, only_wanted: bool
) -> Iterator[AttentionBlock]:
    """Cover all rows, or at least the wanted ones. Tensors get the device and dtype of `like`."""
    window = pattern.window if pattern.window and pattern.window <= tree.places.max() else None
    last_seen, first = np.arange(len(tree)), 0
    looks_ahead = pattern.sees_whole_pictures and bool(tree.pictures)
    if looks_ahead:
        for placed in tree.pictures:
            last_seen[placed.slots] = placed.slots[-1]
    if only_wanted:
        first = int(tree.wanted[0])
    elif kernels.causal and tree.trunk > kernels.block // 4 and window is None and not looks_ahead:
        first = tree.trunk
        yield AttentionBlock(slice(0, first), slice(0, tree.start + first), None)
    while first < len(tree):
        rows = np.arange(first, _block_end(tree, first, kernels.block))
        yield _masked_block(tree, rows, last_seen[rows], window, like)
        first += len(rows)


def _block_end(tree: TokenTree, first: int, size: int) -> int:
    """End a block where a new question branches off, if one does, since questions share few keys."""
    # A few rows left over join the last block.
    if len(tree) - first < size * 1.25:
        return len(tree)
    latest_first = np.arange(first + size, first + size // 2, -1)
    drops = tree.places[latest_first - 1] - tree.places[latest_first]
    return int(latest_first[(drops > size // 4).argmax()])


def _masked_block(
    tree: TokenTree, rows: Integers, last_seen: Integers, window: int | None, like: Tensor
) -> AttentionBlock:
    """`last_seen` has, for each of `rows`, the last row that it attends to."""
    new = np.concatenate([tree.ancestors(rows[0]), np.arange(rows[0], last_seen[-1] + 1)])
    keys = np.concatenate([np.arange(tree.start), tree.start + new])
    if window is None:
        # Most of a long prompt is seen by every row of the block, and needs no mask.
        masked = new[np.count_nonzero((new < rows[0]) & (tree.ends[new] > rows[-1])) :]
        visible = (masked <= last_seen[:, None]) & (rows[:, None] < tree.ends[masked])
    else:
        places = np.concatenate([np.arange(tree.start), tree.places[new]])
        in_reach = places > tree.places[rows].min() - window
        keys, places, new = keys[in_reach], places[in_reach], new[in_reach[tree.start :]]
        visible = places > tree.places[rows, None] - window
        visible[:, -len(new) :] &= (new <= last_seen[:, None]) & (rows[:, None] < tree.ends[new])
    bias = torch.from_numpy(np.where(visible, np.float32(0), np.float32(-np.inf))).to(like)
    span = slice(int(rows[0]), int(rows[-1]) + 1)
    if keys[-1] - keys[0] + 1 == len(keys):
        return AttentionBlock(span, slice(int(keys[0]), int(keys[-1]) + 1), bias)
    return AttentionBlock(span, torch.from_numpy(keys).to(like.device), bias)
