"""A run's design in words: what its chains went through, and how that differs from the paper."""

from collections.abc import Iterator, Sequence
from typing import Self

from attrs import frozen

from domains import WCSColors
from domains.errors import listed
from simulation.store import ConditionRecord, StoredRun
from simulation.study.design import Design
from simulation.study.objects import Chains

PAPER = Chains()
KNOWN_PHASES = ("training", "comprehension", "speaking", "listening", "production")


@frozen
class RunExtent:
    """The values that a run's chains have, over all its launches."""

    sizes: list[int]
    replicates: list[int]
    generations: list[int]

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        replicates = {(chain.condition, chain.size): chain.replicate + 1 for chain in run.chains}
        return cls(
            sizes=sorted({chain.size for chain in run.chains}),
            replicates=sorted(set(replicates.values())),
            generations=sorted({chain.generations for chain in run.chains}),
        )


def conditions_with_chains(run: StoredRun) -> list[ConditionRecord]:
    return [run.conditions[id_] for id_ in dict.fromkeys(chain.condition for chain in run.chains)]


def _either(values: Sequence[int]) -> str:
    return " or ".join(f"{value:,}" for value in values)


def _counted(values: list[int], noun: str) -> str:
    return f"1 {noun}" if values == [1] else f"{_either(values)} {noun}s"


def procedure_sentences(run: StoredRun) -> Iterator[str]:
    """The part of the methods paragraph that tells what was done."""
    procedure, extent = run.settings["procedure"], RunExtent.of(run)
    stimuli = f"{len(run.geometry.ids):,} {run.domain_description.text}"
    if procedure["task"] == "naming":
        yield (
            f"Following Imel and Zaslavsky (2026), each agent named the {stimuli} one at a time, in random "
            f"order, with no examples and no history, choosing among {listed(procedure['labels'], 500)} "
            f"(replicates: {_either(extent.replicates)})."
        )
        return
    yield (
        f"We ran iterated learning (Xu et al., 2013; Imel & Zaslavsky, 2026) on {stimuli}, with vocabularies "
        f"of k = {listed(extent.sizes, 99)} words. For each k, each agent had "
        f"{_counted(extent.replicates, 'chain')} of {_counted(extent.generations, 'generation')}."
    )
    yield f"Generation 0 was {'a given system' if procedure['start'] else 'a random, balanced partition'}."
    names_by_design: dict[Design, list[str]] = {}
    for condition in conditions_with_chains(run):
        names_by_design.setdefault(condition.design, []).append(condition.name)
    for design, names in names_by_design.items():
        if len(names_by_design) > 1:
            yield f"For {listed(names, 12)}, each later generation {_generation(design)}"
        else:
            yield f"Each later generation {_generation(design)}"
            if len(names) > 1:
                yield "All agents had the same starts, training stimuli and orders."
    if len(names_by_design) > 1:
        yield "All conditions had the same starts."
    if procedure["stop_on_collapse"]:
        yield "A chain ended after two successive one-word systems, and kept its last system in the means."


def _generation(design: Design) -> str:
    """Completes the sentence "Each later generation ..."."""
    count = f"{design.examples_per_word} stimuli for each allowed word"
    if design.examples is not None:
        count = f"{design.examples} stimuli"
    drawn = "by need and with replacement" if design.sampling == "need" else "without replacement"
    steps = [f"saw {count}, drawn {drawn}, with the labels of the generation before"]
    if design.noise:
        steps.append(f"each of which was replaced by another word with probability {design.noise:g}")
    for phase in design.phases:
        if phase == "comprehension":
            steps.append("was asked for each of those labels once as a check")
        elif phase not in KNOWN_PHASES:
            steps.append(f"went through the phase {phase!r}")
    if design.interactions:
        steps.append(f"played {design.interactions:,} turns of a reference game with a partner")
    text = f"{', '.join(steps)}, and then labelled every stimulus in random order."
    return f"{text} {_game(design)}" if design.interactions else text


def _game(design: Design) -> str:
    if design.listener == "infer":
        choice = "in proportion to its own probability of using that word for each"
    else:
        choice = "when it was shown that word and the lettered candidates"
    failures = ", and language models also saw each failure" if design.feedback == "all" else ""
    return (
        f"The two took turns to name a target, and the listener chose among {design.candidates} candidates "
        f"{choice}. Each success joined both players' examples{failures}."
    )


def procedure_departures(run: StoredRun) -> Iterator[str]:
    """The departures that all of a run's conditions share."""
    procedure, extent = run.settings["procedure"], RunExtent.of(run)
    if procedure["task"] == "naming":
        if tuple(procedure["labels"]) != WCSColors.naming_labels:
            yield "The labels are not the paper's 14 English colour terms in its order."
        if extent.replicates != [1]:
            yield f"Each agent names the stimuli {_either(extent.replicates)} times; in the paper, once."
        return
    if procedure["start"]:
        yield "Every chain starts from one given system; the paper's chains start from random labels."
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
            yield f"{what}: {_either(ours)}; the paper's colour chains have {papers}."
    if not procedure["stop_on_collapse"]:
        yield "Chains go on after two successive one-word systems, where the paper's stop."
    if procedure["labels"]:
        yield f"Words are drawn from {listed(procedure['labels'], 30)}, not from the paper's nonsense words."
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
