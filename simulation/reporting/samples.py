"""Real prompts, rebuilt from the store, for the page to show."""

import base64
import io
from functools import cache
from itertools import islice
from typing import Any

from attrs import frozen
from PIL import Image

from agents import SlidingWindow
from domains import Picture
from simulation.reporting.comparison import Comparison, Learner

MOST_PROMPTS = 8
THUMBNAIL_PIXELS = 128


@frozen
class Sample:
    """One trial of the first of `agents`, whose prompts all have one form.

    Each of `turns` is a role with its parts, and a part is ("text", text) or ("image", a data URL).
    """

    agents: list[str]
    trial: dict[str, Any]
    turns: list[tuple[str, list[tuple[str, str]]]]


def _form(learner: Learner) -> str:
    condition = learner.condition
    shown = condition.identity["stimuli"], condition.identity["memory"], condition.facts.get("chat", True)
    return repr((condition.wording, learner.is_naming, shown))


def _fullest_trial(learner: Learner) -> dict[str, Any] | None:
    """The first production trial whose memory is full, or else the latest there is."""
    window = SlidingWindow(**learner.condition.identity["memory"]).window
    position = min(window, len(learner.run.stored.geometry.ids) - 1)
    trial = None
    for trial in learner.run.prompts(learner.condition.name):
        if trial["phase"] == "production" and trial["position"] >= position:
            break
    return trial


def _thumbnail(picture: Picture) -> str:
    image, file = picture.image(), io.BytesIO()
    image.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS), Image.Resampling.LANCZOS)
    image.quantize().save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def samples(comparison: Comparison) -> tuple[list[Sample], int]:
    """A prompt for each of the first `MOST_PROMPTS` forms, and how many forms there are."""
    forms: dict[str, list[Learner]] = {}
    for learner in comparison.learners:
        if learner.condition.wording is not None:
            forms.setdefault(_form(learner), []).append(learner)
    thumbnail, found = cache(_thumbnail), []
    for learners in islice(forms.values(), MOST_PROMPTS):
        for learner in learners:
            if trial := _fullest_trial(learner):
                turns = [
                    (
                        m.role,
                        [("text", p) if isinstance(p, str) else ("image", thumbnail(p)) for p in m.parts],
                    )
                    for m in trial["messages"]
                ]
                names = [learner.name, *(other.name for other in learners if other is not learner)]
                found.append(Sample(names, trial, turns))
                break
    return found, len(forms)
