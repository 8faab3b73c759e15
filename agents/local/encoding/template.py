"""A model's chat template, as far as the place where the assistant's answer begins."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from agents.local.encoding.tokens import CachingTokenizer
from agents.local.loading.checkpoint import Checkpoint
from agents.prompts import Message
from domains import InputError

# The day that Llama 3.1's template prints. Others print today's, which would change answers overnight.
DATE = date(2024, 7, 26)
# Unicode keeps this code point for a program's own use. It shows where a template puts the reply.
_REPLY = "\ufdd2"
_END_OF_TEXT = re.compile(r"</s>|<eos>|.*end.?of.?(text|sentence).*")
_SAMPLE = (Message("user", ("A?",)), Message("assistant", ("B.",)), Message("user", ("C?",)))


class ChatTemplate:
    """Writes the prompt from which the model would generate its answer, with thinking switched off.

    Most templates write a reply as their generation prompt, then perhaps a space or a channel's name, then
    the reply's words; the prompt runs up to those words. A few, such as Gemma 4's, have something in their
    generation prompt that a written reply lacks. For those `needs_generation_prompt` is true.
    """

    def __init__(self, checkpoint: Checkpoint, tokenizer: CachingTokenizer) -> None:
        self._checkpoint, self._tokenizer = checkpoint, tokenizer
        self.needs_generation_prompt = not all(
            self._around_reply(messages)[0].startswith(self._render(messages, add_generation_prompt=True))
            for messages in (_SAMPLE[:1], _SAMPLE)
        )
        # What follows a reply, as far as the control token with which the model would stop.
        after_reply = self._around_reply(_SAMPLE[:1])[1]
        self.end_of_turn = "".join(tokenizer.control.split(after_reply)[:2]) or "\n"

    def prompt(self, messages: Sequence[Message]) -> str:
        """The text that the label follows."""
        if not self.needs_generation_prompt:
            return self._around_reply(messages)[0]
        text = self._render(messages, add_generation_prompt=True)
        if text.rstrip().endswith("<think>"):
            # This template always opens a thinking block. The label is an answer, so it follows an empty one.
            return text.rstrip() + "\n\n</think>\n\n"
        return text

    @property
    def is_of_tuned_model(self) -> bool:
        """Whether the model's name says so, or it stops at a token that ends turns and not documents."""
        words = set(re.split(r"[^a-z]+", Path(self._checkpoint.name).name.lower()))
        if words & {"base", "pt"}:
            return False
        end = self.end_of_turn.strip()
        stops = end in self._checkpoint.stop_tokens and not _END_OF_TEXT.fullmatch(end)
        return stops or bool(words & {"instruct", "chat", "it"})

    def _around_reply(self, messages: Sequence[Message]) -> tuple[str, str]:
        """What the template writes before and after the words of the assistant's reply."""
        text = self._render([*messages, Message("assistant", (_REPLY,))], add_generation_prompt=False)
        before, found, after = text.rpartition(_REPLY)
        if not found:
            raise InputError(
                f"The chat template of {self._checkpoint.name} leaves out the assistant's reply."
            )
        return before, after

    def _render(self, messages: Sequence[Message], add_generation_prompt: bool) -> str:
        try:
            return self._checkpoint.tokenizer.apply_chat_template(
                [{"role": message.role, "content": self._content(message)} for message in messages],
                chat_template=self._checkpoint.template,
                add_generation_prompt=add_generation_prompt,
                tokenize=False,
                date_string=DATE.strftime("%d %b %Y"),
                strftime_now=DATE.strftime,
                enable_thinking=False,
            )
        except TemplateError as error:
            raise InputError(f"The chat template of {self._checkpoint.name} failed: {error}") from error

    def _content(self, message: Message) -> Any:
        literal = self._tokenizer.literal
        # A text model's template prints a list as Python would, with no error.
        if not self._checkpoint.takes_images:
            return literal(message.text)
        return [
            {"type": "text", "text": literal(part)} if isinstance(part, str) else {"type": "image"}
            for part in message.parts
        ]
