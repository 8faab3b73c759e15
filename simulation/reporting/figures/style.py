"""How figures look: type, colours, markers and the names of scores."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib
from attrs import frozen

from simulation.reporting.comparison import ConditionResults
from simulation.reporting.figures.text_layout import font_families

P = ParamSpec("P")
R = TypeVar("R")

# Seven colours of Okabe and Ito, with an indigo for their yellow, which is lost on white.
# Black and grey are kept for the bound and for people.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255")
MARKERS = ("o", "s", "^", "D", "v", "P", "<", ">", "p", "h")
# Dotted lines are kept for chance and for the loss without collapsed systems.
LINE_STYLES = ("-", (0, (3.5, 1.5)), (0, (6, 1.2, 1.2, 1.2)), (0, (8, 2)))
GREY = "#666666"
SMALL_POINTS = 6.5

SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.labelsize": 8,
    "axes.titley": 1.0,  # a fixed place spares Matplotlib a search at every drawing
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.4,
    "lines.linewidth": 1.3,
    "text.usetex": False,
    "text.parse_math": True,
}

ALIGNMENT_UNIT = "1 \N{MINUS SIGN} NID"
SCORE_LABELS = {
    "efficiency_loss": "Efficiency loss\n(bits)",
    "complexity": "Complexity\n(bits)",
    "accuracy": "Accuracy\n(bits)",
    "share_collapsed": "Collapsed\n(share of chains)",
    "words_used": "Words in use\n(count)",
    "convexity": "Convexity\n(0 to 1)",
    "comprehension": "Comprehension\n(share correct)",
    "comprehension_chance": "Comprehension by chance\n(share correct)",
    "consistency": "Consistency\n(share kept)",
    "success": "Success in the game\n(share understood)",
    "transmission_error": "Transmission error\n(bits)",
    "beta": "Fitted β",
    "gnid": "gNID to the optimum\n(0 to 1)",
    "ib_alignment": f"IB alignment\n({ALIGNMENT_UNIT})",
    "wcs_alignment": f"WCS alignment\n({ALIGNMENT_UNIT})",
    "marjieh2024_alignment": f"marjieh2024 alignment\n({ALIGNMENT_UNIT}; English substitute)",
}


def score_label(score: str) -> str:
    if score.endswith("_gnid"):
        return f"Least gNID to {score.removesuffix('_gnid')}\n(0 to 1)"
    return SCORE_LABELS.get(score, f"{score.removesuffix('_alignment')} alignment\n({ALIGNMENT_UNIT})")


@frozen
class SeriesStyle:
    """What tells one series from another. After eight colours, the marker changes."""

    color: str
    marker: str
    line_style: Any = "-"

    @classmethod
    def of(cls, condition: ConditionResults) -> "SeriesStyle":
        """The colour of its agent, with the line and the marker of its design."""
        series = condition.series
        lap, place = divmod(series.color, len(COLORS))
        marker = MARKERS[(lap * series.patterns + series.pattern) % len(MARKERS)]
        return cls(COLORS[place], marker, LINE_STYLES[series.pattern % len(LINE_STYLES)])

    @classmethod
    def of_agent(cls, number: int) -> "SeriesStyle":
        lap, place = divmod(number, len(COLORS))
        return cls(COLORS[place], MARKERS[lap % len(MARKERS)])

    @classmethod
    def of_reference(cls, number: int) -> "SeriesStyle":
        return cls(("#777777", "#000000")[number % 2], ("d", "*", "X", "H")[number % 4])

    @property
    def line(self) -> dict[str, Any]:
        size = 3 if self.marker in ("o", "s") else 4
        marker = {"marker": self.marker, "markersize": size, "markeredgewidth": 0}
        return {"color": self.color, "linestyle": self.line_style} | marker


def styled(plot: Callable[P, R]) -> Callable[P, R]:
    """Draw under `SETTINGS`, and leave the caller's settings as they were."""

    @wraps(plot)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with matplotlib.rc_context(SETTINGS | {"font.family": font_families()}):
            return plot(*args, **kwargs)

    return wrapper
