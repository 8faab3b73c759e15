"""Real prompts, rebuilt from the store, for the page to show."""

import base64
import io
from functools import cache
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from attrs import frozen
from PIL import Image

from domains import Picture
from simulation.reporting.comparison import Comparison, ConditionResults
from simulation.store import ConditionRecord

MOST_PROMPTS = 8
SHOWN_PHASES = ("production", "speaking", "listening")
THUMBNAIL_PIXELS = 128


@frozen
class PromptSample:
    """One trial of the first of `agents`, whose prompts all have one form.

    Each of `turns` is a role with its parts, and a part is ("text", text) or ("image", a data URL).
    """

    agents: list[str]
    trial: dict[str, Any]
    turns: list[tuple[str, list[tuple[str, str]]]]


@frozen
class PromptReader:
    """A language model in a condition's chains: the condition's own agent, or a member of a mixed one."""

    condition: ConditionResults
    record: ConditionRecord

    @property
    def member_name(self) -> str | None:
        return None if self.record.member_of is None else self.condition.run.stored.agent_name(self.record)

    @property
    def label(self) -> str:
        return f"{self.member_name} in {self.condition.label}" if self.member_name else self.condition.label

    @property
    def form(self) -> str:
        """A key that is equal for those whose prompts differ only in the examples and answers."""
        record, design = self.record, self.record.design
        game = (design.listener, design.feedback) if design.interactions else None
        shown = record.identity["stimuli"], record.memory, record.has_roles
        return repr((record.wording, design.is_naming, shown, game))

    def trials(self) -> list[dict[str, Any]]:
        """In its first generation: the first production trial with a full memory, and the game's last."""
        run = self.condition.run
        full = min(self.record.memory.window, len(run.stored.geometry.ids) - 1)
        own = (t for t in run.prompts(self.condition.record.name) if t.get("answered_by") == self.member_name)
        _, first = next(groupby(own, itemgetter("vocabulary_size", "replicate", "generation")), (None, ()))
        latest = {}
        for trial in first:
            latest[trial["phase"]] = trial
            if trial["phase"] == "production" and trial["position"] >= full:
                break
        # The comprehension check asks as production does, so it stands in only if nothing else was asked.
        return [latest[phase] for phase in SHOWN_PHASES if phase in latest] or list(latest.values())


def _part(part: str | Picture) -> tuple[str, str]:
    if isinstance(part, str):
        return "text", part
    image, file = part.image(), io.BytesIO()
    image.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS), Image.Resampling.LANCZOS)
    image.quantize().save(file, "PNG")
    return "image", f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def sample_prompts(comparison: Comparison) -> tuple[list[PromptSample], int]:
    """Prompts for each of the first `MOST_PROMPTS` forms, and how many forms there are."""
    forms: dict[str, list[PromptReader]] = {}
    for condition in comparison.conditions:
        for record in condition.run.stored.members(condition.record):
            if record.wording is not None:
                reader = PromptReader(condition, record)
                forms.setdefault(reader.form, []).append(reader)
    part_of = cache(_part)  # a prompt shows the same picture many times
    found = []
    for readers in islice(forms.values(), MOST_PROMPTS):
        for reader in readers:
            if trials := reader.trials():
                names = [reader.label, *(other.label for other in readers if other is not reader)]
                for trial in trials:
                    turns = [(each.role, list(map(part_of, each.parts))) for each in trial["messages"]]
                    found.append(PromptSample(names, trial, turns))
                break
    return found, len(forms)
