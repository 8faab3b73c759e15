"""How a run's procedure and its designs differ from the paper's."""

from collections.abc import Iterator

from domains import WCSColors
from domains.errors import listed
from simulation.experiment.starts import FROM_ANOTHER_RUN
from simulation.reporting.text.design import KNOWN_PHASES, RunExtent, either, start_in_words
from simulation.store import StoredRun
from simulation.study.design import Design
from simulation.study.objects import Chains

PAPER = Chains()


def procedure_departures(run: StoredRun) -> Iterator[str]:
    """The departures that all of a run's conditions share."""
    procedure, extent = run.settings["procedure"], RunExtent.of(run.chains)
    if procedure["task"] == "naming":
        if tuple(procedure["labels"]) != WCSColors.naming_labels:
            yield "The labels are not the paper's 14 English colour terms in its order."
        if extent.replicates != [1]:
            yield f"Each agent names the stimuli {either(extent.replicates)} times; in the paper, once."
        return
    if procedure["start"]:
        yield f"Each chain starts from {start_in_words(run)}; the paper's chains start from random labels."
    else:
        yield (
            "Chains start from random, balanced partitions drawn from the seed. The paper's colour chains of "
            "2 to 6 words start from the sets of Xu et al. (2013), which are not public."
        )
    if run.geometry.kind == WCSColors.kind and extent.sizes != list(WCSColors.vocabulary_sizes):
        yield (
            f"Vocabulary sizes are {listed(extent.sizes, 99)}; "
            f"the paper's are {listed(WCSColors.vocabulary_sizes)}."
        )
    for what, ours, papers in (
        ("Chains for each vocabulary size", extent.replicates, PAPER.replicates),
        ("Generations", extent.generations, PAPER.generations),
    ):
        if ours != [papers]:
            yield f"{what}: {either(ours)}; the paper's colour chains have {papers}."
    if not procedure["stop_on_collapse"]:
        yield "Chains go on after two successive one-word systems, where the paper's stop."
    if procedure["labels"]:
        yield f"Words are drawn from {listed(procedure['labels'], 30)}, not from the paper's nonsense words."
    elif procedure["start"] == FROM_ANOTHER_RUN:
        yield "Each chain keeps the words of the chain that it goes on from."
    else:
        yield "Each chain draws its nonsense words and their order from the seed; the paper prints only some."


def design_departures(design: Design) -> Iterator[str]:
    """The departures of one condition's generations."""
    if design.is_naming:
        return
    papers = f"the paper's colour chains have {PAPER.examples_per_word}"
    if design.examples is not None:
        yield f"Training sets have {design.examples} examples at every size; {papers} for each word."
    elif design.examples_per_word != PAPER.examples_per_word:
        yield f"Training examples for each word: {design.examples_per_word}; {papers}."
    if design.sampling == "need":
        yield "Training stimuli are drawn by need and with replacement; the paper draws them uniformly."
    if design.noise:
        yield f"A training label is replaced with probability {design.noise:g}; the paper has no noise."
    if "comprehension" not in design.phases:
        yield "The paper's comprehension check is left out."
    if design.interactions:
        yield f"Each generation plays {design.interactions:,} turns of a reference game; the paper has none."
    for phase in design.phases:
        if phase not in KNOWN_PHASES:
            yield f"Each generation has the phase {phase!r}, which the paper lacks."
