"""A run's methods in prose, with its departures from the paper and the sources that it used."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from attrs import frozen

import metrics
from domains import NEEDS, PUBLISHED, WCSColors
from domains.errors import listed
from simulation.analysis.results import Results
from simulation.analysis.scorer import Scorer
from simulation.reporting.names import ShortNames
from simulation.reporting.text.departures import departures, presentation
from simulation.reporting.text.design import (
    RunExtent,
    conditions_with_chains,
    procedure_sentences,
    stored_start,
)
from simulation.store import ConditionRecord, StoredRun

MOST_DESCRIBED = 60
IICLL = "iicll, version {version}: iterated-learning experiments on language models [Computer software]."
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
    # An agent is described once, however many designs it ran under.
    names = ShortNames(run)
    described = list(dict.fromkeys(_agent(names.of_agent(each), each, run.geometry.kind) for each in agents))
    sentences += described[:MOST_DESCRIBED]
    if len(described) > MOST_DESCRIBED:
        sentences.append(f"The run's manifest describes {len(described) - MOST_DESCRIBED:,} more agents.")
    sentences += [*_scoring(scorer), _intervals(run)]
    software = _software(run, agents)
    used = [f"{package} {' and '.join(versions)}" for package, versions in software.items()]
    sentences.append(f"The seed was {run.settings['procedure']['seed']}. Software: {listed(used, 99)}.")

    descriptions = [run.domain_description, *(agent.description for agent in agents)]
    descriptions += [reference.describe() for reference in scorer.references]
    if published_start := PUBLISHED.get(stored_start(run).get("source", "")):
        descriptions.append(published_start.description)
    sources = {IMEL_2026, ZASLAVSKY_2018, *(source for each in descriptions for source in each.sources)}
    sources.add(IICLL.format(version=" and ".join(software.get("iicll", ["unknown"]))))
    if not conditions[0].design.is_naming:
        sources.add(XU_2013)
    return Methods(" ".join(sentences), departures(results), sorted(sources))


def _agent(name: str, agent: ConditionRecord, domain: str) -> str:
    """A sentence on one agent, with its settings in brackets."""
    if agent.learners:  # a mixed condition, whose members have the settings
        return f"The agent {name} {agent.description.text}."
    settings = agent.identity["settings"] | {"transform": agent.identity["transform"]}
    if not settings.get("send_sampling", True):
        settings |= {"temperature": None, "top_p": None}
    settings["show"] = presentation(agent, domain)
    if agent.memory.window:
        settings |= agent.identity["memory"]
    # A table among the notes is an agent's bookkeeping, such as the size of its bills.
    notes = {key: note for key, note in agent.notes.items() if not isinstance(note, Mapping)}
    for key, found in (agent.facts | notes).items():
        asked = settings.get(key)
        settings[key] = found if asked in (None, found) else f"{_in_words(asked)} ({_in_words(found)})"
    details = _settings_in_words(settings)
    return f"The agent {name} {agent.description.text}{f' ({details})' if details else ''}."


def _settings_in_words(settings: Mapping[str, object]) -> str:
    given = {key: value for key, value in settings.items() if value not in (None, {}, [], "")}
    return ", ".join(f"{key} = {_in_words(value)}" for key, value in given.items())


def _in_words(value: object) -> str:
    """A setting as a reader would write it, and not as Python prints it."""
    if isinstance(value, Mapping):
        return f"({_settings_in_words(value)})"
    if isinstance(value, list):
        return f"({listed(map(_in_words, value), 30)})"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _software(run: StoredRun, agents: Sequence[ConditionRecord]) -> dict[str, list[str]]:
    """The versions of each package that the run used. A launch also records those only installed."""
    kinds = [agent.identity["kind"] for agent in agents]
    loads_weights = any("dtype" in agent.facts for agent in agents)
    software: dict[str, list[str]] = {}
    for launch in run.launches:
        is_used = {
            "torch": loads_weights,
            "transformers": loads_weights or "logprob" in kinds,
            "google-genai": "gemini" in kinds,
            "ray": launch.get("cluster", False),
        }
        for package, version in launch["versions"].items():
            if is_used.get(package, True) and version not in software.setdefault(package, []):
                software[package].append(version)
    return software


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
    for reference in scorer.references:
        named = reference.named[reference.final]
        if partial := np.count_nonzero(~named.all(axis=1)):
            yield (
                f"In {reference.name}, {partial:,} of {len(named):,} systems named only some stimuli. "
                "Alignment with such a system used only the stimuli that it named."
            )
    yield f"A system of under {metrics.COLLAPSED_BITS} bit of complexity counts as collapsed."


def _intervals(run: StoredRun) -> str:
    sentence = "Intervals are 95% t intervals over chains or replicates"
    replicates = RunExtent.of(run.chains).replicates
    if max(replicates) == 1:
        return f"{sentence}."
    sentence += ", with the variance taken within vocabulary sizes"
    return f"{sentence}." if min(replicates) > 1 else f"{sentence} where each size had several."
