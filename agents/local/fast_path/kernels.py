"""Attention arithmetic. Queries are (heads, q, width); keys and values are (kv heads, n, width)."""

import math
from collections.abc import Callable
from functools import partial

import torch
from attrs import frozen
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import pad, scaled_dot_product_attention

from agents.local.fast_path import onednn

_LOG2_E = math.log2(math.e)
# In float32, far enough inside 2^127 that no weight which matters, or its product with a value, is lost.
# In bfloat16, rounding larger scores, such as Qwen's biases give, would blur the differences between keys.
_SAFE_TOTAL = {torch.float32: 2.0**90, torch.bfloat16: 2.0**24}
# Heads are taken together while their scores are few enough to stay in the processor's cache.
_CACHED_SCORES = 400_000


@frozen
class AttentionKernels:
    """One device's way to attend.

    `masked` takes a bias (q, m) for the last m keys, and about `block` queries at a time.
    `causal`, where there is one, takes any number of queries, which are the last of the keys, and no mask.
    """

    masked: Callable[[Tensor, Tensor, Tensor, float, Tensor], Tensor]
    causal: Callable[[Tensor, Tensor, Tensor, float], Tensor] | None
    block: int


def _folded(query: Tensor, key: Tensor) -> Tensor:
    """Make the heads that share keys into rows of one head, so that no key is repeated."""
    return query.reshape(len(key), -1, query.shape[2])


def _torch_product(left: Tensor, right: Tensor, scale: float = 1.0) -> Tensor:
    """scale x left (heads, m, k) @ right (heads, k, n). In bfloat16, the scale precedes the rounding."""
    output = left.new_empty(*left.shape[:2], right.shape[2])
    if len(left) > 1:
        return output.baddbmm_(left, right, beta=0, alpha=scale)
    # The batched call would copy a slice of the cache.
    return output[0].addmm_(left[0], right[0], beta=0, alpha=scale)[None]


def _onednn_product(left: Tensor, right: Tensor, scale: float = 1.0) -> Tensor:
    """The same for one head in float32. torch would use MKL, which is half as fast on some AMD processors."""
    return onednn.linear(left[0] if scale == 1 else left[0] * scale, right[0].T)[None]


def _by_products(
    product: Callable[..., Tensor], query: Tensor, key: Tensor, value: Tensor, scale: float, bias: Tensor
) -> Tensor:
    """Two matrix products a head, around powers of two that are normalised only afterwards.

    Most rows' scores are small, and need no search for their maximum. The others are redone in float32.
    """
    outputs, safe, masked = [], _SAFE_TOTAL[query.dtype], slice(-bias.shape[1], None)
    query, length = _folded(query, key), key.shape[1]
    at_once = max(_CACHED_SCORES // (query.shape[1] * length), 1) if product is _torch_product else 1
    for rows, keys, values in zip(*(x.split(at_once) for x in (query, key.mT, value)), strict=True):
        weights = product(rows, keys, scale * _LOG2_E)
        weights.view(-1, len(bias), length)[..., masked].add_(bias)
        totals = weights.exp2_().sum(-1)
        least, most = totals.aminmax()
        if least.item() <= 1 / safe or most.item() >= safe:
            for head in range(len(rows)):
                (unsafe,) = torch.where((totals[head] <= 1 / safe) | (totals[head] >= safe))
                scores = (rows[head, unsafe].float() * scale) @ keys[head].float()
                scores[:, masked] += bias[unsafe % len(bias)]
                weights[head, unsafe], totals[head, unsafe] = scores.softmax(-1).to(weights), 1
        outputs.append(product(weights, values).div_(totals[..., None]))
    return torch.cat(outputs).view(-1, len(bias), value.shape[2])


def _fused_masked(query: Tensor, key: Tensor, value: Tensor, scale: float, bias: Tensor) -> Tensor:
    mask = pad(bias, (key.shape[1] - bias.shape[1], 0)).repeat(len(query) // len(key), 1)
    output = scaled_dot_product_attention(
        _folded(query, key)[None], key[None], value[None], mask, scale=scale
    )
    return output.reshape(*query.shape[:2], -1)


def _fused_causal(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    if query.dtype == torch.float32:
        # The only fused kernel for float32 does not take grouped heads.
        key, value = (state.repeat_interleave(len(query) // len(state), 0) for state in (key, value))
    shape = causal_lower_right(query.shape[1], key.shape[1])
    grouped = len(key) < len(query)
    return scaled_dot_product_attention(
        query[None], key[None], value[None], shape, scale=scale, enable_gqa=grouped
    )[0]


def _cpu_flash(query: Tensor, key: Tensor, value: Tensor, scale: float, bias: Tensor | None = None) -> Tensor:
    """torch's flash kernel twice: on the keys that need no mask, and on the rest, which are few.

    The two results are weighted by their softmax denominators, which only this private call returns.
    """
    flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    groups, rows = len(query) // len(key), query.shape[1]
    free = key.shape[1] - (rows if bias is None else bias.shape[1])
    # The heads that share keys become a batch, along which the keys are repeated without a copy.
    own = [state[:, None, free:].expand(-1, groups, -1, -1) for state in (key, value)]
    output, log_total = flash(
        query.unflatten(0, (-1, groups)), *own, is_causal=bias is None, attn_mask=bias, scale=scale
    )
    output = output.flatten(0, 1)
    if not free:
        return output
    rest, rest_log_total = flash(
        _folded(query, key)[None], key[None, :, :free], value[None, :, :free], scale=scale
    )
    share = (rest_log_total.reshape(-1, rows, 1) - log_total.reshape(-1, rows, 1)).sigmoid()
    return output.float().lerp_(rest.reshape(output.shape).float(), share).to(query.dtype)


# Matrix products are fastest while a block of scores stays in the processor's cache.
CPU_KERNELS = {
    "products": AttentionKernels(partial(_by_products, _torch_product), None, block=192),
    "onednn products": AttentionKernels(partial(_by_products, _onednn_product), None, block=192),
    "flash": AttentionKernels(_cpu_flash, _cpu_flash, block=192),
}
FUSED = AttentionKernels(_fused_masked, _fused_causal, block=512)
