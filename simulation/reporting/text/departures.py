"""Each way in which a run departs from the paper's method.

Agents, domains and references state their own departures. This adds those of the settings that all share.
"""

from collections.abc import Iterator

from attrs import asdict

from agents import SlidingWindow, Wording
from domains import ShepardCircles, WCSColors
from domains.errors import listed
from metrics import COLLAPSED_BITS
from simulation.analysis.results import Results
from simulation.analysis.scorer import Scorer
from simulation.reporting.names import ShortNames
from simulation.reporting.text.design import conditions_with_chains
from simulation.reporting.text.design_departures import design_departures, procedure_departures
from simulation.store import ConditionRecord
from simulation.study.design import Design

PAPER_SHOW = {WCSColors.kind: "srgb", ShepardCircles.kind: "image"}


def presentation(agent: ConditionRecord, domain: str) -> str | None:
    """How an agent met the stimuli. A baseline reads numbers, whatever language models are shown."""
    identity = agent.identity
    if "shown" in identity["stimuli"]:
        return identity["show"]
    if domain != WCSColors.kind or "features" not in identity["stimuli"]:
        return None
    return "lab" if identity["show"] == "lab" else "srgb"


def departures(results: Results) -> list[str]:
    run = results.stored
    conditions, short = conditions_with_chains(run), ShortNames(run)
    sentences = []
    if not results.finished:
        sentences.append("The run is unfinished, so means are over the chains that got that far.")
    sentences += [*run.domain_description.departures, *procedure_departures(run)]
    # Each sentence is given once, after the names of those that it holds for.
    of_designs: dict[str, list[str]] = {}
    of_agents: dict[str, dict[str, None]] = {}
    for condition in conditions:
        for sentence in design_departures(condition.design):
            of_designs.setdefault(sentence, []).append(short.of_condition(condition))
        for agent in {each.id: each for each in (condition, *run.members(condition))}.values():
            for sentence in _of_agent(agent, run.geometry.kind):
                of_agents.setdefault(sentence, {})[short.of_agent(agent)] = None
    for sentence, names in of_designs.items():
        sentences.append(sentence if len(names) == len(conditions) else f"{listed(names, 60)}: {sentence}")
    sentences += [f"{listed(names, 60)}: {sentence}" for sentence, names in of_agents.items()]
    return [*sentences, *_of_scoring(results.scorer, conditions[0].design.is_naming)]


def _of_agent(agent: ConditionRecord, domain: str) -> Iterator[str]:
    yield from agent.description.departures
    if agent.learners:  # a mixed condition, whose members have the settings
        return
    show = presentation(agent, domain)
    if show and show != PAPER_SHOW.get(domain, show):
        yield f"Stimuli are shown as {show}; the paper's main results use {PAPER_SHOW[domain]}."
    if transform := agent.identity["transform"]:
        yield f"The numbers shown are transformed ({', '.join(f'{k} = {v}' for k, v in transform.items())})."
    memory, papers = agent.memory, SlidingWindow()
    if not agent.design.is_naming and agent.reads_history:
        if memory.window != papers.window:
            yield f"Memory holds {memory.window} turns; the paper's holds {papers.window}."
        if memory.window and memory.stride != papers.stride:
            yield (
                f"Turns leave memory {memory.stride} at a time, so it holds up to {memory.most}; "
                "in the paper, one at a time."
            )
    if agent.wording:
        yield from _of_prompts(agent.wording, agent.has_roles, agent.design)
    elif agent.design.interactions and agent.design.listener == "ask":
        yield 'It reads no prompts, so as a listener it infers although listener = "ask".'
    for change in agent.code_changes:
        yield (
            f"Its code was changed on {change['time'][:10]}, after {change['answers_before']:,} answers, and "
            "the run went on with the change accepted."
        )
    if agent.caveat:
        yield agent.caveat


def _of_prompts(wording: Wording, has_roles: bool, design: Design) -> Iterator[str]:
    papers = asdict(Wording())
    if wording.decimals != papers["decimals"]:
        yield f"Numbers are rounded (decimals = {wording.decimals}); the paper's have {papers['decimals']}."
    # The paper has no game, so the game's wording is told below, and only if it was used.
    unused = ["version", "decimals", "failure_mark", "listening", "candidate"]
    if not design.is_naming:
        unused.append("naming")
    for name, value in asdict(wording).items():
        if name not in unused and value != papers[name]:
            yield f"The prompt's {name} is {value!r}, which is not the paper's main wording."
    if not has_roles:
        yield "The prompt is one text without roles, in a format that the paper does not specify."
    elif not design.is_naming:
        yield f"The turn {wording.acknowledgement!r} follows the examples; the paper's is cut off."
    if design.interactions and design.listener == "ask":
        yield (
            f"A listener is asked {wording.listening!r}, with each candidate as {wording.candidate!r}; "
            "the paper has no such prompt."
        )
    if design.interactions and design.feedback == "all":
        yield f"An example that was not understood ends in {wording.failure_mark!r}; the paper has none."


def _of_scoring(scorer: Scorer, is_naming: bool) -> Iterator[str]:
    references = [reference.name for reference in scorer.references]
    if scorer.geometry.kind != WCSColors.kind:
        yield "The paper scores colour systems alone, so the need and the meanings here are not from it."
    else:
        if scorer.need_name != "published":
            yield (
                f"The need is {scorer.need_name}, not the prior of Zaslavsky et al. (2018), "
                "so no score is the paper's."
            )
        if scorer.sigma != WCSColors.sigma:
            yield f"Meanings have sigma = {scorer.sigma:g}; the paper's have {WCSColors.sigma:g}."
        if "wcs" not in references:
            yield "There is no comparison with the WCS languages."
        if "marjieh2024" not in references:
            yield "The paper's English data (Lindsey and Brown 2014) is not public, and is not built in."
        if not is_naming:
            yield "The human colour chains of Xu et al. (2013) are not public, and are not built in."
    if scorer.systems == "probabilities":
        yield "Scores are of the probabilities that answers were drawn from; the paper scores the answers."
    if scorer.fit != "paper":
        yield (
            "Beta is fitted as in Zaslavsky et al. (2018), by minimising before dividing by beta; "
            "the paper divides first."
        )
    yield (
        "The paper does not say how alignment weights stimuli (here by need) or breaks ties in a mode map "
        f"(here for the commoner word), and has no threshold for collapse (here {COLLAPSED_BITS} bit)."
    )
    for reference in scorer.references:
        yield from reference.describe().departures
