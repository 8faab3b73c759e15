"""A trial as one model reads it."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, frozen
from jinja2 import TemplateError

from agents.local.checkpoint import Checkpoint
from agents.local.pictures import Frame, Frames
from agents.local.tokens import Tokens, shared_length
from agents.prompts import Message, Wording, without_roles
from agents.trials import Trial
from domains import InputError, Picture
from domains.stimuli import Integers

# The day that Llama 3.1's template prints. Others print today's, which would change answers overnight.
DATE = date(2024, 7, 26)
_HOLE = "\ufdd1"
_END_OF_TEXT = re.compile(r"</s>|<eos>|.*end.?of.?(text|sentence).*")


@frozen(eq=False)
class Shown:
    """A picture in a prompt, with the indices (t,) of its slots."""

    picture: Picture
    frame: Frame
    slots: Integers


@frozen(eq=False)
class Prompt:
    """The tokens (n,) that all labels follow, and each label's own.

    `marks` (n,) are the tokens with each picture's slots made its own, so equal marks mean equal input.
    """

    tokens: Integers
    marks: Integers
    pictures: tuple[Shown, ...]
    labels: tuple[Integers, ...]

    @property
    def length(self) -> int:
        """With the longest label."""
        return len(self.tokens) + max(map(len, self.labels), default=0)


class Reader:
    """Turns trials into prompts. Where `chat` is None it is decided here, or refused as unclear."""

    def __init__(self, checkpoint: Checkpoint, wording: Wording, chat: bool | None) -> None:
        self.checkpoint, self.wording = checkpoint, wording
        self._tokens = Tokens(checkpoint.tokenizer)
        self.frames = Frames(checkpoint) if checkpoint.sees else None
        if chat and not checkpoint.template:
            raise InputError(f"chat is true, but {checkpoint.name} has no chat template.")
        self.chat = bool(checkpoint.template) and chat is not False
        self._end = self._end_of_turn() if self.chat else "\n"
        if self.chat and chat is None and not self._is_tuned():
            raise InputError(
                f"{checkpoint.name} has a chat template, but some base models ship one too. "
                "Set chat = true if it is tuned for chat, or chat = false if it is a base model."
            )

    def prompt(self, trial: Trial) -> Prompt:
        text, pictures = self._text(self.wording.messages(trial))
        nested = any(second.startswith(first) for first, second in permutations(trial.labels, 2))
        endings = [self._tokens.literal(label) + self._end * nested for label in trial.labels]
        head, rests = self._tokens.encode(text, endings)
        # Tokens that open every label add the same to each score, so they join the prompt.
        common = max(min(shared_length(*rests), min(map(len, rests)) - 1), 0)
        labels = tuple(rest[common:] for rest in rests)
        if len({label.tobytes() for label in labels if len(label)}) < len(labels):
            raise InputError(f"{self.checkpoint.name} cannot tell all of the labels {trial.labels} apart.")
        return self._placed(np.concatenate([head, rests[0][:common]]), pictures, labels)

    def prefix(self, trial: Trial) -> Prompt:
        """What comes before the first stimulus asked, in every trial with these examples and labels."""
        blank = evolve(trial, stimulus=evolve(trial.stimulus, shown=_HOLE), history=())
        text, pictures = self._text(self.wording.messages(blank))
        # The last tokens may merge with whatever follows them.
        tokens = self._tokens.encode(text.partition(_HOLE)[0])[0]
        whole = self._placed(tokens, pictures, ())
        length = max(len(tokens) - 2, *(shown.slots[-1] + 1 for shown in whole.pictures), 0)
        return evolve(whole, tokens=tokens[:length], marks=whole.marks[:length])

    def _text(self, messages: Sequence[Message]) -> tuple[str, list[Picture]]:
        """The text up to where the label begins, with each picture's frame in its place."""
        pictures = [picture for message in messages for picture in message.pictures]
        if pictures and not self.frames:
            raise InputError(f"{self.checkpoint.name} reads only text, but the stimuli are shown as images.")
        if self.chat:
            text = self._render(messages)[0]
        else:
            placeholder = self.frames.bare_placeholder if self.frames else ""
            parts = without_roles(messages).parts
            text = (
                "".join(self._tokens.literal(p) if isinstance(p, str) else placeholder for p in parts) + " "
            )
        if self.frames and pictures:
            first, *others = text.split(self.frames.placeholder)
            if len(others) != len(pictures):
                raise InputError(f"The chat template of {self.checkpoint.name} does not show every image.")
            text = first + "".join(self.frames.of(p).text + t for p, t in zip(pictures, others, strict=True))
        return text, pictures

    def _placed(self, tokens: Integers, pictures: Sequence[Picture], labels: tuple[Integers, ...]) -> Prompt:
        marks, shown = tokens.copy(), []
        if self.frames:
            free = np.flatnonzero(tokens == self.frames.slot)
            for picture in pictures:
                frame = self.frames.of(picture)
                slots, free = np.split(free, [frame.tokens])
                marks[slots] = -1 - int(picture.digest[:15], 16)
                shown.append(Shown(picture, frame, slots))
        return Prompt(tokens, marks, tuple(shown), labels)

    def _render(self, messages: Sequence[Message]) -> tuple[str, str]:
        """What the template writes before and after the words of the assistant's reply."""
        turns = [*messages, Message("assistant", (_HOLE,))]
        try:
            text = self.checkpoint.tokenizer.apply_chat_template(
                [{"role": turn.role, "content": self._content(turn)} for turn in turns],
                chat_template=self.checkpoint.template,
                tokenize=False,
                date_string=DATE.strftime("%d %b %Y"),
                strftime_now=DATE.strftime,
                enable_thinking=False,
            )
        except TemplateError as error:
            raise InputError(f"The chat template of {self.checkpoint.name} failed: {error}") from error
        before, found, after = text.rpartition(_HOLE)
        if not found:
            raise InputError(f"The chat template of {self.checkpoint.name} leaves out the assistant's reply.")
        return before, after

    def _content(self, message: Message) -> Any:
        literal = self._tokens.literal
        # A text model's template prints a list as Python would, with no error.
        if not self.frames:
            return literal(message.text)
        parts = message.parts
        return [
            {"type": "text", "text": literal(p)} if isinstance(p, str) else {"type": "image"} for p in parts
        ]

    def _end_of_turn(self) -> str:
        """What follows a reply, as far as the control token with which the model would stop."""
        after = self._render([Message("user", ("?",))])[1]
        return "".join(self._tokens.control.split(after)[:2]) or "\n"

    def _is_tuned(self) -> bool:
        """Whether its name says so, or it stops at a token that ends turns and not documents."""
        words = set(re.split(r"[^a-z]+", Path(self.checkpoint.name).name.lower()))
        if words & {"base", "pt"}:
            return False
        end = self._end.strip()
        stops = end in self.checkpoint.stop_tokens and not _END_OF_TEXT.fullmatch(end)
        return stops or bool(words & {"instruct", "chat", "it"})
