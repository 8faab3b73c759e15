"""Which figures a report has, and their captions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any

from attrs import frozen

from simulation.reporting.comparison import Comparison, ConditionResults
from simulation.reporting.figures.curves import further_scores, plot_curves
from simulation.reporting.figures.map_layout import MapLayout
from simulation.reporting.figures.maps import plot_chains, plot_rotation_examples, plot_stimuli, plot_systems
from simulation.reporting.figures.markers import MOST_COLORED_AGENTS, size_of, swept_groups
from simulation.reporting.figures.models import plot_checkpoints, plot_models, plot_sizes
from simulation.reporting.figures.people import plot_people
from simulation.reporting.figures.plane import plot_plane, plot_trajectories
from simulation.reporting.figures.rotations import plot_rotations

MOST_AGENTS = 60
MOST_CHAIN_FIGURES = 8


@frozen
class PlannedFigure:
    """A figure still to be drawn. `name` is the stem of its files, and never holds a user's text."""

    section: str
    name: str
    caption: str
    draw: Callable[[], Any]


def _numbered(name: str, groups: Sequence[Sequence[ConditionResults]]) -> Iterator[tuple[str, list[str]]]:
    """A file's stem and the agents' names, for each group."""
    for number, group in enumerate(groups, 1):
        yield f"{name}-{number}" if len(groups) > 1 else name, [condition.name for condition in group]


def _batches(conditions: Sequence[ConditionResults]) -> list[Sequence[ConditionResults]]:
    """Groups of about one size, each small enough for its lines to be told apart."""
    if not conditions:
        return []
    size = ceil(len(conditions) / ceil(len(conditions) / MOST_COLORED_AGENTS))
    return [conditions[first : first + size] for first in range(0, len(conditions), size)]


def _plane_figures(comparison: Comparison, conditions: Sequence[ConditionResults]) -> Iterator[PlannedFigure]:
    planned = partial(PlannedFigure, "Information plane")
    caption = (
        "Final systems against the Information Bottleneck bound, which no system can pass. A collapsed "
        "system lies near the bound because it says almost nothing, not because it is efficient."
    )
    if len({chain.record.size for each in conditions if not each.is_naming for chain in each.chains}) > 1:
        caption += " A marker's size, as in the legend, or the number beside it gives its chain's k."
    if comparison.scorer.systems == "drawn" and any(each.is_soft for each in comparison.references):
        caption += (
            " People are scored by their response frequencies, and agents by one answer for each stimulus, "
            'which is noisier. To score agents alike, set systems = "probabilities" under [scoring].'
        )
    yield planned(
        "plane", caption, partial(plot_plane, comparison, agents=[each.name for each in conditions])
    )
    if len(conditions) > 1:
        for name, agents in _numbered("trajectories", _batches([e for e in conditions if not e.is_naming])):
            caption = "Each chain's path, from generation 0 to a marker on its final system."
            yield planned(name, caption, partial(plot_trajectories, comparison, agents=agents))


def _curve_figures(comparison: Comparison, conditions: Sequence[ConditionResults]) -> Iterator[PlannedFigure]:
    planned, curves = partial(PlannedFigure, "Over generations"), partial(plot_curves, comparison)
    batches = _batches([condition for condition in conditions if not condition.is_naming])
    caption = (
        "Means over chains, with 95% intervals. A chain that ended with one word keeps its last system, "
        "and a one-word system has loss 0: read the loss beside complexity and the share collapsed."
    )
    if any(humans.reference.chains is not None for humans in comparison.references):
        caption += (
            " A human chain that has ended also counts on with its last system. Each is aligned with the "
            "others alone."
        )
    if any(humans.reference.chains is None for humans in comparison.references):
        caption += " A level line is the mean of a set of human systems, none aligned with itself."
    if comparison.partial_notes():
        caption += " Human systems that name only some stimuli have other bounds, and are left out."
    for name, agents in _numbered("curves", batches):
        yield planned(name, caption, partial(curves, agents=agents))
    for name, agents in _numbered(
        "success", _batches([e for e in conditions if e.record.design.interactions])
    ):
        caption = (
            "The share of a generation's interactions in which the listener picked the target. A chain that "
            "has ended plays no more games, so later means are over the chains that are left."
        )
        yield planned(name, caption, partial(curves, agents=agents, scores=["success"]))
    sizes = {chain.record.size for batch in batches for condition in batch for chain in condition.chains}
    if len(sizes) > 1 and len(conditions) > 1:
        for name, agents in _numbered("curves-largest-vocabulary", batches):
            caption = f"Only the agents' chains that were allowed {max(sizes)} words."
            if comparison.references:
                caption += " People are shown as above, however many words they had."
            yield planned(name, caption, partial(curves, agents=agents, vocabulary_size=max(sizes)))
    if scores := further_scores(comparison):
        for name, agents in _numbered("curves-more", batches):
            caption = "Further scores. Those of learning are over the chains that have not ended."
            yield planned(name, caption, partial(curves, agents=agents, scores=scores))


