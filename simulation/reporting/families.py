"""The points that stand for agents. Where there are many, tags decide how they look."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from simulation.reporting.comparison import Comparison, Learner
from simulation.reporting.panels import Keys
from simulation.reporting.style import COLORS, GREY, MARKERS, Look

MOST_COLORED_AGENTS = 12
MULTIPLES = {"k": 1e-6, "m": 1e-3, "b": 1.0, "t": 1e3, "": 1.0}


def family_of(learner: Learner) -> str:
    return str(learner.condition.tags.get("family", learner.base_name))


def size_of(learner: Learner) -> float | None:
    """The tag `size` in billions of parameters: `7`, `"7B"`, `"135M"` or `135_000_000`."""
    match = re.fullmatch(
        r"(\d+\.?\d*(?:e\+?\d+)?) ?([kmbt]?)", str(learner.condition.tags.get("size")).lower()
    )
    size = float(match[1]) * MULTIPLES[match[2]] if match else 0
    return (size / 1e9 if size >= 1e5 else size) or None


def is_instructed(learner: Learner) -> bool:
    return str(learner.condition.tags.get("instruct")).lower() in ("true", "yes", "1")


def sees_images(learner: Learner) -> bool:
    return learner.condition.identity["show"] == "image"


def siblings(learners: Sequence[Learner], tag: str) -> list[list[Learner]]:
    """The groups of two or more agents that one sweep made, and that differ in `tag` alone."""
    groups: dict[tuple[str, str], list[Learner]] = {}
    for learner in learners:
        if tag in (tags := learner.condition.tags):
            others = repr(sorted((name, value) for name, value in tags.items() if name != tag))
            groups.setdefault((learner.base_name, others), []).append(learner)
    return [group for group in groups.values() if len(group) > 1]


@frozen
class Points:
    """Markers for the agents of a comparison: one for each agent, or `by_family` one for each family."""

    by_family: bool
    families: Sequence[str]
    sizes: Sequence[float]
    mixes_shows: bool

    @classmethod
    def of(cls, comparison: Comparison) -> "Points":
        learners = comparison.learners
        tagged = any(learner.is_naming and "family" in learner.condition.tags for learner in learners)
        return cls(
            by_family=tagged or len(learners) > MOST_COLORED_AGENTS,
            families=list(dict.fromkeys(map(family_of, learners))),
            sizes=sorted({size for learner in learners if (size := size_of(learner))}),
            mixes_shows=len(set(map(sees_images, learners))) > 1,
        )

    def name(self, learner: Learner) -> str:
        return family_of(learner) if self.by_family else learner.name

    def look(self, learner: Learner) -> Look:
        if not self.by_family:
            return Look.of_agent(learner.number)
        number = self.families.index(family_of(learner))
        return Look(COLORS[number % len(COLORS)], MARKERS[number % len(MARKERS)])

    def plain(self, learner: Learner) -> dict[str, Any]:
        look = self.look(learner)
        return _dot(look.color, look.marker)

    def marker(self, learner: Learner, scaled: bool = False) -> dict[str, Any]:
        """`Line2D` properties: an edge if it is instruction-tuned, and hollow if others saw text."""
        marker = self.plain(learner)
        if scaled and self.is_scaled and (size := size_of(learner)):
            marker["markersize"] = np.interp(np.log(size), np.log([self.sizes[0], self.sizes[-1]]), [3.5, 9])
        if self.by_family and self.mixes_shows and sees_images(learner):
            return marker | _hollow(marker["color"])
        return marker | _edge() if self.by_family and is_instructed(learner) else marker

    @property
    def is_scaled(self) -> bool:
        return self.by_family and len(self.sizes) > 1

    def conventions(self, learners: Sequence[Learner], scaled: bool = False) -> Keys:
        """The legend's entries for edges, hollow markers and sizes, so far as they occur."""
        keys = []
        dot = _dot("#bbbbbb", "o")
        if self.by_family and any(map(is_instructed, learners)):
            keys.append(("Instruction-tuned", dot | _edge()))
        if self.by_family and self.mixes_shows:
            keys.append(("Shown images", dot | _hollow(GREY)))
        if scaled and self.is_scaled:
            keys.append((f"{self.sizes[0]:g}B parameters", dot | {"markersize": 3.5}))
            keys.append((f"{self.sizes[-1]:g}B parameters", dot | {"markersize": 9}))
        return keys


def _dot(color: str, marker: str) -> dict[str, Any]:
    edge = {"markeredgecolor": "white", "markeredgewidth": 0.3}
    return {"color": color, "marker": marker, "markersize": 5.5, "linestyle": "none"} | edge


def _edge() -> dict[str, Any]:
    return {"markeredgecolor": "black", "markeredgewidth": 0.8}


def _hollow(color: str) -> dict[str, Any]:
    return {"markerfacecolor": "white", "markeredgecolor": color, "markeredgewidth": 1.1}
