"""A loaded model, and its two ways to score labels: packed steps, and one plain pass a label."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from agents.local import attention
from agents.local.attention import Pass, Unsupported, windows_of
from agents.local.checkpoint import Checkpoint, quietly
from agents.local.cpu import tune_for_cpu
from agents.local.hooks import last_mlp_on, precise_logits
from agents.local.pictures import Frames
from agents.local.reader import Prompt
from agents.local.steps import Step
from domains import Picture
from domains.stimuli import Floats, Integers


class Network:
    """Weights, and the features of each picture met so far. One thread at a time may use it."""

    def __init__(self, checkpoint: Checkpoint, dtype: str, device: str) -> None:
        self.checkpoint = checkpoint
        self.model = checkpoint.weights(dtype, device)
        if device == "cpu":
            tune_for_cpu(self.model)
        self.features: dict[str, Tensor] = {}
        self._frames = Frames(checkpoint) if checkpoint.sees else None
        self._config = self.model.config.get_text_config()
        self._stock = self._config._attn_implementation
        self._keeps_logits = "logits_to_keep" in inspect.signature(self.model.forward).parameters

    @property
    def bytes_per_token(self) -> int:
        """The size of one token's keys and values."""
        config = self._config
        if not hasattr(config, "num_attention_heads"):
            return 0
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        return 2 * config.num_hidden_layers * heads * width * self.model.dtype.itemsize

    @torch.inference_mode()
    def see(self, picture: Picture) -> None:
        """Keep a picture's features (slots, width). Encoded alone, they depend on no other picture."""
        output = self.model.get_image_features(**self._pixels([picture]), return_dict=True)
        self.features[picture.digest] = output.pooler_output[0].cpu()

    @torch.inference_mode()
    def run(self, steps: Sequence[Step]) -> list[Floats]:
        """Extend the steps' caches in one pass, and return the scores (k,) of each one's labels."""
        current = Pass(steps, windows := windows_of(self._config))
        readings, first = [], 0
        for step in steps:
            readings += [(first + row, token) for _, row, token in step.readings]
            first += len(step.wanted)
        rows, tokens = torch.tensor(readings, dtype=torch.long).view(-1, 2).T
        wanted = torch.tensor(current.wanted)
        self._attend_with(attention.NAME)
        with current.in_force(), last_mlp_on(self.model, wanted):
            logits = self._logits(
                tokens,
                inputs_embeds=torch.cat([self._embed(step) for step in steps])[None],
                position_ids=torch.cat([self._positions(step) for step in steps], -1).to(self.model.device),
                # accelerate would move a tensor to the first GPU, and the last one cannot index with that.
                logits_to_keep=current.wanted,
            )
        if current.layers_done != len(windows) or len(logits) != len(wanted):
            raise Unsupported("it does not use the attention interface in every layer")
        values = iter(logits.log_softmax(-1)[rows, tokens].tolist())
        scores = [np.zeros(len(step.prompt.labels)) for step in steps]
        for step, totals in zip(steps, scores, strict=True):
            for label, _, _ in step.readings:
                totals[label] += next(values)
        return scores

    @torch.inference_mode()
    def plain(self, prompt: Prompt, label: Integers) -> float:
        """One label's score from the model as transformers runs it, with nothing cached."""
        ids = torch.from_numpy(np.concatenate([prompt.tokens, label[:-1]]))[None].to(self.model.device)
        inputs: dict[str, Any] = {"logits_to_keep": len(label)} if self._keeps_logits else {}
        if self._frames and prompt.pictures:
            inputs |= self._pixels([shown.picture for shown in prompt.pictures])
            if name := prompt.pictures[0].frame.type_input:
                inputs[name] = (ids == self._frames.slot).long()
        if hasattr(self.model.base_model, "rope_deltas"):
            # Qwen2.5-VL keeps the last prompt's offsets on the model.
            self.model.base_model.rope_deltas = None
        self._attend_with(self._stock)
        with quietly():
            logits = self._logits(torch.from_numpy(label), input_ids=ids, **inputs)[-len(label) :]
        return float(logits.log_softmax(-1)[range(len(label)), label.tolist()].cpu().double().sum())

    def _attend_with(self, name: str) -> None:
        if self._config._attn_implementation != name:
            with quietly():
                is_whole = self._config is self.model.config
                self.model.set_attn_implementation(name if is_whole else {"text_config": name})

    def _pixels(self, pictures: Sequence[Picture]) -> dict[str, Tensor]:
        assert self._frames
        model = self.model
        inputs = self._frames.pixels(pictures).items()
        return {
            name: x.to(model.device, model.dtype if x.is_floating_point() else None) for name, x in inputs
        }

    def _embed(self, step: Step) -> Tensor:
        """(rows, width)"""
        tokens = step.tokens.copy()
        for shown in step.pictures:
            # The slot token may lie outside the embedding table.
            tokens[shown.slots - step.start] = 0
        embedded = self.model.get_input_embeddings()(torch.from_numpy(tokens).to(self.model.device))
        for shown in step.pictures:
            embedded[shown.slots - step.start] = self.features[shown.picture.digest].to(embedded)
        return embedded

    def _positions(self, step: Step) -> Tensor:
        """(1, rows), or (3, 1, rows) for a model that places an image's tokens on a grid."""
        places, prompt = torch.from_numpy(step.places), step.prompt
        if not hasattr(self.model.base_model, "get_rope_index"):
            return places[None, step.start :]
        if not prompt.pictures:
            return places[step.start :].expand(3, 1, -1)
        trunk, shift = self.model.base_model.get_rope_index(
            torch.from_numpy(prompt.tokens)[None],
            mm_token_type_ids=torch.from_numpy(prompt.marks < 0).int()[None],
            image_grid_thw=torch.cat([shown.frame.grid for shown in prompt.pictures]),
        )
        tree = (places[len(prompt.tokens) :] + shift).expand(3, 1, -1)
        return torch.cat([trunk, tree], -1)[..., step.start :]

    def _logits(self, tokens: Tensor, **inputs: Any) -> Tensor:
        """(rows, vocabulary) in float32, from a pass in which `tokens` are the ones that will be read."""
        with precise_logits(self.model, tokens):
            return self.model(**inputs, use_cache=False).logits[0].float()
