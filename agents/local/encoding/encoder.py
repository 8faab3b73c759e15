"""A trial as the token ids that one model reads."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations

import numpy as np
from attrs import evolve, frozen

from agents.local.encoding.pictures import PictureFormat, PictureProcessor
from agents.local.encoding.template import ChatTemplate
from agents.local.encoding.tokens import CachingTokenizer, shared_length
from agents.local.loading.checkpoint import Checkpoint
from agents.prompts import Message, Wording, without_roles
from agents.trials import Trial
from domains import InputError, Picture
from domains.stimuli import Integers

# Unicode keeps this code point for a program's own use. It shows where the stimulus asked about stands.
_STIMULUS = "\ufdd1"
# This many tokens at the end of a text may merge with whatever comes to follow them.
UNSETTLED_TOKENS = 2


@frozen(eq=False)
class PlacedPicture:
    """A picture in a prompt. `slots` (t,) are the indices of the tokens that its features replace."""

    picture: Picture
    format: PictureFormat
    slots: Integers


@frozen(eq=False)
class EncodedPrompt:
    """The tokens (n,) that all labels follow, and each label's own tokens.

    All pictures have the same token in their slots. `signatures` (n,) are the tokens with a negative number
    for each distinct picture in its place, so two prompts are the same input as far as these agree.
    """

    tokens: Integers
    signatures: Integers
    pictures: tuple[PlacedPicture, ...]
    labels: tuple[Integers, ...]

    @property
    def length(self) -> int:
        """With the longest label."""
        return len(self.tokens) + max(map(len, self.labels), default=0)

    def beginning(self, length: int) -> "EncodedPrompt":
        """The first tokens alone, with no labels. `length` must not fall inside a picture."""
        pictures = tuple(placed for placed in self.pictures if placed.slots[0] < length)
        return EncodedPrompt(self.tokens[:length], self.signatures[:length], pictures, ())


class PromptEncoder:
    """Turns trials into token ids. Where `chat` is None it is decided here, or refused as unclear."""

    def __init__(self, checkpoint: Checkpoint, wording: Wording, chat: bool | None) -> None:
        checkpoint.require_causal()
        self.checkpoint, self.wording = checkpoint, wording
        self._tokenizer = CachingTokenizer(checkpoint.tokenizer)
        if chat and not checkpoint.template:
            raise InputError(f"chat is true, but {checkpoint.name} has no chat template.")
        self.chat = bool(checkpoint.template) and chat is not False
        self.template = ChatTemplate(checkpoint, self._tokenizer) if self.chat else None
        if self.template and chat is None and not self.template.is_of_tuned_model:
            raise InputError(
                f"{checkpoint.name} has a chat template, but some base models ship one too. "
                "Set chat = true if it is tuned for chat, or chat = false if it is a base model."
            )

    def encode(self, trial: Trial) -> EncodedPrompt:
        """The trial's prompt and labels. If one label begins another, each ends with the end of the turn."""
        text, pictures = self._text(self.wording.messages(trial))
        end = ""
        if any(second.startswith(first) for first, second in permutations(trial.labels, 2)):
            end = self.template.end_of_turn if self.template else "\n"
        endings = [self._tokenizer.literal(label) + end for label in trial.labels]
        head, rests = self._tokenizer.encode(text, endings)
        # Tokens that open every label add the same to each score, so they join the prompt.
        common = max(min(shared_length(*rests), min(map(len, rests)) - 1), 0)
        labels = tuple(rest[common:] for rest in rests)
        if len({label.tobytes() for label in labels if len(label)}) < len(labels):
            raise InputError(f"{self.checkpoint.name} cannot tell all of the labels {trial.labels} apart.")
        return self._with_pictures(np.concatenate([head, rests[0][:common]]), pictures, labels)

    def prefix(self, trial: Trial) -> EncodedPrompt:
        """What comes before the first stimulus asked, in every ordinary trial with these examples."""
        blank = evolve(trial, stimulus=evolve(trial.stimulus, shown=_STIMULUS), history=(), utterance=None)
        text, pictures = self._text(self.wording.messages(blank))
        tokens = self._tokenizer.encode(text.partition(_STIMULUS)[0])[0]
        whole = self._with_pictures(tokens, pictures, ())
        picture_ends = [int(placed.slots[-1]) + 1 for placed in whole.pictures]
        return whole.beginning(max(len(tokens) - UNSETTLED_TOKENS, *picture_ends, 0))

    @cached_property
    def _processor(self) -> PictureProcessor:
        if not self.checkpoint.takes_images:
            raise InputError(f"{self.checkpoint.name} reads only text, but the stimuli are shown as images.")
        return PictureProcessor(self.checkpoint)

    def _text(self, messages: Sequence[Message]) -> tuple[str, list[Picture]]:
        """The text up to where the label begins, with each picture's tokens in its place."""
        pictures = [picture for message in messages for picture in message.pictures]
        processor = self._processor if pictures else None
        if self.template:
            text = self.template.prompt(messages)
        else:
            placeholder, literal = processor.bare_placeholder if processor else "", self._tokenizer.literal
            parts = without_roles(messages).parts
            text = "".join(literal(part) if isinstance(part, str) else placeholder for part in parts) + " "
        if processor:
            text, *followers = text.split(processor.placeholder)
            if len(followers) != len(pictures):
                raise InputError(f"The chat template of {self.checkpoint.name} does not show every image.")
            text += "".join(processor.format_of(p).text + t for p, t in zip(pictures, followers, strict=True))
        return text, pictures

    def _with_pictures(
        self, tokens: Integers, pictures: Sequence[Picture], labels: tuple[Integers, ...]
    ) -> EncodedPrompt:
        signatures, placed = tokens.copy(), []
        if pictures:
            free = np.flatnonzero(tokens == self._processor.slot_token)
            for picture in pictures:
                picture_format = self._processor.format_of(picture)
                slots, free = np.split(free, [picture_format.tokens])
                signatures[slots] = -1 - int(picture.digest[:15], 16)
                placed.append(PlacedPicture(picture, picture_format, slots))
        return EncodedPrompt(tokens, signatures, tuple(placed), labels)
