"""Attention arithmetic. Queries are (heads, q, width); keys and values are (kv heads, n, width)."""

from collections.abc import Callable

import torch
from attrs import frozen
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import pad, scaled_dot_product_attention


@frozen
class Kernels:
    """One device's way to attend.

    `masked` takes a bias (q, m) for the last m keys, and at most `block` queries before the label tree.
    `causal`, where there is one, takes any number of queries, which are the last of the keys, and no mask.
    """

    masked: Callable[[Tensor, Tensor, Tensor, float, Tensor], Tensor]
    causal: Callable[[Tensor, Tensor, Tensor, float], Tensor] | None
    block: int


def _folded(query: Tensor, key: Tensor) -> Tensor:
    """Make the heads that share keys into rows of one head, so that no key is repeated."""
    return query.reshape(len(key), -1, query.shape[2])


def _products(query: Tensor, key: Tensor, value: Tensor, scale: float, bias: Tensor) -> Tensor:
    scores = torch.bmm(_folded(query * scale, key), key.mT)
    scores.view(*query.shape[:2], -1)[..., -bias.shape[1] :] += bias
    return torch.bmm(scores.softmax(-1), value).view(*query.shape[:2], -1)


def _fused_masked(query: Tensor, key: Tensor, value: Tensor, scale: float, bias: Tensor) -> Tensor:
    mask = pad(bias, (key.shape[1] - bias.shape[1], 0)).repeat(len(query) // len(key), 1)
    output = scaled_dot_product_attention(
        _folded(query, key)[None], key[None], value[None], mask, scale=scale
    )
    return output.reshape(*query.shape[:2], -1)


def _merged_halves(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """Attend to the cached keys and to the new ones apart, and weigh the two by their softmax totals."""
    # Only this form of the kernel returns the totals, and it is fast only without a mask.
    flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    cached = key.shape[1] - query.shape[1]
    new, new_total = flash(
        query[None], key[None, :, cached:], value[None, :, cached:], 0.0, True, scale=scale
    )
    if not cached:
        return new[0]
    old, old_total = flash(query[None], key[None, :, :cached], value[None, :, :cached], scale=scale)
    return torch.lerp(new, old, (old_total - new_total).sigmoid()[..., None].to(new))[0]


def _fused_causal(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    if query.dtype == torch.float32:
        # The only fused kernel for float32 does not take grouped heads.
        key, value = (state.repeat_interleave(len(query) // len(state), 0) for state in (key, value))
    shape = causal_lower_right(query.shape[1], key.shape[1])
    grouped = len(key) < len(query)
    return scaled_dot_product_attention(
        query[None], key[None], value[None], shape, scale=scale, enable_gqa=grouped
    )[0]


# On the CPU, bfloat16 matrix products beat the flash kernel while a block of scores stays in the cache.
PRODUCTS = Kernels(_products, None, block=64)
HALVES = Kernels(_fused_masked, _merged_halves, block=256)
FUSED = Kernels(_fused_masked, _fused_causal, block=512)


def kernels_for(query: Tensor) -> Kernels:
    if query.device.type != "cpu":
        return FUSED
    return PRODUCTS if query.dtype == torch.bfloat16 else HALVES
