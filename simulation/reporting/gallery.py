"""Which figures a report has, their captions, and their files."""

import base64
import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from attrs import frozen

from simulation.files import figure_signature, is_as_written, replacing
from simulation.reporting.comparison import Comparison, ConditionResults
from simulation.reporting.figures.curves import LOSS_AND_CONTEXT, plot_curves
from simulation.reporting.figures.map_layout import MapLayout
from simulation.reporting.figures.maps import plot_chains, plot_rotation_examples, plot_stimuli, plot_systems
from simulation.reporting.figures.markers import MOST_COLORED_AGENTS, size_of, swept_groups
from simulation.reporting.figures.models import plot_checkpoints, plot_models, plot_sizes
from simulation.reporting.figures.people import plot_people
from simulation.reporting.figures.plane import plot_plane, plot_trajectories
from simulation.reporting.figures.rotations import plot_rotations

MOST_AGENTS = 60
MOST_CHAIN_FIGURES = 8
DOTS_PER_INCH = 200


@frozen
class PlannedFigure:
    """A figure still to be drawn. `name` is the stem of its files, and never holds a user's text."""

    section: str
    name: str
    caption: str
    draw: Callable[[], Any]


@frozen
class SavedFigure:
    """A figure as the page shows it."""

    planned: PlannedFigure
    data_url: str
    inches: float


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
    planned = partial(PlannedFigure, "Over generations")
    batches = _batches([condition for condition in conditions if not condition.is_naming])
    caption = (
        "Means over all chains, with 95% intervals. A chain that ended with one word keeps its last system, "
        "and a one-word system has loss 0: read the loss beside complexity and the share collapsed."
    )
    if any(humans.reference.chains is not None for humans in comparison.references):
        caption += " A human chain keeps its last system too, and is aligned with the other chains alone."
    for name, agents in _numbered("curves", batches):
        yield planned(name, caption, partial(plot_curves, comparison, agents=agents))
    sizes = {chain.record.size for batch in batches for condition in batch for chain in condition.chains}
    if len(sizes) > 1 and len(conditions) > 1:
        largest = partial(
            plot_curves, scores=[*LOSS_AND_CONTEXT, *comparison.alignments], vocabulary_size=max(sizes)
        )
        for name, agents in _numbered("curves-largest-vocabulary", batches):
            yield planned(
                name,
                f"The chains with {max(sizes)} words alone.",
                partial(largest, comparison, agents=agents),
            )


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
                "and so is in no other figure."
            )
        yield planned("people", caption, partial(plot_people, comparison))
    chained = [condition for condition in conditions if not condition.is_naming]
    for name, [agent] in _numbered("chains", [[condition] for condition in chained[:MOST_CHAIN_FIGURES]]):
        caption = f"Chains of {agent} over generations. {layout.coloring}."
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


def save(planned: PlannedFigure, folder: Path) -> SavedFigure:
    """Draw the figure once, and write it as PNG and as PDF."""
    png, pdf = folder / f"{planned.name}.png", folder / f"{planned.name}.pdf"
    image = io.BytesIO()
    # Publishers refuse the Type 3 fonts that Matplotlib embeds by default.
    with matplotlib.style.context(["default", {"pdf.fonttype": 42}]):
        figure = np.ravel(planned.draw())[0].figure
        # Solve the layout once, and not again for each file.
        figure.get_layout_engine().execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(image, format="png", dpi=DOTS_PER_INCH, metadata={"Software": figure_signature(png)})
        with replacing(pdf, folder.parent) as partial_file:
            metadata = {"Creator": figure_signature(pdf), "CreationDate": None}
            figure.savefig(partial_file, format="pdf", dpi=300, metadata=metadata)
    with replacing(png, folder.parent) as partial_file:
        partial_file.write_bytes(image.getvalue())
    return SavedFigure(
        planned, f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}", figure.get_figwidth()
    )


def remove_stale(folder: Path, figures: Sequence[SavedFigure]) -> None:
    """Delete the figures of an earlier report that this one lacks, and no file of the user's."""
    current = {figure.planned.name for figure in figures}
    for path in [*folder.glob("*.png"), *folder.glob("*.pdf")]:
        if path.stem not in current and is_as_written(path, folder.parent):
            path.unlink(missing_ok=True)
