"""Which figures a report has, their captions, and their files."""

import base64
import gc
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from attrs import frozen

from simulation.files import replacing
from simulation.reporting.comparison import Comparison, Learner
from simulation.reporting.curves import WITH_LOSS, plot_curves, plot_rotations
from simulation.reporting.families import MOST_COLORED_AGENTS, siblings, size_of
from simulation.reporting.layout import Layout
from simulation.reporting.maps import plot_chains, plot_rotation_examples, plot_stimuli, plot_systems
from simulation.reporting.models import plot_checkpoints, plot_models, plot_sizes
from simulation.reporting.plane import plot_plane, plot_trajectories

MOST_AGENTS = 60
MOST_CHAIN_FIGURES = 8
DOTS_PER_INCH = 200


@frozen
class Entry:
    """A figure still to be drawn. `name` is the stem of its files, and never holds a user's text."""

    section: str
    name: str
    caption: str
    draw: Callable[[], Any]


@frozen
class Plate:
    """A figure as the page shows it."""

    entry: Entry
    data_url: str
    inches: float


def _numbered(name: str, groups: Sequence[Sequence[Learner]]) -> Iterator[tuple[str, list[str]]]:
    """A file's stem and the agents' names, for each group."""
    for number, group in enumerate(groups, 1):
        yield f"{name}-{number}" if len(groups) > 1 else name, [learner.name for learner in group]


def _batches(learners: Sequence[Learner]) -> list[Sequence[Learner]]:
    """Groups of about one size, each small enough for its lines to be told apart."""
    if not learners:
        return []
    size = ceil(len(learners) / ceil(len(learners) / MOST_COLORED_AGENTS))
    return [learners[first : first + size] for first in range(0, len(learners), size)]


def _plane_entries(comparison: Comparison, learners: Sequence[Learner]) -> Iterator[Entry]:
    entry = partial(Entry, "Information plane")
    caption = (
        "Final systems against the Information Bottleneck bound, which no system can pass. A collapsed "
        "system lies near the bound because it says almost nothing, not because it is efficient."
    )
    yield entry("plane", caption, partial(plot_plane, comparison, agents=[each.name for each in learners]))
    if len(learners) > 1:
        for name, agents in _numbered("trajectories", _batches([e for e in learners if not e.is_naming])):
            caption = "Each chain's path, from generation 0 to a marker on its final system."
            yield entry(name, caption, partial(plot_trajectories, comparison, agents=agents))


def _curve_entries(comparison: Comparison, learners: Sequence[Learner]) -> Iterator[Entry]:
    entry = partial(Entry, "Over generations")
    batches = _batches([learner for learner in learners if not learner.is_naming])
    caption = (
        "Means over all chains, with 95% intervals. A chain that ended on collapse keeps its last system, "
        "and a one-word system has loss 0: read the loss beside complexity and the share collapsed."
    )
    if any(humans.reference.chains is not None for humans in comparison.humans):
        caption += " Human chains count while they last, and are among those that they are aligned with."
    for name, agents in _numbered("curves", batches):
        yield entry(name, caption, partial(plot_curves, comparison, agents=agents))
    sizes = {chain.record.size for batch in batches for learner in batch for chain in learner.chains}
    if len(sizes) > 1 and len(learners) > 1:
        largest = partial(
            plot_curves, scores=[*WITH_LOSS, *comparison.alignments], vocabulary_size=max(sizes)
        )
        for name, agents in _numbered("curves-largest-vocabulary", batches):
            yield entry(
                name,
                f"The chains with {max(sizes)} words alone.",
                partial(largest, comparison, agents=agents),
            )


def _model_entries(comparison: Comparison, learners: Sequence[Learner]) -> Iterator[Entry]:
    entry = partial(Entry, "By model")
    everyone = [learner.name for learner in learners]
    if len(learners) > 1:
        yield entry(
            "models", "Each agent's final systems.", partial(plot_models, comparison, agents=everyone)
        )
    if len(set(map(size_of, learners)) - {None}) > 1:
        caption = "Alignment and complexity against size, for the agents that have the tag."
        yield entry("sizes", caption, partial(plot_sizes, comparison, agents=everyone))
    models: dict[str, list[Learner]] = {}
    for line in siblings(learners, "revision"):
        models.setdefault(line[0].base_name, []).extend(line)
    for name, agents in _numbered("checkpoints", list(models.values())):
        caption = "Alignment and complexity over the checkpoints of a model."
        yield entry(name, caption, partial(plot_checkpoints, comparison, agents=agents))


