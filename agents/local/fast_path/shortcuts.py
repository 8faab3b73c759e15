"""Quicker ways to compute some of a model's modules. Each is compared with the module before it is used."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_IS_BYPASSED = ContextVar("is_bypassed", default=False)
# Small inputs show a wrong epsilon, and large ones a clamp.
_TRIAL_SCALES = (1e-3, 1.0, 100.0)


@contextmanager
def bypassed() -> Iterator[None]:
    """Have every module compute as transformers' own would, from its original weights."""
    token = _IS_BYPASSED.set(True)
    try:
        yield
    finally:
        _IS_BYPASSED.reset(token)


def is_bypassed() -> bool:
    return _IS_BYPASSED.get()


def offer(module: Any, shortcut: Callable[[Tensor], Tensor], like: Tensor) -> None:
    """Have `module` take the shortcut if the two agree on random rows, with the size and type of `like`."""
    original = module.forward
    rows = torch.randn(len(_TRIAL_SCALES), len(like), generator=torch.Generator().manual_seed(0))
    inputs = (rows * torch.tensor(_TRIAL_SCALES)[:, None]).to(like)[None]
    try:
        with torch.inference_mode():
            expected, found = original(inputs), shortcut(inputs)
            errors = (found - expected).float().norm(dim=-1) / expected.float().norm(dim=-1)
    except (AttributeError, RuntimeError, TypeError):
        return

    def forward(*arguments: Any, **options: Any) -> Tensor:
        if is_bypassed() or options or len(arguments) != 1 or arguments[0].dtype != like.dtype:
            return original(*arguments, **options)
        return shortcut(*arguments)

    if found.dtype == expected.dtype and errors.max() <= max(2 * torch.finfo(like.dtype).eps, 1e-5):
        module.forward = forward


def fuse_norms(model: Any) -> None:
    """Compute each RMS norm in one call. On a GPU, transformers' six calls take a tenth of a pass."""
    for module in model.get_decoder().modules():
        weight = getattr(module, "weight", None)
        if type(module).__name__.endswith("RMSNorm") and weight is not None and weight.ndim == 1:
            epsilon = getattr(module, "variance_epsilon", None) or getattr(module, "eps", None)
            offer(module, partial(_rms_norm, weight, epsilon), like=weight)


def _rms_norm(weight: Tensor, epsilon: float | None, inputs: Tensor) -> Tensor:
    return nn.functional.rms_norm(inputs.to(weight.device), weight.shape, weight, epsilon)
