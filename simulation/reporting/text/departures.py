"""Each way in which a run departs from the paper's method, read from its manifest."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import asdict

from agents import SlidingWindow, Wording
from domains import PUBLISHED, ShepardCircles, WCSColors
from domains.errors import listed
from metrics import COLLAPSED_BITS
from simulation.analysis.results import Results
from simulation.study.objects import Chains

PAPER = Chains()
PAPER_SHOW = {WCSColors.kind: "srgb", ShepardCircles.kind: "image"}


def design_of(results: Results) -> dict[str, list[int]]:
    """The values that the run's chains have, over all its launches."""
    chains = results.stored.chains
    replicates = {(chain.condition, chain.size): chain.replicate + 1 for chain in chains}
    return {
        "sizes": sorted({chain.size for chain in chains}),
        "replicates": sorted(set(replicates.values())),
        "generations": sorted({chain.generations for chain in chains}),
    }


def either(values: list[int]) -> str:
    return " or ".join(f"{value:,}" for value in values)


def presentation(identity: Mapping[str, Any], domain: str) -> str | None:
    """How an agent met the stimuli. A baseline reads numbers, whatever language models are shown."""
    if "shown" in identity["stimuli"]:
        return identity["show"]
    if domain != WCSColors.kind or "features" not in identity["stimuli"]:
        return None
    return "lab" if identity["show"] == "lab" else "srgb"


def departures(results: Results) -> list[str]:
    manifest, kind = results.manifest, results.stored.geometry.kind
    procedure = manifest["procedure"]
    is_naming = procedure["task"] == "naming"
    agents: dict[str, list[str]] = {}
    for condition in manifest["conditions"]:
        for sentence in _of_agent(condition, kind, is_naming):
            agents.setdefault(sentence, []).append(condition["name"])
    return [
        *["The run is unfinished, so means are over the chains that got that far."] * (not results.finished),
        *_of_domain(kind),
        *(_of_naming if is_naming else _of_chains)(procedure, design_of(results), kind),
        *(f"{listed(names, 60)}: {sentence}" for sentence, names in agents.items()),
        # The scorer has the manifest's scoring, and any changes that a script made to it.
        *_of_scoring(results.scorer.settings, kind, is_naming),
    ]


def _of_domain(kind: str) -> Iterator[str]:
    if kind == WCSColors.kind:
        yield "The chips' coordinates are computed from Munsell notation, not read from the survey's table."
    elif kind == ShepardCircles.kind:
        yield "The circles have the radii and angles of Carr et al. (2020); the paper does not give its own."
    else:
        yield "The domain is not one of the paper's two, which are WCS colours and Shepard circles."


def _of_naming(procedure: Mapping[str, Any], design: Mapping[str, list[int]], kind: str) -> Iterator[str]:
    if tuple(procedure["labels"]) != WCSColors.naming_labels:
        yield "The labels are not the paper's 14 English colour terms in its order."
    if design["replicates"] != [1]:
        yield f"Each agent names the stimuli {either(design['replicates'])} times; in the paper, once."


def _of_chains(procedure: Mapping[str, Any], design: Mapping[str, list[int]], kind: str) -> Iterator[str]:
    if procedure["start"]:
        yield "Every chain starts from one given system; the paper's chains start from random labels."
    else:
        yield (
            "Chains start from random, balanced partitions drawn from the seed. The paper's colour chains of "
            "2 to 6 words start from the sets of Xu et al. (2013), which are not public."
        )
    if kind == WCSColors.kind and design["sizes"] != list(WCSColors.vocabulary_sizes):
        yield (
            f"Vocabulary sizes are {listed(design['sizes'], 99)}; "
            f"the paper's are {listed(WCSColors.vocabulary_sizes)}."
        )
    for what, ours, papers in (
        ("Chains for each vocabulary size", design["replicates"], PAPER.replicates),
        ("Generations", design["generations"], PAPER.generations),
        ("Training examples for each word", [procedure["examples_per_word"]], PAPER.examples_per_word),
    ):
        if ours != [papers]:
            yield f"{what}: {either(ours)}; the paper's colour chains have {papers}."
    if not procedure["comprehension_check"]:
        yield "The paper's comprehension check is left out."
    if not procedure["stop_on_collapse"]:
        yield "Chains go on after two successive one-word systems, where the paper's stop."
    if procedure["labels"]:
        yield f"Words are drawn from {listed(procedure['labels'], 30)}, not from the paper's nonsense words."
    else:
        yield "Each chain draws its nonsense words and their order from the seed; the paper prints only some."


