"""A run's methods in prose, with its departures from the paper and the sources that it used."""

from collections.abc import Iterator, Mapping

from attrs import frozen

import metrics
from domains import NEEDS, WCSColors
from domains.errors import listed
from simulation.analysis.results import Results
from simulation.analysis.scorer import Scorer
from simulation.reporting.text.departures import departures, presentation
from simulation.reporting.text.design import conditions_with_chains, procedure_sentences
from simulation.store import ConditionRecord

MOST_DESCRIBED = 60
IMEL_2026 = (
    "Imel, N., & Zaslavsky, N. (2026). Evolution and compression in LLMs: On the emergence of "
    "human-aligned categorization. arXiv:2509.08093."
)
ZASLAVSKY_2018 = (
    "Zaslavsky, N., Kemp, C., Regier, T., & Tishby, N. (2018). Efficient compression in color "
    "naming and its evolution. Proceedings of the National Academy of Sciences, 115(31), 7937-7942."
)
XU_2013 = (
    "Xu, J., Dowman, M., & Griffiths, T. L. (2013). Cultural transmission results in convergence "
    "towards colour term universals. Proceedings of the Royal Society B, 280, 20123073."
)


@frozen
class Methods:
    """Text to adapt for a paper."""

    paragraph: str
    departures: list[str]
    sources: list[str]


def methods_of(results: Results) -> Methods:
    """Describe one run. "The paper" is Imel and Zaslavsky (2026)."""
    run, scorer = results.stored, results.scorer
    conditions = conditions_with_chains(run)
    agents = list({each.id: each for one in conditions for each in (one, *run.members(one))}.values())
    sentences = list(procedure_sentences(run))
    sentences += [_agent(agent, run.geometry.kind) for agent in agents[:MOST_DESCRIBED]]
    if len(agents) > MOST_DESCRIBED:
        sentences.append(f"The run's manifest describes {len(agents) - MOST_DESCRIBED:,} more agents.")
    versions = dict.fromkeys(
        f"{name} {version}" for launch in run.launches for name, version in launch["versions"].items()
    )
    sentences += _scoring(scorer)
    sentences.append(f"The seed was {run.settings['procedure']['seed']}. Software: {listed(versions, 99)}.")

    descriptions = [run.domain_description, *(agent.description for agent in agents)]
    descriptions += [reference.describe() for reference in scorer.references]
    sources = {IMEL_2026, ZASLAVSKY_2018, *(source for each in descriptions for source in each.sources)}
    if not conditions[0].design.is_naming:
        sources.add(XU_2013)
    return Methods(" ".join(sentences), departures(results), sorted(sources))


def _agent(agent: ConditionRecord, domain: str) -> str:
    """A sentence on one agent, with its settings in brackets."""
    if agent.learners:  # a mixed condition, whose members have the settings
        return f"The agent {agent.name} {agent.description.text}."
    settings = agent.identity["settings"] | {"transform": agent.identity["transform"]}
    if not settings.get("send_sampling", True):
        settings |= {"temperature": None, "top_p": None}
    settings["show"] = presentation(agent, domain)
    if agent.memory.window:
        settings |= agent.identity["memory"]
    # A table among the notes is an agent's bookkeeping, such as the size of its bills.
    notes = {name: note for name, note in agent.notes.items() if not isinstance(note, Mapping)}
    for name, found in (agent.facts | notes).items():
        asked = settings.get(name)
        settings[name] = found if asked in (None, found) else f"{asked} ({found})"
    details = [f"{name} = {value}" for name, value in settings.items() if value not in (None, {}, [], "")]
    brackets = f" ({', '.join(details)})" if details else ""
    return f"The agent {agent.name} {agent.description.text}{brackets}."


def _scoring(scorer: Scorer) -> Iterator[str]:
    if scorer.systems == "probabilities":
        yield "Each generation was scored by the probabilities from which its answers were drawn."
    space = "CIELAB space" if scorer.geometry.kind == WCSColors.kind else "the domain's coordinates"
    meanings = "the rows of a similarity matrix"
    if scorer.geometry.meanings_over_features:
        meanings = "the rows of a table of stimuli by features"
    if scorer.sigma is not None:
        meanings = f"Gaussians in {space} with sigma = {scorer.sigma:.4g}"
    need = NEEDS.get(scorer.need_name, f"from {scorer.need_name}")
    yield (
        "Systems were scored in bits against the Information Bottleneck (IB) bound (Zaslavsky et al., 2018). "
        f"Meanings were {meanings}, and the need was {need}."
    )
    yield (
        "Efficiency loss is the gap to the bound in the IB objective, divided by beta, at the beta that "
        + ("minimises that ratio." if scorer.fit == "paper" else "minimises the gap.")
    )
    targets = [reference.describe().text for reference in scorer.references]
    yield (
        "Alignment is 1 minus the normalised information distance (NID) between mode maps, with stimuli "
        f"weighted by need, taken with {'; and with '.join(['the IB optimum at that beta', *targets])}."
    )
    yield (
        f"A system of under {metrics.COLLAPSED_BITS} bit of complexity counts as collapsed. "
        "Intervals are 95% t intervals over chains or replicates, with the variance taken within "
        "vocabulary sizes."
    )
