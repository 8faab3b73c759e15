"""What a vision-language model is given for the pictures of a prompt."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from agents.local.encoding.pictures import PictureProcessor
from agents.local.encoding.tree import TokenTree
from agents.local.loading.checkpoint import Checkpoint
from domains import Picture

# What a language model reads of its vision encoder's output. Qwen3-VL adds the second in its first layers.
_FIELDS = ("pooler_output", "deepstack_features")


class PictureFeatures:
    """The vision encoder's output for each picture met so far, kept in main memory."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._outputs: dict[str, Any] = {}

    @cached_property
    def processor(self) -> PictureProcessor:
        return PictureProcessor(self._checkpoint)

    def __contains__(self, picture: Picture) -> bool:
        return picture.digest in self._outputs

    def clear(self) -> None:
        self._outputs.clear()

    def pixels(self, model: Any, pictures: Sequence[Picture]) -> dict[str, Tensor]:
        """The model's inputs for pictures that it has yet to encode."""
        inputs = self.processor.pixels(pictures).items()
        return {
            name: x.to(model.device, model.dtype if x.is_floating_point() else None) for name, x in inputs
        }

    @torch.inference_mode()
    def add(self, model: Any, picture: Picture) -> None:
        """Encode a picture alone, so that its features depend on no other."""
        output = model.get_image_features(**self.pixels(model, [picture]), return_dict=True)
        self._outputs[picture.digest] = _joined([output], "cpu")

    def inputs(self, model: Any, pictures: Sequence[Picture]) -> dict[str, Any]:
        """The model's inputs for encoded pictures, as if its vision encoder had just been given them all."""
        outputs = [self._outputs[picture.digest] for picture in pictures]
        return {"mm_encoder_outputs": {"image": _joined(outputs, model.device)}}


def _joined(outputs: Sequence[Any], device: Any) -> Any:
    def join(parts: Sequence[Any]) -> Any:
        """A tensor or a tuple runs over pictures, and a list over layers."""
        if isinstance(parts[0], Tensor):
            return torch.cat(list(parts)).to(device)
        if isinstance(parts[0], tuple):
            return tuple(tensor.to(device) for part in parts for tensor in part)
        return [join(layer) for layer in zip(*parts, strict=True)]

    fields = [name for name in _FIELDS if getattr(outputs[0], name, None) is not None]
    joined = type(outputs[0])()
    for name in fields:
        joined[name] = join([getattr(output, name) for output in outputs])
    return joined


def has_grid_positions(model: Any) -> bool:
    """Whether the model places a picture's tokens by time, row and column, as Qwen's do."""
    return hasattr(model.base_model, "get_rope_index")


def positions_of(model: Any, tree: TokenTree) -> Tensor:
    """(1, rows), or (3, 1, rows) for a model with grid positions."""
    places = torch.from_numpy(tree.places)
    if not has_grid_positions(model):
        return places[None]
    positions = places.repeat(3, 1, 1)
    for owner, prompt in enumerate(tree.prompts):
        if not prompt.pictures:
            continue
        of_prompt, shift = model.base_model.get_rope_index(
            torch.from_numpy(prompt.tokens)[None],
            mm_token_type_ids=torch.from_numpy(prompt.signatures < 0).int()[None],
            image_grid_thw=torch.cat([placed.format.grid for placed in prompt.pictures]),
        )
        of_labels = (torch.arange(len(prompt.tokens), prompt.length) + shift).expand(3, 1, -1)
        own = torch.from_numpy(tree.owners == owner)
        positions[..., own] = torch.cat([of_prompt, of_labels], -1)[..., places[own]]
    return positions
