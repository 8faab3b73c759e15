"""The attention function that transformers calls on the fast path. It keeps the caches too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate
from typing import Any

from attrs import frozen
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

from agents.local.kernels import Kernels, kernels_for
from agents.local.steps import Step, bias_of

NAME = "iicll"
# Not cuDNN's, which builds a plan for each new shape: the keys' length changes with nearly every trial.
_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Unsupported(Exception):
    """The model does something that the fast path does not."""


def windows_of(config: Any) -> list[int | None]:
    """Each layer's sliding window. This refuses what only prompts longer than a check's would show."""
    window = getattr(config, "sliding_window", None)
    usual = "sliding_attention" if window else "full_attention"
    kinds = getattr(config, "layer_types", None) or [usual] * config.num_hidden_layers
    if other := set(kinds) - {"sliding_attention", "full_attention"}:
        raise Unsupported(f"it has {min(other)} layers")
    if getattr(config, "attention_chunk_size", None):
        raise Unsupported("it attends in chunks")
    if "longrope" in str(getattr(config, "rope_parameters", None)):
        raise Unsupported("its positions depend on the prompt's length")
    return [window if kind == "sliding_attention" else None for kind in kinds]


@frozen(eq=False)
class Tile:
    """Some rows of a step and the keys that they can see. With no `bias`, they see them causally."""

    rows: slice
    keys: slice
    bias: Tensor | None


def _tiles(step: Step, window: int | None, kernels: Kernels, like: Tensor, every_row: bool) -> Iterator[Tile]:
    """Cover all rows or the wanted ones, without the keys above the diagonal or before the window."""
    start, wanted = step.start, step.wanted
    if window is not None and window >= len(step.places):
        window = None
    ahead = any(step.reach[shown.slots[0]] > shown.slots[0] for shown in step.pictures)
    blocks = [
        range(row, min(row + kernels.block, wanted.start)) for row in range(0, wanted.start, kernels.block)
    ]
    if not (blocks and every_row):
        blocks = [wanted]
    elif kernels.causal and window is None and not ahead:
        yield Tile(slice(0, wanted.start), slice(0, start + wanted.start), None)
        blocks = [wanted]
    else:
        blocks[-1] = range(blocks[-1].start, wanted.stop)
    for rows in blocks:
        queries = range(start + rows.start, start + rows.stop)
        first = 0 if window is None else max(queries.start - window + 1, 0)
        end = int(step.reach[queries.stop - 1]) + 1
        masked = range(queries.start if window is None else first, end)
        bias = bias_of(step.visible(queries, masked, window), like)
        yield Tile(slice(rows.start, rows.stop), slice(first, end), bias)


class Pass:
    """One forward pass over `steps`, laid end to end. `wanted` are the rows that need logits."""

    def __init__(self, steps: Sequence[Step], windows: Sequence[int | None]) -> None:
        self._windows = windows
        offsets = accumulate((len(step.tokens) for step in steps), initial=0)
        self._steps = list(zip(steps, offsets, strict=False))
        self._tiles: dict[tuple[Any, ...], list[Tile]] = {}
        self.wanted = [offset + row for step, offset in self._steps for row in step.wanted]
        self.layers_done = 0

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Take the model's attention calls. Not every model hands an extra argument down to them."""
        token = _CURRENT.set(self)
        try:
            with sdpa_kernel(_BACKENDS):
                yield
        finally:
            _CURRENT.reset(token)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        """(rows, heads, width) from one layer's queries (heads, rows, width) and new keys and values."""
        layer, kernels = self.layers_done, kernels_for(query)
        # A check's prompt is too short to show which of the two the stock pass goes by.
        if window != self._windows[layer]:
            raise Unsupported("its layers and its configuration disagree on the sliding window")
        self.layers_done += 1
        # Nothing reads the last layer's output at the other rows.
        is_last = self.layers_done == len(self._windows)
        output = (query.new_zeros if is_last else query.new_empty)(query.shape[1], len(query), value.shape[2])
        # Steps may share a cache: each has finished with this layer before the next overwrites its rows.
        for step, offset in self._steps:
            own = slice(offset, offset + len(step.tokens))
            keys, values = step.cache.write(layer, step.start, key[:, own], value[:, own])
            plan = (step, window, query.device, is_last)
            if plan not in self._tiles:
                self._tiles[plan] = list(_tiles(step, window, kernels, query, not is_last))
            for tile in self._tiles[plan]:
                operands = (query[:, own][:, tile.rows], keys[:, tile.keys], values[:, tile.keys], scale)
                if tile.bias is not None:
                    output[own][tile.rows] = kernels.masked(*operands, tile.bias).transpose(0, 1)
                elif kernels.causal:
                    output[own][tile.rows] = kernels.causal(*operands).transpose(0, 1)
        return output


_CURRENT: ContextVar[Pass] = ContextVar("pass")


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    extras = {"attention_mask": attention_mask} | options
    for name in ("attention_mask", "softcap", "s_aux", "position_bias"):
        if extras.get(name) is not None:
            raise Unsupported(f"its attention takes {name}")
    scale, window = options.get("scaling") or query.shape[-1] ** -0.5, options.get("sliding_window") or None
    return _CURRENT.get().attend(query[0], key[0], value[0], scale, window)[None], None


# With no mask function under the same name, transformers builds no mask.
AttentionInterface.register(NAME, _attention)