def _of_agent(condition: Mapping[str, Any], domain: str, is_naming: bool) -> Iterator[str]:
    identity = condition["identity"]
    show = presentation(identity, domain)
    yield from condition["description"]["departures"]
    if show and show != PAPER_SHOW.get(domain, show):
        yield f"Stimuli are shown as {show}; the paper's main results use {PAPER_SHOW[domain]}."
    if transform := identity["transform"]:
        yield f"The numbers shown are transformed ({', '.join(f'{k} = {v}' for k, v in transform.items())})."
    memory, papers = SlidingWindow(**identity["memory"]), SlidingWindow()
    if not is_naming and condition["reads_history"]:
        if memory.window != papers.window:
            yield f"Memory holds {memory.window} turns; the paper's holds {papers.window}."
        if memory.window and memory.stride != papers.stride:
            yield (
                f"Turns leave memory {memory.stride} at a time, so it holds up to {memory.most}; "
                "in the paper, one at a time."
            )
    if identity["wording"]:
        yield from _of_prompts(identity["wording"], condition["facts"].get("chat", True), is_naming)
    if condition["caveat"]:
        yield condition["caveat"]


def _of_prompts(wording: Mapping[str, str], chat: bool, is_naming: bool) -> Iterator[str]:
    for name, papers in asdict(Wording()).items():
        is_used = name == "hint" or (name == "naming") == is_naming
        if is_used and name != "version" and wording[name] != papers:
            yield f"The prompt's {name} is {wording[name]!r}, which is not the paper's main wording."
    if not chat:
        yield "The prompt is one text without roles, in a format that the paper does not specify."
    elif not is_naming:
        yield f"The turn {wording['acknowledgement']!r} follows the examples; the paper's is cut off."


def _of_scoring(scoring: Mapping[str, Any], kind: str, is_naming: bool) -> Iterator[str]:
    references = scoring["references"]
    if kind != WCSColors.kind:
        yield "The paper scores colour systems alone, so the need and the meanings here are not from it."
    else:
        if scoring["need"] != "published":
            yield (
                f"The need is {scoring['need']}, not the prior of Zaslavsky et al. (2018), "
                "so no score is the paper's."
            )
        if scoring["sigma"] != WCSColors.sigma:
            yield f"Meanings have sigma = {scoring['sigma']:g}; the paper's have {WCSColors.sigma:g}."
        if "wcs" not in references:
            yield "There is no comparison with the WCS languages."
        if "marjieh2024" in references:
            yield (
                "marjieh2024 is a substitute for the paper's English data (Lindsey and Brown 2014), which is "
                "not public. It is noisier, and alignments with it are not the paper's."
            )
        else:
            yield "The paper's English data (Lindsey and Brown 2014) is not public, and is not built in."
        if not is_naming:
            yield "The human colour chains of Xu et al. (2013) are not public, and are not built in."
    if scoring["fit"] != "paper":
        yield (
            "Beta is fitted as in Zaslavsky et al. (2018), by minimising before dividing by beta; "
            "the paper divides first."
        )
    yield (
        "The paper does not say how alignment weights stimuli (here by need) or breaks ties in a mode map "
        f"(here for the commoner word), and has no threshold for collapse (here {COLLAPSED_BITS} bit)."
    )
    for name in references:
        if name == "carr2020":
            yield "The paper has no comparison with the human chains of Carr et al. (2020)."
        elif name not in PUBLISHED:
            yield f"The reference {name} comes from a table of the study's own."