def _map_entries(comparison: Comparison, learners: Sequence[Learner]) -> Iterator[Entry]:
    entry, layout = partial(Entry, "Mode maps"), Layout.of(comparison.scorer)
    yield entry("stimuli", f"The stimuli, {layout.description}.", partial(plot_stimuli, comparison))
    caption = f"The latest systems, with their complexity and their loss in bits. {layout.coloring}."
    yield entry("systems", caption, partial(plot_systems, comparison, agents=[e.name for e in learners]))
    chained = [learner for learner in learners if not learner.is_naming]
    for name, [agent] in _numbered("chains", [[learner] for learner in chained[:MOST_CHAIN_FIGURES]]):
        caption = f"Chains of {agent} over generations. {layout.coloring}."
        if "wcs_alignment" in comparison.alignments:
            caption += " The bottom row has the WCS language nearest to each chain's last system."
        if len(chained) > MOST_CHAIN_FIGURES:
            caption += f" The first {MOST_CHAIN_FIGURES} of {len(chained)} agents have such a figure."
        yield entry(name, caption, partial(plot_chains, comparison, agent=agent))


def _rotation_entries(comparison: Comparison, learners: Sequence[Learner]) -> Iterator[Entry]:
    null = comparison.scorer.null[0]
    entry = partial(Entry, f"{null.capitalize()} analysis")
    finished = [learner for learner in learners if len(learner.final)]
    caption = (
        f"Each {null} minus the actual final system. Where the loss rises and the alignments fall, the "
        "actual systems are the more efficient and the better aligned. A one-word system never changes."
    )
    for name, agents in _numbered("rotations", _batches(finished)):
        yield entry(name, caption, partial(plot_rotations, comparison, agents=agents))
    if finished:
        caption = f"An agent's most complex final system, and {null}s of it in the same colours."
        agents = [learner.name for learner in finished]
        yield entry("rotation-examples", caption, partial(plot_rotation_examples, comparison, agents=agents))


def entries(comparison: Comparison) -> list[Entry]:
    """The figures of the first `MOST_AGENTS` agents that have a system."""
    learners = [learner for learner in comparison.learners if learner.chains][:MOST_AGENTS]
    sections = (_plane_entries, _curve_entries, _model_entries, _map_entries, _rotation_entries)
    return [entry for section in sections if learners for entry in section(comparison, learners)]


def _signature(path: Path) -> str:
    """Written into each file. It holds the name, so a copy that a user has renamed is theirs."""
    return f"iicll figure {path.name}"


@contextmanager
def _collecting_afterwards() -> Iterator[None]:
    """A figure makes so many objects that collecting garbage on the way takes a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collecting_afterwards()
def save(entry: Entry, folder: Path) -> Plate:
    """Draw the figure once, and write it as PNG and as PDF."""
    png, pdf = folder / f"{entry.name}.png", folder / f"{entry.name}.pdf"
    image = io.BytesIO()
    # Publishers refuse the Type 3 fonts that Matplotlib embeds by default.
    with matplotlib.style.context(["default", {"pdf.fonttype": 42}]):
        figure = np.ravel(entry.draw())[0].figure
        figure.savefig(image, format="png", dpi=DOTS_PER_INCH, metadata={"Software": _signature(png)})
        with replacing(pdf) as partial_file:
            metadata = {"Creator": _signature(pdf), "CreationDate": None}
            figure.savefig(partial_file, format="pdf", dpi=300, metadata=metadata)
    with replacing(png) as partial_file:
        partial_file.write_bytes(image.getvalue())
    return Plate(
        entry, f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}", figure.get_figwidth()
    )


def remove_stale(folder: Path, plates: Sequence[Plate]) -> None:
    """Delete the figures of an earlier report that this one lacks, and no file of the user's."""
    current = {plate.entry.name for plate in plates}
    for path in [*folder.glob("*.png"), *folder.glob("*.pdf")]:
        if path.stem not in current and path.is_file() and _signature(path).encode() in path.read_bytes():
            path.unlink(missing_ok=True)
