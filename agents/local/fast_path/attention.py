"""The attention function that transformers calls on the fast path. It keeps the caches too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate
from typing import Any

from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

from agents.local.fast_path.blocks import AttentionBlock, LayerPattern, blocks_of
from agents.local.fast_path.kernels import AttentionKernels
from agents.local.fast_path.steps import Step

NAME = "iicll"
# Not cuDNN's, which builds a plan for each new shape: the keys' length changes with nearly every trial.
BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Unsupported(Exception):
    """The model does something that the fast path does not."""


class NotCacheable(Unsupported):
    """Any cache would change the model's scores, but only on prompts longer than a check's."""


def layer_patterns(model_config: Any) -> list[LayerPattern]:
    """What each layer attends to. This refuses what only prompts longer than a check's would show."""
    config = model_config.get_text_config()
    if "longrope" in str(getattr(config, "rope_parameters", None)):
        raise NotCacheable("its positions depend on the prompt's length")
    window = getattr(config, "sliding_window", None)
    usual = "sliding_attention" if window else "full_attention"
    kinds = getattr(config, "layer_types", None) or [usual] * config.num_hidden_layers
    if other := set(kinds) - {"sliding_attention", "full_attention"}:
        raise Unsupported(f"it has {min(other)} layers")
    if getattr(config, "attention_chunk_size", None):
        raise Unsupported("it attends in chunks")
    # A picture's tokens all see each other in every layer of Gemma 3, and in Gemma 4's sliding layers.
    in_every_layer = model_config.model_type == "gemma3"
    in_sliding_layers = in_every_layer or getattr(config, "use_bidirectional_attention", None) == "vision"
    sliding, full = LayerPattern(window, in_sliding_layers), LayerPattern(None, in_every_layer)
    return [sliding if kind == "sliding_attention" else full for kind in kinds]


class PackedPass:
    """One forward pass over `steps`, laid end to end. `wanted` are the rows that need logits."""

    def __init__(
        self, steps: Sequence[Step], patterns: Sequence[LayerPattern], kernels: AttentionKernels
    ) -> None:
        self._patterns, self._kernels = patterns, kernels
        offsets = accumulate((len(step.tree) for step in steps), initial=0)
        self._steps = list(zip(steps, offsets, strict=False))
        self._blocks: dict[tuple[Any, ...], list[AttentionBlock]] = {}
        self.wanted = [offset + row for step, offset in self._steps for row in step.tree.wanted.tolist()]
        self.layers_done = 0

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Take the model's attention calls. Not every model hands an extra argument down to them."""
        token = _CURRENT.set(self)
        try:
            with sdpa_kernel(BACKENDS):
                yield
        finally:
            _CURRENT.reset(token)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        """(rows, heads, width) from one layer's queries (heads, rows, width) and new keys and values."""
        layer, kernels = self.layers_done, self._kernels
        pattern = self._patterns[layer]
        if window != pattern.window:
            raise NotCacheable("its layers and its configuration disagree on the sliding window")
        self.layers_done += 1
        # Nothing reads the last layer's output at rows that are not wanted.
        is_last = self.layers_done == len(self._patterns)
        output = (query.new_zeros if is_last else query.new_empty)(query.shape[1], len(query), value.shape[2])
        for step, offset in self._steps:
            own = slice(offset, offset + len(step.tree))
            extend = step.cache.write if step.is_kept else step.cache.joined
            keys, values = extend(layer, step.tree.start, key[:, own], value[:, own])
            plan = (step, pattern, query.device, is_last)
            if plan not in self._blocks:
                self._blocks[plan] = list(blocks_of(step.tree, pattern, kernels, query, is_last))
            for block in self._blocks[plan]:
                rows = slice(offset + block.rows.start, offset + block.rows.stop)
                operands = (query[:, rows], keys[:, block.keys], values[:, block.keys], scale)
                if block.bias is not None:
                    output[rows] = kernels.masked(*operands, block.bias).transpose(0, 1)
                elif kernels.causal:
                    output[rows] = kernels.causal(*operands).transpose(0, 1)
        return output


_CURRENT: ContextVar[PackedPass] = ContextVar("pass")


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
