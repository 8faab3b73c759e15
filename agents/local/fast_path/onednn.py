"""Matrix products through the oneDNN library that torch ships, which on some x86 CPUs beat torch's own.

These calls are private to torch, so `is_usable` tries them before anything depends on them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

# oneDNN lays weights out for about this many rows. Any other number works too.
_USUAL_ROWS = 1024
_IS_BYPASSED = ContextVar("is_bypassed", default=False)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class PackedLinear(nn.Module):
    """A linear layer with its weights in oneDNN's own layout, which would otherwise be made at each call."""

    def __init__(self, original: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(original.weight.detach(), _USUAL_ROWS)
        self.bias = None if original.bias is None else original.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        if _IS_BYPASSED.get():
            return nn.functional.linear(inputs, self.weight.to_dense(), self.bias)
        return linear(inputs, self.weight, self.bias)


@contextmanager
def bypassed() -> Iterator[None]:
    """Have packed layers compute as torch's own would, from their original weights."""
    token = _IS_BYPASSED.set(True)
    try:
        yield
    finally:
        _IS_BYPASSED.reset(token)


@cache
def is_usable(dtype: torch.dtype) -> bool:
    """Whether this torch has the calls, and they give the right product on this processor."""
    layer, inputs = nn.Linear(32, 32, dtype=dtype), torch.eye(32, dtype=dtype)
    try:
        with torch.inference_mode():
            packed = PackedLinear(layer)
            products = (packed(inputs), linear(inputs, layer.weight, layer.bias))
            is_right = all(torch.allclose(product, layer(inputs), atol=0.01) for product in products)
            return is_right and torch.equal(packed.weight.to_dense(), layer.weight)
    except (AttributeError, RuntimeError, TypeError):
        return False


def pack_weights(model: Any) -> None:
    """Pack the linear layers of the text model's attention and MLP blocks."""
    # Other kinds of block may read a child's weights themselves.
    parents = [m for m in model.get_decoder().modules() if type(m).__name__.endswith(("Attention", "MLP"))]
    for parent in parents:
        for name, child in parent.named_children():
            if (
                type(child) is nn.Linear
                and type(child.weight) is nn.Parameter
                and is_usable(child.weight.dtype)
            ):
                packed = PackedLinear(child)
                # The plain passes that check the fast path must have the weights that were loaded.
                if torch.equal(packed.weight.to_dense(), child.weight):
                    setattr(parent, name, packed)
