"""A run's methods in prose, with its departures from the paper and the sources that it used."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import frozen

import metrics
from domains import ShepardCircles, WCSColors
from domains.errors import listed
from simulation.analysis.results import Results
from simulation.reporting.text.departures import departures, design_of, either, presentation

MOST_DESCRIBED = 60
SOURCES = {
    "paper": "Imel, N., & Zaslavsky, N. (2026). Evolution and compression in LLMs: On the emergence of "
    "human-aligned categorization. arXiv:2509.08093.",
    "bound": "Zaslavsky, N., Kemp, C., Regier, T., & Tishby, N. (2018). Efficient compression in color "
    "naming and its evolution. Proceedings of the National Academy of Sciences, 115(31), 7937-7942.",
    "chains": "Xu, J., Dowman, M., & Griffiths, T. L. (2013). Cultural transmission results in convergence "
    "towards colour term universals. Proceedings of the Royal Society B, 280, 20123073.",
    "chips": "Kay, P., Berlin, B., Maffi, L., Merrifield, W. R., & Cook, R. (2009). The World Color Survey. "
    "CSLI Publications.",
    "wcs": "Cook, R., Kay, P., & Regier, T. World Color Survey data archive. "
    "linguistics.berkeley.edu/wcs/data.html",
    "marjieh2024": "Marjieh, R., Sucholutsky, I., van Rijn, P., Jacoby, N., & Griffiths, T. L. (2024). Large "
    "language models predict human sensory judgments across six modalities. Scientific Reports, 14, 21445.",
    "carr2020": "Carr, J. W., Smith, K., Culbertson, J., & Kirby, S. (2020). Simplicity and informativeness "
    "in semantic category systems. Cognition, 202, 104289.",
    "circles": "Shepard, R. N. (1964). Attention and the metric structure of the stimulus space. Journal of "
    "Mathematical Psychology, 1.",
}
DOMAIN_SOURCES = {WCSColors.kind: ["chips"], ShepardCircles.kind: ["circles", "carr2020"]}
STIMULI = {
    WCSColors.kind: "Munsell chips of the World Color Survey (WCS; Kay et al., 2009)",
    ShepardCircles.kind: "circles that vary in radius and in the angle of a spoke (Shepard, 1964)",
}
NEEDS = {
    "published": "the prior of Zaslavsky et al. (2018)",
    "uniform": "uniform",
    "domain": "the domain's own",
}
REFERENCES = {
    "wcs": "the WCS languages",
    "marjieh2024": "the English naming data of Marjieh et al. (2024), a substitute for the paper's English",
    "carr2020": "the last generations of the human chains of Carr et al. (2020)",
}


@frozen
class Methods:
    """Text to adapt for a paper."""

    paragraph: str
    departures: list[str]
    sources: list[str]


def methods_of(results: Results) -> Methods:
    """Describe one run. "The paper" is Imel and Zaslavsky (2026)."""
    manifest, kind = results.manifest, results.stored.geometry.kind
    conditions = manifest["conditions"]
    rest = len(conditions) - MOST_DESCRIBED
    versions = dict.fromkeys(
        f"{name} {version}" for launch in manifest["launches"] for name, version in launch["versions"].items()
    )
    sentences = [
        *_procedure(results, manifest["procedure"]),
        *(_agent(condition, kind) for condition in conditions[:MOST_DESCRIBED]),
        *[f"The run's manifest describes {rest:,} more agents."] * (rest > 0),
        *_scoring(results),
        f"The seed was {manifest['procedure']['seed']}. Software: {listed(versions, 99)}.",
    ]
    used = {
        *("paper", "bound", manifest["procedure"]["task"], *DOMAIN_SOURCES.get(kind, ())),
        *(name for name in results.scorer.settings["references"] if name in REFERENCES),
    }
    of_agents = {source for condition in conditions for source in condition["description"]["sources"]}
    sources = sorted(of_agents | {source for name, source in SOURCES.items() if name in used})
    return Methods(" ".join(sentences), departures(results), sources)


def _procedure(results: Results, procedure: Mapping[str, Any]) -> Iterator[str]:
    geometry, design = results.stored.geometry, design_of(results)
    stimuli = f"{len(geometry.ids):,} {STIMULI.get(geometry.kind, 'stimuli')}"
    if procedure["task"] == "naming":
        yield (
            f"Following Imel and Zaslavsky (2026), each agent named the {stimuli} one at a time, in random "
            f"order, with no examples and no history, choosing among {listed(procedure['labels'], 500)} "
            f"(replicates: {either(design['replicates'])})."
        )
        return
    yield (
        f"We ran iterated learning (Xu et al., 2013; Imel & Zaslavsky, 2026) on {stimuli}, with vocabularies "
        f"of k = {listed(design['sizes'], 99)} words. For each k, each agent had "
        f"{_counted(design['replicates'], 'chain')} of {_counted(design['generations'], 'generation')}."
    )
    yield f"Generation 0 was {'a given system' if procedure['start'] else 'a random, balanced partition'}."
    if len(results.manifest["conditions"]) > 1:
        yield "All agents had the same starts, training stimuli and orders."
    yield (
        f"Each later generation saw {procedure['examples_per_word']} stimuli for each allowed word, drawn "
        "without replacement, with the labels of the generation before"
        + (
            ", was asked for each of those labels once as a check,"
            if procedure["comprehension_check"]
            else ","
        )
        + " and then labelled every stimulus in random order."
    )
    if procedure["stop_on_collapse"]:
        yield "A chain ended after two successive one-word systems, and kept its last system in the means."


def _counted(values: list[int], noun: str) -> str:
    return f"{either(values)} {noun}{'s' * (values != [1])}"


def _agent(condition: Mapping[str, Any], domain: str) -> str:
    identity = condition["identity"]
    settings = identity["settings"] | {"transform": identity["transform"]}
    if not settings.get("send_sampling", True):
        settings |= {"temperature": None, "top_p": None}
    settings["show"] = presentation(identity, domain)
    if identity["memory"]["window"]:
        settings |= identity["memory"]
    # A table among the notes is an agent's bookkeeping, such as the size of its bills.
    notes = {name: note for name, note in condition["notes"].items() if not isinstance(note, Mapping)}
    for name, found in (condition["facts"] | notes).items():
        asked = settings.get(name)
        settings[name] = found if asked in (None, found) else f"{asked} ({found})"
    details = ", ".join(f"{name} = {v}" for name, v in settings.items() if v not in (None, {}, [], ""))
    what = condition["description"]["text"]
    return f"The agent {condition['name']} {what} ({details})."


def _scoring(results: Results) -> Iterator[str]:
    scorer = results.scorer
    space = "CIELAB space" if scorer.geometry.kind == WCSColors.kind else "the domain's coordinates"
    meanings = "the rows of a similarity matrix"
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
    targets = [REFERENCES.get(name, f"the systems of {name}") for name in scorer.settings["references"]]
    yield (
        "Alignment is 1 minus the normalised information distance (NID) between mode maps, with stimuli "
        f"weighted by need, taken with {'; and with '.join(['the IB optimum at that beta', *targets])}."
    )
    yield (
        f"A system of under {metrics.COLLAPSED_BITS} bit of complexity counts as collapsed. "
        "Intervals are 95% t intervals over chains or replicates, with the variance taken within "
        "vocabulary sizes."
    )
