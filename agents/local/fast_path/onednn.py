"""Matrix products through the oneDNN library that torch ships, which on some x86 CPUs beat torch's own.

These calls are private to torch, so `is_usable` tries them before anything depends on them.
"""

from functools import cache, partial

import torch
from torch import Tensor, nn

from agents.local.fast_path import shortcuts

# oneDNN lays weights out for about this many rows. Any other number works too.
_USUAL_ROWS = 1024


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class PackedLinear(nn.Module):
    """A linear layer with its weights in oneDNN's own layout, which would otherwise be made at each call."""

    def __init__(self, original: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(original.weight.detach(), _USUAL_ROWS)
        self.bias = None if original.bias is None else original.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        if shortcuts.is_bypassed():
            return nn.functional.linear(inputs, self.weight.to_dense(), self.bias)
        return linear(inputs, self.weight, self.bias)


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


def pack_weights(decoder: nn.Module, fuse: bool) -> None:
    """Pack the linear layers of a text model's attention and MLP blocks, and perhaps `fuse` its MLPs."""
    # Other kinds of block may read a child's weights themselves.
    for block in [m for m in decoder.modules() if type(m).__name__.endswith(("Attention", "MLP"))]:
        for name, child in block.named_children():
            if (
                type(child) is nn.Linear
                and type(child.weight) is nn.Parameter
                and is_usable(child.weight.dtype)
            ):
                packed = PackedLinear(child)
                # The plain passes that check the fast path must have the weights that were loaded.
                if torch.equal(packed.weight.to_dense(), child.weight):
                    setattr(block, name, packed)
        gate, up, down = (getattr(block, f"{name}_proj", None) for name in ("gate", "up", "down"))
        if fuse and isinstance(gate, PackedLinear) and isinstance(up, PackedLinear) and down is not None:
            like = torch.empty(gate.weight.shape[1], dtype=gate.weight.dtype)
            shortcuts.offer(block, partial(_gated_mlp, gate, up, down), like)


def _gated_mlp(gate: PackedLinear, up: PackedLinear, down: nn.Module, inputs: Tensor) -> Tensor:
    """down(silu(gate(x)) * up(x)), with the activation and the gating done inside the products."""
    gates = torch.ops.mkldnn._linear_pointwise(inputs, gate.weight, gate.bias, "swish", [], "")
    return down(torch.ops.mkldnn._linear_pointwise.binary(inputs, gates, up.weight, up.bias, "mul"))
