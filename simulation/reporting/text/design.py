"""A run's design in words: what its chains went through."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from attrs import frozen

from domains.errors import listed
from simulation.experiment.starts import FROM_ANOTHER_RUN
from simulation.reporting.names import ShortNames, swept_design
from simulation.store import ChainRecord, ConditionRecord, StoredRun
from simulation.study.design import Design

KNOWN_PHASES = ("training", "comprehension", "speaking", "listening", "production")
MOST_EXTENTS = 12
TIMES = "\N{MULTIPLICATION SIGN}"


@frozen
class RunExtent:
    """The values that some chains have. `replicates` are counts of chains for one condition and size."""

    sizes: list[int]
    replicates: list[int]
    generations: list[int]

    @classmethod
    def of(cls, chains: Sequence[ChainRecord]) -> Self:
        replicates = Counter((chain.condition, chain.size) for chain in chains)
        return cls(
            sizes=sorted({chain.size for chain in chains}),
            replicates=sorted(set(replicates.values())),
            generations=sorted({chain.generations for chain in chains}),
        )

    @property
    def text(self) -> str:
        sizes = f"each of k = {listed(self.sizes, 99)}" if self.sizes[1:] else f"k = {self.sizes[0]}"
        return (
            f"{_counted(self.replicates, 'chain')} of {_counted(self.generations, 'generation')} for {sizes}"
        )


def conditions_with_chains(run: StoredRun) -> list[ConditionRecord]:
    return [run.conditions[id_] for id_ in dict.fromkeys(chain.condition for chain in run.chains)]


def either(values: Iterable[float | str]) -> str:
    """Each value once, as in "2, 6 or 18"."""
    *others, last = (each if isinstance(each, str) else f"{each:,g}" for each in dict.fromkeys(values))
    return f"{', '.join(others)} or {last}" if others else last


def _counted(values: list[int], noun: str) -> str:
    return f"1 {noun}" if values == [1] else f"{either(values)} {noun}s"


def procedure_sentences(run: StoredRun) -> Iterator[str]:
    """The part of the methods paragraph that tells what was done."""
    procedure, conditions = run.settings["procedure"], conditions_with_chains(run)
    stimuli = f"{len(run.geometry.ids):,} {run.domain_description.text}"
    if procedure["task"] == "naming":
        yield (
            f"Following Imel and Zaslavsky (2026), each agent named the {stimuli} one at a time, in random "
            f"order, with no examples and no history, choosing among {listed(procedure['labels'], 500)} "
            f"(replicates: {either(RunExtent.of(run.chains).replicates)})."
        )
        return
    yield (
        f"We ran iterated learning (Xu et al., 2013; Imel & Zaslavsky, 2026) on {stimuli}, "
        "in chains with a vocabulary of k words."
    )
    yield _chains(run)
    yield f"Generation 0 was {start_in_words(run)}."
    designs = [condition.design for condition in conditions]
    yield from generation_sentences(designs)
    if any(design.interactions for design in designs):
        yield from _game(run, [condition for condition in conditions if condition.design.interactions])
    if len(set(designs)) > 1:
        swept = dict.fromkeys(key for condition in conditions for key in swept_design(condition))
        yield f"Where several values are given, they differed between conditions ({listed(swept)})."
    if max(Counter((chain.size, chain.replicate) for chain in run.chains).values()) > 1:
        under = " and, under one design," if len(set(designs)) > 1 else ", and"
        draws = "the same training stimuli and orders"
        yield f"Chains of the same k and replicate had the same start{under} {draws}."
    if procedure["stop_on_collapse"]:
        yield "A chain ended after two successive one-word systems, and kept its last system in the means."


def _chains(run: StoredRun) -> str:
    """How many chains there were. Agents that were added or extended later may have others than the rest."""
    chains_of = defaultdict(list)
    for chain in run.chains:
        chains_of[chain.condition].append(chain)
    names, names_by_extent = ShortNames(run), defaultdict(list)
    for id_, chains in chains_of.items():
        names_by_extent[RunExtent.of(chains).text].append(names.of_condition(run.conditions[id_]))
    if len(names_by_extent) == 1:
        return f"{'Each condition' if len(chains_of) > 1 else 'The agent'} had {next(iter(names_by_extent))}."
    parts = [f"{listed(group)} had {extent}" for extent, group in names_by_extent.items()]
    if len(parts) > MOST_EXTENTS:
        parts[MOST_EXTENTS:] = ["summary_by_size.csv has the others"]
    return f"The conditions had different chains: {'; '.join(parts)}."


def stored_start(run: StoredRun) -> dict[str, str]:
    """The `source` that `chains.start` named, and its `system`. Runs of iicll 0.1 did not store them."""
    return next((launch["start"] for launch in run.launches if launch.get("start")), {})


def start_in_words(run: StoredRun) -> str:
    kind, start = run.settings["procedure"]["start"], stored_start(run)
    if not kind:
        return "a random, balanced partition"
    if kind == FROM_ANOTHER_RUN:
        agent = f" of the agent {start['system']}" if start.get("system") else ""
        source = f"the run {start['source']}" if start else "another run"
        return f"the last system of the chain{agent} with the same k and replicate in {source}"
    if not start:
        return "one given system, whose name the run did not store"
    return f"the mode map of {start['system'] + ' in ' if start['system'] else ''}{start['source']}"


def generation_sentences(designs: Sequence[Design]) -> Iterator[str]:
    """What a generation went through. A setting that differs between the designs is given with each value."""
    count = either(f"{d.examples_per_word} {TIMES} k" if d.examples is None else d.examples for d in designs)
    drawn = either(
        "by need with replacement" if d.sampling == "need" else "uniformly without replacement"
        for d in designs
    )
    yield (
        f"Each later generation was taught {count} stimuli, drawn from the whole domain {drawn}, "
        "with the labels that the generation before had given them."
    )
    if any(design.noise for design in designs):
        noise = either(design.noise for design in designs)
        yield f"Each of those labels was replaced by another allowed word with probability {noise}."
    steps = []
    for phase in dict.fromkeys(phase for design in designs for phase in design.phases):
        if phase == "comprehension":
            steps.append("was asked for each training label once as a check")
        elif phase not in KNOWN_PHASES:
            steps.append(f"went through the phase {phase!r}")
    if any(design.interactions for design in designs):
        steps.append(f"played {either(d.interactions for d in designs)} turns of a reference game")
    before = f"{', '.join(steps)}, and then " if steps else "then "
    yield f"It {before}labelled every stimulus in random order."


def _game(run: StoredRun, conditions: Sequence[ConditionRecord]) -> Iterator[str]:
    designs = [condition.design for condition in conditions]
    partner = "a second learner of the same agent"
    if any(condition.partners for condition in conditions):
        partner += " (or the partner that a mixed chain names)"
    targets = either("by need" if design.sampling == "need" else "uniformly" for design in designs)
    yield (
        f"In the game, the learner and {partner}, who had the same training set, took turns to name a target "
        f"drawn {targets}, and the listener chose among {either(d.candidates for d in designs)} candidates."
    )
    names = ShortNames(run)
    asked: dict[str, None] = {}
    inferring: dict[str, None] = {}
    for condition in conditions:
        for member in run.members(condition):
            is_asked = member.design.growth(member.wording is not None).lettered_candidates
            (asked if is_asked else inferring)[names.of_agent(member)] = None
    if inferring:
        who = f"A listener who inferred ({listed(inferring)})" if asked else "The listener"
        yield (
            f"{who} chose in proportion to its own probability of using the speaker's word for each; "
            "an agent that gives no probabilities counted as certain of its answer."
        )
    if asked:
        who = f"A listener who was asked ({listed(asked)})" if inferring else "The listener"
        yield f"{who} was shown the word and the lettered candidates, and answered with a letter."
    yield "After a success, the target and its word joined both players' examples."
    members = [member for condition in conditions for member in run.members(condition)]
    if any(member.wording and member.design.feedback == "all" for member in members):
        where = "" if all(design.feedback == "all" for design in designs) else " with feedback = all"
        yield f"Language models{where} also saw each failure among their examples, marked as not understood."
