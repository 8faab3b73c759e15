"""The place that an image takes in a prompt."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from attrs import frozen

from agents.errors import AgentStopped
from agents.local.loading.checkpoint import Checkpoint
from domains import Picture

TYPE_INPUTS = ("token_type_ids", "mm_token_type_ids")
_TEXT_OUTPUTS = ("input_ids", "attention_mask", "text_replacement_offsets", *TYPE_INPUTS)


@frozen(eq=False)
class PictureFormat:
    """What all images of one size share.

    `text` stands for the image, and holds `tokens` slots for its features. `type_input` is the argument,
    if any, that tells the model where those are, and `grid` (1, 3) the patches' layout where it needs that.
    """

    text: str
    tokens: int
    type_input: str | None
    grid: Any


class PictureProcessor:
    """A vision-language model's processor, asked about each size of image once."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._processor = checkpoint.processor
        if not (hasattr(checkpoint.config, "image_token_id") and hasattr(self._processor, "image_token")):
            raise AgentStopped(f"{checkpoint.name} does not take its images as tokens of the prompt.")
        self._by_size: dict[tuple[int, int], PictureFormat] = {}
        self.format_of = lru_cache(maxsize=4096)(self._format)
        self.slot_token: int = checkpoint.config.image_token_id
        self.placeholder: str = self._processor.image_token
        # Some processors leave the tokens around an image to the chat template, which a base model lacks.
        ids = [getattr(checkpoint.config, f"vision_{side}_token_id", None) for side in ("start", "end")]
        around = ["" if id_ is None else checkpoint.tokenizer.decode([id_]) for id_ in ids]
        self.bare_placeholder = self.placeholder.join(around)

    def pixels(self, pictures: Sequence[Picture]) -> dict[str, Any]:
        """The model's image inputs."""
        return {name: value for name, value in self._process(pictures).items() if name not in _TEXT_OUTPUTS}

    def _format(self, picture: Picture) -> PictureFormat:
        size = picture.image().size
        if size not in self._by_size:
            inputs = self._process([picture])
            self._by_size[size] = PictureFormat(
                text=inputs["text_replacement_offsets"][0][0]["replacement"],
                tokens=int((inputs["input_ids"] == self.slot_token).sum()),
                type_input=next((name for name in TYPE_INPUTS if name in inputs), None),
                grid=inputs.get("image_grid_thw"),
            )
        return self._by_size[size]

    def _process(self, pictures: Sequence[Picture]) -> Any:
        return self._processor(
            images=[[picture.image() for picture in pictures]],
            text=[self.placeholder * len(pictures)],
            add_special_tokens=False,
            return_text_replacement_offsets=True,
            return_tensors="pt",
        )