def _model_figures(comparison: Comparison, conditions: Sequence[ConditionResults]) -> Iterator[PlannedFigure]:
    planned = partial(PlannedFigure, "By model")
    everyone = [condition.name for condition in conditions]
    if len(conditions) > 1:
        yield planned(
            "models",
            "Final systems, on the chains that all share.",
            partial(plot_models, comparison, agents=everyone),
        )
    if len(set(map(size_of, conditions)) - {None}) > 1:
        caption = "Alignment and complexity against size, for the agents that have the tag."
        yield planned("sizes", caption, partial(plot_sizes, comparison, agents=everyone))
    models: dict[str, list[ConditionResults]] = {}
    for line in swept_groups(conditions, "revision"):
        models.setdefault(line[0].base_name, []).extend(line)
    for name, agents in _numbered("checkpoints", list(models.values())):
        caption = "Alignment and complexity over the checkpoints of a model."
        yield planned(name, caption, partial(plot_checkpoints, comparison, agents=agents))


def _map_figures(comparison: Comparison, conditions: Sequence[ConditionResults]) -> Iterator[PlannedFigure]:
    planned, layout = partial(PlannedFigure, "Mode maps"), MapLayout.of(comparison.scorer)
    yield planned("stimuli", f"The stimuli, {layout.description}.", partial(plot_stimuli, comparison))
    caption = f"The latest systems, with their complexity and their loss in bits. {layout.coloring}."
    yield planned("systems", caption, partial(plot_systems, comparison, agents=[e.name for e in conditions]))
    if references := comparison.scorer.references:
        caption = f"The human systems that the agents are aligned with. {layout.coloring}."
        if not all(reference.named.all() for reference in references):
            caption += (
                " White stimuli were not named. Such a system is scored against a bound for its own stimuli, "
                "and so is in no other figure. The table of final systems and the browser have its scores."
            )
        yield planned("people", caption, partial(plot_people, comparison))
    chained = [condition for condition in conditions if not condition.is_naming]
    for name, [agent] in _numbered("chains", [[condition] for condition in chained[:MOST_CHAIN_FIGURES]]):
        caption = f"Chains of {comparison.pick(agent)[0].label} over generations. {layout.coloring}."
        if "wcs_alignment" in comparison.alignments:
            caption += " The bottom row has the WCS language nearest to each chain's last system."
        if len(chained) > MOST_CHAIN_FIGURES:
            caption += f" The first {MOST_CHAIN_FIGURES} of {len(chained)} agents have such a figure."
        yield planned(name, caption, partial(plot_chains, comparison, agent=agent))


def _rotation_figures(
    comparison: Comparison, conditions: Sequence[ConditionResults]
) -> Iterator[PlannedFigure]:
    null = comparison.scorer.null[0]
    planned = partial(PlannedFigure, f"{null.capitalize()} analysis")
    finished = [condition for condition in conditions if len(condition.final)]
    caption = (
        f"Each {null} minus the actual final system. Where the loss rises and the alignments fall, the "
        "actual systems are the more efficient and the better aligned. A one-word system never changes. "
        f"A system's rank p is its rank by loss among itself and its {null}s, as a share of them."
    )
    for name, agents in _numbered("rotations", _batches(finished)):
        yield planned(name, caption, partial(plot_rotations, comparison, agents=agents))
    if finished:
        caption = f"An agent's most complex final system, and {null}s of it in the same colours."
        agents = [condition.name for condition in finished]
        yield planned(
            "rotation-examples", caption, partial(plot_rotation_examples, comparison, agents=agents)
        )


def plan_figures(comparison: Comparison) -> list[PlannedFigure]:
    """The figures of the first `MOST_AGENTS` agents that have a system."""
    conditions = [condition for condition in comparison.conditions if condition.chains][:MOST_AGENTS]
    sections = (_plane_figures, _curve_figures, _model_figures, _map_figures, _rotation_figures)
    return [planned for section in sections if conditions for planned in section(comparison, conditions)]
