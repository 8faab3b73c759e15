"""Faster matrix products on an x86 CPU, through the oneDNN library that torch ships."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

# oneDNN lays weights out for about this many rows. Any other number works too.
_USUAL_ROWS = 1024
_LARGEST_REUSED_BYTES = 31 * 2**20


@cache
def _suits_onednn(dtype: torch.dtype) -> bool:
    native = {
        torch.float32: torch.cpu._is_avx2_supported,
        torch.bfloat16: torch.cpu._is_avx512_bf16_supported,
    }
    return torch.backends.mkldnn.is_available() and dtype in native and native[dtype]()


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def product(left: Tensor, right: Tensor, scale: float = 1.0) -> Tensor:
    """scale x left (m, k) @ right (k, n). In bfloat16 the scale comes before the one rounding."""
    if left.dtype == torch.float32 and _suits_onednn(left.dtype):
        # torch hands float32 to MKL, which is less than half as fast on AMD's processors.
        return _linear(left if scale == 1 else left * scale, right.T)
    return left.new_empty(len(left), right.shape[1]).addmm_(left, right, beta=0, alpha=scale)


class PackedLinear(nn.Module):
    """A linear layer with its weights in oneDNN's own layout, which would otherwise be made at each call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _USUAL_ROWS)
        self.bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        return _linear(inputs, self.weight, self.bias)


def tune_for_cpu(model: Any) -> None:
    """Pack the weights of the text model's attention and MLP layers."""
    # glibc returns a freed block to the system unless it has seen a larger one freed. Without this one,
    # each layer's activations are paged in anew.
    torch.empty(_LARGEST_REUSED_BYTES, dtype=torch.uint8)
    # Other kinds of layer may read a child's weights themselves.
    parents = [m for m in model.get_decoder().modules() if type(m).__name__.endswith(("Attention", "MLP"))]
    for parent in parents:
        for name, child in parent.named_children():
            if type(child) is nn.Linear and _suits_onednn(child.weight.dtype):
                setattr(parent, name, PackedLinear(child))
