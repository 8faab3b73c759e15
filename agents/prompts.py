"""The one place where a trial becomes messages. Back ends only translate them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Literal, TypeAlias

from attrs import frozen

from agents.trials import Failure, Trial, Turn, Utterance
from domains import InputError, Picture, Stimulus
from domains.stimuli import PAPER_DECIMALS

Part: TypeAlias = str | Picture
_SLOT = re.compile(r"(\{\w*\})")


@frozen
class Message:
    """One turn. Neighbouring texts are joined, so a turn without pictures has a single part."""

    role: Literal["user", "assistant"]
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if isinstance(part, Picture)]


@frozen(kw_only=True)
class Wording:
    """The prompts, by default the paper's. `hint` stands before each stimulus, as `rgb=` did there.

    A run rounds a stimulus's numbers to `decimals` when it presents them, so trials hold them rounded.

    The reference game is not the paper's. There `failure_mark` ends the line of a word that was not
    understood, and `listening` asks which `candidate` was meant.

    `version` numbers the rules by which the parts are put together. A resumed run keeps its own. A new field
    must by default leave every prompt as it was, because stored runs lack it.
    """

    example: str = "Features: {stimulus} -> Label: {label}"
    instruction: str = ""
    acknowledgement: str = "OK."
    question: str = (
        "Based on the preceding examples, what is the label that best describes this? Do not give any "
        "explanation, and limit your response to exactly one word from this list of labels: {labels}.\n"
        "Features: {stimulus} -> Label: "
    )
    naming: str = (
        "What color is this {stimulus}? You may only use one of the following allowed labels: {labels}. "
        "Please provide only a single label from the list just provided. Do not give any explanation."
    )
    hint: str = ""
    decimals: int = PAPER_DECIMALS
    failure_mark: str = " (not understood)"
    listening: str = (
        "Based on the preceding examples, which of these does the label {label} best describe? Do not give "
        "any explanation, and limit your response to exactly one letter from this list: {labels}.\n"
        "{candidates}\nLetter: "
    )
    candidate: str = "{letter}. Features: {stimulus}"
    version: Literal[1, 2] = 2

    def __attrs_post_init__(self) -> None:
        for name, required, optional in (
            ("example", {"{stimulus}", "{label}"}, set()),
            ("question", {"{stimulus}"}, {"{labels}"}),
            ("naming", {"{stimulus}"}, {"{labels}"}),
            ("listening", {"{label}", "{candidates}"}, {"{labels}"}),
            ("candidate", {"{letter}", "{stimulus}"}, set()),
        ):
            slots = set(_SLOT.findall(getattr(self, name)))
            if missing := required - slots:
                raise InputError(f"wording.{name} must contain {' and '.join(sorted(missing))}.")
            if strange := slots - required - optional:
                valid = ", ".join(sorted(required | optional))
                raise InputError(f"wording.{name} has the unknown slot {min(strange)}. Valid: {valid}.")
        if isinstance(self.decimals, bool | float) or self.decimals not in range(PAPER_DECIMALS + 1):
            raise InputError(
                f"wording.decimals must be a whole number from 0 to {PAPER_DECIMALS}, not {self.decimals!r}."
            )
        if not self.failure_mark.strip():
            raise InputError("wording.failure_mark cannot be empty: a failure would pass for an example.")
        if not self.acknowledgement.strip():
            raise InputError("wording.acknowledgement cannot be empty: some models need alternating turns.")

    def messages(self, trial: Trial) -> list[Message]:
        """The examples, the remembered turns and the question, with roles alternating from the user's."""
        labels = tuple(trial.labels)
        if not trial.examples:
            return [self._asking(self.naming, trial.stimulus, labels)]
        teaching = self._teaching(tuple(trial.examples), trial.failures)
        messages = [teaching, Message("assistant", (self.acknowledgement,))]
        if trial.utterance:
            return [*messages, self._listening(trial.utterance, labels)]
        for turn in trial.history:
            messages.append(self._asking(self.question, turn.stimulus, labels))
            messages.append(Message("assistant", (turn.label,)))
        return [*messages, self._asking(self.question, trial.stimulus, labels)]

    # All the trials of a generation share their examples, and a question recurs while it is remembered.
    # These two caches are small, so they keep little alive.
    @lru_cache(64)  # noqa: B019
    def _teaching(self, examples: tuple[Turn, ...], failures: tuple[Failure, ...]) -> Message:
        """A line for each example, with each failure where it came about."""
        lines = [self._fill(self.example, turn.stimulus, label=turn.label) for turn in examples]
        for failure in reversed(failures):
            line = self._fill(self.example, failure.turn.stimulus, label=failure.turn.label)
            lines.insert(failure.after, [*line, self.failure_mark])
        if self.instruction:
            lines.insert(0, [self.instruction])
        return Message("user", _joined(_on_lines(lines)))

    @lru_cache(512)  # noqa: B019
    def _asking(self, template: str, stimulus: Stimulus, labels: tuple[str, ...]) -> Message:
        return Message("user", _joined(self._fill(template, stimulus, labels=self._listed(labels))))

    def _listening(self, utterance: Utterance, letters: Sequence[str]) -> Message:
        lettered = zip(utterance.candidates, letters, strict=True)
        candidates = _on_lines([self._fill(self.candidate, each, letter=letter) for each, letter in lettered])
        slots: dict[str, Sequence[Part]] = {
            "{label}": [utterance.word],
            "{labels}": [self._listed(letters)],
            "{candidates}": candidates,
        }
        return Message("user", _joined(_with_slots_filled(self.listening, slots)))

    def _listed(self, labels: Sequence[str]) -> str:
        """The labels in brackets and quotes, as the paper prints them, each exactly as it is spelled."""
        if self.version == 1:  # it wrote a backslash or an invisible character as Python's escape for it
            return repr(list(labels))
        quoted = (f'"{label}"' if "'" in label and '"' not in label else f"'{label}'" for label in labels)
        return f"[{', '.join(quoted)}]"

    def _fill(self, template: str, stimulus: Stimulus, **texts: str) -> list[Part]:
        slots: dict[str, list[Part]] = {f"{{{name}}}": [text] for name, text in texts.items()}
        slots["{stimulus}"] = [self.hint, stimulus.shown]
        return _with_slots_filled(template, slots)


def _with_slots_filled(template: str, slots: Mapping[str, Sequence[Part]]) -> list[Part]:
    """The slots are filled in one pass, so that braces in a label or a stimulus stay text."""
    return [part for piece in _SLOT.split(template) for part in slots.get(piece, [piece])]


def _on_lines(lines: Sequence[Sequence[Part]]) -> list[Part]:
    return [part for line in lines for part in (*line, "\n")][:-1]


def _joined(parts: Iterable[Part]) -> tuple[Part, ...]:
    joined: list[Part] = []
    for is_text, run in groupby((part for part in parts if part != ""), lambda part: isinstance(part, str)):
        pieces = list(run)
        joined += ["".join(map(str, pieces))] if is_text else pieces
    return tuple(joined)


def without_roles(messages: Sequence[Message]) -> Message:
    """The same prompt as one text, for a base model.

    Turns are joined by newlines, the acknowledgement is left out, and an answer follows its question
    after exactly one space. That space belongs to the label, so the text ends without it.
    """
    parts: list[Part] = []
    for position, message in enumerate(messages):
        if message.role == "user":
            *body, last = message.parts
            if parts:
                parts.append("\n")
            parts += [*body, last.rstrip(" ") if isinstance(last, str) else last]
        elif position > 1:
            parts += [" ", *message.parts]
    return Message("user", _joined(parts))
