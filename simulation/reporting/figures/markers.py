"""The markers that stand for agents. Where there are many, tags decide how they look."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from simulation.reporting.comparison import Comparison, ConditionResults
from simulation.reporting.figures.panels import LegendEntries
from simulation.reporting.figures.style import COLORS, GREY, MARKERS, SeriesStyle
from simulation.reporting.names import swept_design

MOST_COLORED_AGENTS = 12
BILLIONS_PER_SUFFIX = {"k": 1e-6, "m": 1e-3, "b": 1.0, "t": 1e3, "": 1.0}


def family_of(condition: ConditionResults) -> str:
    return str(condition.record.tags.get("family", condition.base_name))


def size_of(condition: ConditionResults) -> float | None:
    """The tag `size` in billions of parameters: `7`, `"7B"`, `"135M"` or `135_000_000`."""
    tag = str(condition.record.tags.get("size")).lower()
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) ?([kmbt]?)", tag)
    if not match:
        return None
    size = float(match[1]) * BILLIONS_PER_SUFFIX[match[2]]
    if size >= 1e5:  # no model has so many billions, so this counts the parameters themselves
        size /= 1e9
    return size or None


def is_instructed(condition: ConditionResults) -> bool:
    return str(condition.record.tags.get("instruct")).lower() in ("true", "yes", "1")


def sees_images(condition: ConditionResults) -> bool:
    return condition.record.identity["show"] == "image"


def swept_groups(conditions: Sequence[ConditionResults], tag: str) -> list[list[ConditionResults]]:
    """The groups of two or more agents that one sweep made, and that differ in `tag` alone."""
    groups: dict[tuple[str, str], list[ConditionResults]] = {}
    for condition in conditions:
        if tag in (tags := condition.record.tags):
            others = repr(sorted((name, value) for name, value in tags.items() if name != tag))
            groups.setdefault((condition.base_name, others), []).append(condition)
    return [group for group in groups.values() if len(group) > 1]


@frozen
class AgentMarkers:
    """Markers for the agents of a comparison: one for each agent, or `by_family` one for each family."""

    by_family: bool
    families: Sequence[str]
    sizes: Sequence[float]
    mixes_text_and_images: bool

    @classmethod
    def of(cls, comparison: Comparison) -> "AgentMarkers":
        conditions = comparison.conditions
        tagged = any(condition.is_naming and "family" in condition.record.tags for condition in conditions)
        return cls(
            by_family=tagged or len({each.series.color for each in conditions}) > MOST_COLORED_AGENTS,
            families=list(dict.fromkeys(map(family_of, conditions))),
            sizes=sorted({size for condition in conditions if (size := size_of(condition))}),
            mixes_text_and_images=len(set(map(sees_images, conditions))) > 1,
        )

    def name(self, condition: ConditionResults) -> str:
        return family_of(condition) if self.by_family else condition.label

    def style(self, condition: ConditionResults) -> SeriesStyle:
        if not self.by_family:
            return SeriesStyle.of(condition)
        number = self.families.index(family_of(condition))
        marker = condition.series.pattern if condition.series.patterns > 1 else number
        return SeriesStyle(COLORS[number % len(COLORS)], MARKERS[marker % len(MARKERS)])

    def legend_marker(self, condition: ConditionResults) -> dict[str, Any]:
        style = self.style(condition)
        dot = _dot(style.color, style.marker)
        if self.by_family or condition.series.pattern % 2 == 0:
            return dot
        # Small shapes of one colour are hard to tell apart, so every other design is open.
        return dot | {"markerfacecolor": "none", "markeredgecolor": style.color, "markeredgewidth": 0.8}

    def marker(self, condition: ConditionResults, scaled: bool = False) -> dict[str, Any]:
        """`Line2D` properties: an edge if it is instruction-tuned, and hollow if others saw text."""
        marker = self.legend_marker(condition)
        if scaled and self.is_scaled and (size := size_of(condition)):
            marker["markersize"] = np.interp(np.log(size), np.log([self.sizes[0], self.sizes[-1]]), [3.5, 9])
        if self.by_family and self.mixes_text_and_images and sees_images(condition):
            return marker | _hollow(marker["color"])
        if self.by_family and is_instructed(condition):
            return marker | _edge()
        return marker

    @property
    def is_scaled(self) -> bool:
        return self.by_family and len(self.sizes) > 1

    def legend_entries(self, conditions: Sequence[ConditionResults], scaled: bool = False) -> LegendEntries:
        """The legend's entries for edges, hollow markers and sizes, so far as they occur."""
        legend = []
        dot = _dot("#bbbbbb", "o")
        if self.by_family and any(map(is_instructed, conditions)):
            legend.append(("Instruction-tuned", dot | _edge()))
        if self.by_family and self.mixes_text_and_images:
            legend.append(("Shown images", dot | _hollow(GREY)))
        if self.by_family and conditions and conditions[0].series.patterns > 1:
            designs = {self.style(each).marker: swept_design(each.record) for each in conditions}
            for marker, design in designs.items():
                label = ", ".join(f"{key} = {value}" for key, value in design.items())
                legend.append((label or "No swept design", dot | {"marker": marker}))
        if scaled and self.is_scaled:
            legend.append((f"{self.sizes[0]:g}B parameters", dot | {"markersize": 3.5}))
            legend.append((f"{self.sizes[-1]:g}B parameters", dot | {"markersize": 9}))
        return legend


def _dot(color: str, marker: str) -> dict[str, Any]:
    edge = {"markeredgecolor": "white", "markeredgewidth": 0.3}
    return {"color": color, "marker": marker, "markersize": 5.5, "linestyle": "none"} | edge


def _edge() -> dict[str, Any]:
    return {"markeredgecolor": "black", "markeredgewidth": 0.8}


def _hollow(color: str) -> dict[str, Any]:
    return {"markerfacecolor": "white", "markeredgecolor": color, "markeredgewidth": 1.1}
