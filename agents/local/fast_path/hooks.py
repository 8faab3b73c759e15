"""Forward hooks that save work and precision in one pass. Where one does not fit, it is left off."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

_LIKELIEST = 16


@contextmanager
def last_mlp_on(model: Any, wanted: Tensor) -> Iterator[None]:
    """Give the last layer's MLP only the `wanted` rows, since nothing reads the others."""
    rows = 0

    def select(_: Any, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        nonlocal rows
        rows = inputs[0].shape[1]
        return (inputs[0][:, wanted], *inputs[1:])

    def restore(_: Any, __: Any, output: Tensor) -> Tensor:
        whole = output.new_zeros(1, rows, output.shape[2])
        whole[:, wanted] = output
        return whole

    decoder = model.get_decoder()
    layers = getattr(decoder, "layers", None) or getattr(decoder, "h", [None])
    mlp: Any = getattr(layers[-1], "mlp", None)
    with ExitStack() as hooks:
        if type(mlp).__name__.endswith("MLP"):
            hooks.enter_context(mlp.register_forward_pre_hook(select))
            hooks.enter_context(mlp.register_forward_hook(restore))
        yield


@contextmanager
def precise_logits(model: Any, tokens: Tensor) -> Iterator[None]:
    """In a 16-bit model, redo in float32 the logits of `tokens` and of those that dominate each softmax.

    bfloat16 has steps of 0.125 near 20, and of 0.5 near GPT-2's -100. A float32 head would double its memory.
    """

    def refine(head: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        logits = output.float()
        chosen = torch.cat([tokens.to(logits.device), logits.topk(_LIKELIEST).indices.flatten()]).unique()
        weight = head.weight[chosen.to(head.weight.device)].float()
        bias = None if head.bias is None else head.bias[chosen.to(weight.device)].float()
        logits[..., chosen] = torch.nn.functional.linear(inputs[0].to(weight), weight, bias).to(logits)
        return logits

    head = model.get_output_embeddings()
    with ExitStack() as hooks:
        if type(head) is torch.nn.Linear and head.weight.itemsize == 2 and not head.weight.is_meta:
            hooks.enter_context(head.register_forward_hook(refine))
        yield
