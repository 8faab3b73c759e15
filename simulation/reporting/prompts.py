"""Real prompts, rebuilt from the store, for the page to show."""

import base64
import io
from functools import cache
from itertools import islice
from typing import Any

from attrs import frozen
from PIL import Image

from domains import Picture
from simulation.reporting.comparison import Comparison, ConditionResults

MOST_PROMPTS = 8
THUMBNAIL_PIXELS = 128


@frozen
class PromptSample:
    """One trial of the first of `agents`, whose prompts all have one form.

    Each of `turns` is a role with its parts, and a part is ("text", text) or ("image", a data URL).
    """

    agents: list[str]
    trial: dict[str, Any]
    turns: list[tuple[str, list[tuple[str, str]]]]


def _prompt_format(condition: ConditionResults) -> str:
    """A key that is equal for conditions whose prompts differ only in the examples and answers."""
    record = condition.record
    shown = record.identity["stimuli"], record.memory, record.has_roles
    return repr((record.wording, condition.is_naming, shown))


def _fullest_trial(condition: ConditionResults) -> dict[str, Any] | None:
    """The first production trial whose memory is full, or else the latest there is."""
    window = condition.record.memory.window
    position = min(window, len(condition.run.stored.geometry.ids) - 1)
    trial = None
    for trial in condition.run.prompts(condition.record.name):
        if trial["phase"] == "production" and trial["position"] >= position:
            break
    return trial


def _part(part: str | Picture) -> tuple[str, str]:
    if isinstance(part, str):
        return "text", part
    image, file = part.image(), io.BytesIO()
    image.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS), Image.Resampling.LANCZOS)
    image.quantize().save(file, "PNG")
    return "image", f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def sample_prompts(comparison: Comparison) -> tuple[list[PromptSample], int]:
    """A prompt for each of the first `MOST_PROMPTS` forms, and how many forms there are."""
    forms: dict[str, list[ConditionResults]] = {}
    for condition in comparison.conditions:
        if condition.record.wording is not None:
            forms.setdefault(_prompt_format(condition), []).append(condition)
    part_of = cache(_part)  # a prompt shows the same picture many times
    found = []
    for conditions in islice(forms.values(), MOST_PROMPTS):
        for condition in conditions:
            if trial := _fullest_trial(condition):
                turns = [(message.role, list(map(part_of, message.parts))) for message in trial["messages"]]
                names = [condition.name, *(other.name for other in conditions if other is not condition)]
                found.append(PromptSample(names, trial, turns))
                break
    return found, len(forms)
