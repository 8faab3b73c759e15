"""A loaded model, and the three kinds of forward pass that score labels with it."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agents.local.encoding.encoder import EncodedPrompt, PlacedPicture
from agents.local.encoding.tree import TokenTree
from agents.local.fast_path import attention, shortcuts
from agents.local.fast_path.attention import PackedPass, Unsupported, layer_patterns
from agents.local.fast_path.hooks import last_mlp_on, precise_logits
from agents.local.fast_path.kernels import CPU_KERNELS, FUSED
from agents.local.fast_path.steps import Step
from agents.local.fast_path.tuning import KernelChoice
from agents.local.loading.checkpoint import Checkpoint, quietly
from agents.local.loading.weights import load_weights
from agents.local.scoring.features import PictureFeatures, has_grid_positions, positions_of
from domains.stimuli import Floats, Integers

_LARGEST_REUSED_BYTES = 31 * 2**20
_SOFTMAX_ROWS = 32


class LoadedModel:
    """Weights, and the features of each picture met so far. One thread at a time may use it.

    `kernels` is None where torch's own are the ones to use, as on a GPU.
    """

    def __init__(self, checkpoint: Checkpoint, dtype: str, device: str, kernels: KernelChoice | None) -> None:
        self.checkpoint = checkpoint
        self.model = load_weights(checkpoint, dtype, device)
        self.features = PictureFeatures(checkpoint)
        self.attention_kernels = CPU_KERNELS[kernels.attention] if kernels else FUSED
        if device == "cpu":
            # glibc returns a freed block to the system unless it has seen a larger one freed. Without this
            # one, each layer's activations are paged in anew.
            torch.empty(_LARGEST_REUSED_BYTES, dtype=torch.uint8)
        if kernels:
            kernels.apply_to(self.model.get_decoder())
        else:
            shortcuts.fuse_norms(self.model)
        self._config = self.model.config.get_text_config()
        self._stock_attention = self._config._attn_implementation
        self._takes_logits_to_keep = "logits_to_keep" in inspect.signature(self.model.forward).parameters

    def release(self) -> None:
        """Let go of the weights, whoever still holds this object."""
        self.model = None
        self.features.clear()

    @torch.inference_mode()
    def run_steps(self, steps: Sequence[Step]) -> list[list[Floats]]:
        """The fast path: one pass over all the steps. Returns the label scores (k,) of each one's prompts."""
        trees, patterns = [step.tree for step in steps], layer_patterns(self.model.config)
        packed = PackedPass(steps, patterns, self.attention_kernels)
        firsts = np.cumsum([0, *(len(tree.wanted) for tree in trees)])
        rows = np.concatenate([first + tree.read_rows for tree, first in zip(trees, firsts, strict=False)])
        tokens = np.concatenate([tree.read_tokens for tree in trees])
        self._attend_with(attention.NAME)
        with packed.in_force(), last_mlp_on(self.model, torch.tensor(packed.wanted)):
            logits = self._forward(
                np.concatenate([tree.tokens for tree in trees]),
                tokens,
                position_ids=torch.cat([positions_of(self.model, t) for t in trees], -1).to(
                    self.model.device
                ),
                # accelerate would move a tensor to the first GPU, and the last one cannot index with that.
                logits_to_keep=packed.wanted,
                use_cache=False,
                **self._encoded([placed for tree in trees for placed in tree.pictures]),
            )[0]
        if packed.layers_done != len(patterns) or len(logits) != len(packed.wanted):
            raise Unsupported("it does not use the attention interface in every layer")
        ends = np.cumsum([len(tree.read_tokens) for tree in trees])
        parts = np.split(_log_probs(logits, rows, tokens), ends[:-1])
        return [tree.scores(part) for tree, part in zip(trees, parts, strict=True)]

    @torch.inference_mode()
    def continue_cache(self, cache: Any, tree: TokenTree, rows: range, read: Integers) -> tuple[Floats, Any]:
        """Run a stretch of a tree with no fork, after transformers' own `cache`, which this may change.

        Returns the log-probabilities of the tree's readings with the indices `read`, and the longer cache.
        """
        pictures = [placed for placed in tree.pictures if int(placed.slots[0]) in rows]
        inputs = self._encoded(pictures)
        if pictures and (name := pictures[0].format.type_input):
            # Masks are built from the types of all tokens, the cached ones included.
            prompt, length = tree.prompts[tree.owners[pictures[-1].slots[-1]]], tree.places[rows[-1]] + 1
            types = np.zeros(length, np.intp)
            types[np.flatnonzero(prompt.signatures[:length] < 0)] = 1
            inputs[name] = torch.from_numpy(types)[None].to(self.model.device)
        if has_grid_positions(self.model):
            positions = positions_of(self.model, tree)[..., rows.start : rows.stop]
            inputs["position_ids"] = positions.to(self.model.device)
        from_end, tokens = tree.wanted[tree.read_rows[read]] - rows.stop, tree.read_tokens[read]
        if self._takes_logits_to_keep:
            inputs["logits_to_keep"] = -int(from_end.min(initial=-1))
        self._attend_with(self._stock_attention)
        with quietly():
            ids = tree.tokens[rows.start : rows.stop]
            logits, output = self._forward(ids, tokens, cache=cache, use_cache=True, **inputs)
        if getattr(output, "cache", None) is None:
            raise Unsupported("it returns no cache")
        return _log_probs(logits, from_end, tokens), output.cache

    @torch.inference_mode()
    def run_plain(self, prompt: EncodedPrompt, labels: Sequence[Integers]) -> Floats:
        """Score labels that differ only in their last token, as transformers alone would, with no cache."""
        ids, length = np.concatenate([prompt.tokens, labels[0][:-1]]), len(labels[0])
        inputs: dict[str, Any] = {"logits_to_keep": length} if self._takes_logits_to_keep else {}
        if prompt.pictures:
            inputs |= self.features.pixels(self.model, [placed.picture for placed in prompt.pictures])
            if name := prompt.pictures[0].format.type_input:
                types = torch.from_numpy(ids == self.features.processor.slot_token)
                inputs[name] = types[None].long().to(self.model.device)
        if hasattr(self.model.base_model, "rope_deltas"):
            # Qwen2.5-VL keeps the last prompt's offsets on the model.
            self.model.base_model.rope_deltas = None
        tokens, from_end = np.concatenate(labels), np.tile(np.arange(-length, 0), len(labels))
        self._attend_with(self._stock_attention)
        with quietly(), shortcuts.bypassed():
            logits = self._forward(ids, tokens, use_cache=False, **inputs)[0][-length:]
        return _log_probs(logits, from_end, tokens).reshape(len(labels), length).sum(axis=1)

    @torch.inference_mode()
    def first_logits(self, ids: Integers) -> Tensor:
        """What a plain pass over these tokens predicts after the first of them."""
        self._attend_with(self._stock_attention)
        with quietly(), shortcuts.bypassed():
            return self._forward(ids, ids[:0], use_cache=False)[0][0].log_softmax(-1)

    def _attend_with(self, name: str) -> None:
        if self._config._attn_implementation != name:
            with quietly():
                is_whole = self._config is self.model.config
                self.model.set_attn_implementation(name if is_whole else {"text_config": name})

    def _encoded(self, pictures: Sequence[PlacedPicture]) -> dict[str, Any]:
        if not pictures:
            return {}
        return self.features.inputs(self.model, [placed.picture for placed in pictures])

    def _forward(self, ids: Integers, read_tokens: Integers, **inputs: Any) -> tuple[Tensor, Any]:
        """The logits (rows, vocabulary) in float32, and the whole output. `read_tokens` gain precision."""
        with precise_logits(self.model, torch.from_numpy(read_tokens)):
            output = self.model(input_ids=torch.from_numpy(ids)[None].to(self.model.device), **inputs)
        return output.logits[0].float(), output


def _log_probs(logits: Tensor, rows: Integers, tokens: Integers) -> Floats:
    # A few rows at a time, so that no second array of the logits' size is needed.
    log_totals = (
        torch.cat([part.logsumexp(-1) for part in logits.split(_SOFTMAX_ROWS)]).cpu().double().numpy()
    )
    read = logits[torch.from_numpy(rows), torch.from_numpy(tokens)].cpu().double().numpy()
    return read - log_totals[rows]
