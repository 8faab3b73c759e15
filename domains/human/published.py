"""The published references that are built in: how each is read from its public file, and how it is cited."""

import csv
import json
import zipfile
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from attrs import frozen

from domains.base import Domain
from domains.colors import WCSColors
from domains.demonstratives import CHEN_2023, Demonstratives
from domains.description import Description
from domains.human import downloads
from domains.human.naming_tables import NamingTable, read_answers
from domains.human.reference import Reference, count_answers
from domains.human.stimulus_names import chip_positions
from domains.sheets import read_sheet
from domains.shepard import CARR_2020, ShepardCircles
from domains.stimuli import Floats

WCS_DATA_ARCHIVE = (
    "Cook, R., Kay, P., & Regier, T. World Color Survey data archive. linguistics.berkeley.edu/wcs/data.html"
)
MARJIEH_2024 = (
    "Marjieh, R., Sucholutsky, I., van Rijn, P., Jacoby, N., & Griffiths, T. L. (2024). Large language "
    "models predict human sensory judgments across six modalities. Scientific Reports, 14, 21445."
)


@frozen
class Publication:
    """A built-in reference before it is loaded: its domain, its reader, and the words for it in a report."""

    domain: type[Domain]
    load: Callable[[], Reference]
    label: str
    description: Description


@frozen(eq=False)
class PublishedReference(Reference):
    """A reference that is built in. A run stores only its name."""

    @property
    def label(self) -> str:
        return PUBLISHED[self.name].label

    def describe(self) -> Description:
        return PUBLISHED[self.name].description


def _frequencies(counts: Floats) -> Floats:
    """Normalise counts (S, n, w). A stimulus that nobody named takes its system's pooled frequencies."""
    counts = np.where(counts.any(axis=2, keepdims=True), counts, counts.sum(axis=1, keepdims=True))
    return counts / counts.sum(axis=2, keepdims=True)


@cache
def _read_wcs() -> Reference:
    import pandas as pd

    with zipfile.ZipFile(downloads.WCS_ARCHIVE.fetch()) as archive:
        # "NA" is a word in 16 languages, and "*" is no response.
        terms = pd.read_csv(
            archive.open("WCS-Data-20110316/term.txt"),
            sep="\t",
            names=["language", "speaker", "chip", "term"],
            dtype={"term": "category"},
            na_filter=False,
        )
    terms = terms[terms["term"] != "*"]
    with downloads.WCS_LANGUAGES.fetch().open(encoding="utf-8") as file:
        names = {int(row["lang_nr"]): row["lang_name"] for row in csv.DictReader(file)}
    positions = chip_positions()
    stimuli = positions[terms["chip"].to_numpy() - 1]
    counts, _ = count_answers(terms["language"] - 1, stimuli, terms["term"].cat.codes, 1.0, len(positions))
    return PublishedReference("wcs", tuple(names[number] for number in sorted(names)), _frequencies(counts))


@cache
def _read_marjieh(name: str, file: downloads.DataFile) -> Reference:
    """The file has a row for each chip: its `order` in the grid, and a list of `answers`."""
    table = NamingTable(file.fetch(), name=name)
    reference = read_answers(table, WCSColors().geometry).by_system()
    return PublishedReference(
        name, reference.names, reference.encoders, words=reference.words, notes=reference.notes
    )


@cache
def _read_chen2023() -> Reference:
    """The file has a row for each language, with the number of its word under each meaning's id."""
    sheet = read_sheet(downloads.CHEN_LANGUAGES.fetch(), ["Language"])
    labels = sheet.numbers(Demonstratives().ids).astype(np.intp)
    return PublishedReference("chen2023", tuple(sheet.texts("Language")), np.eye(labels.max() + 1)[labels])


@cache
def _read_carr2020() -> Reference:
    people = [
        (chain["chain_id"], generation["generation_number"], generation["productions"])
        for chain in json.loads(downloads.CARR_CHAINS.fetch().read_bytes())["chains"]
        for generation in chain["generations"]
    ]
    chains, generations, labels = map(np.array, zip(*people, strict=True))
    names = tuple(f"chain {chain} generation {generation}" for chain, generation, _ in people)
    return PublishedReference("carr2020", names, np.eye(labels.max() + 1)[labels], chains, generations)


PUBLISHED = {
    "wcs": Publication(
        WCSColors, _read_wcs, "WCS languages", Description("the WCS languages", sources=[WCS_DATA_ARCHIVE])
    ),
    "marjieh2024": Publication(
        WCSColors,
        partial(_read_marjieh, "marjieh2024", downloads.MARJIEH_ENGLISH),
        "marjieh2024 (substitute for English)",
        Description(
            "the English naming data of Marjieh et al. (2024), a substitute for the paper's English",
            departures=[
                "marjieh2024 is a substitute for the paper's English data (Lindsey and Brown 2014), which is "
                "not public. It is noisier, and alignments with it are not the paper's."
            ],
            sources=[MARJIEH_2024],
        ),
    ),
    "marjieh2024_ru": Publication(
        WCSColors,
        partial(_read_marjieh, "marjieh2024_ru", downloads.MARJIEH_RUSSIAN),
        "Russian (Marjieh et al. 2024)",
        Description(
            "the Russian naming data of Marjieh et al. (2024)",
            departures=["The paper has no comparison with the Russian speakers of Marjieh et al. (2024)."],
            sources=[MARJIEH_2024],
        ),
    ),
    "chen2023": Publication(
        Demonstratives,
        _read_chen2023,
        "Languages (Chen et al. 2023)",
        Description("the demonstratives of the 220 languages of Chen et al. (2023)", sources=[CHEN_2023]),
    ),
    "carr2020": Publication(
        ShepardCircles,
        _read_carr2020,
        "Human chains (Carr et al. 2020)",
        Description(
            "the last generations of the human chains of Carr et al. (2020)",
            departures=["The paper has no comparison with the human chains of Carr et al. (2020)."],
            sources=[CARR_2020],
        ),
    ),
}
