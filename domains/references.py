"""Human data to score against: published references, users' own, and need distributions."""

import csv
import json
import re
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from domains import data
from domains.base import Geometry
from domains.colors import WCSColors
from domains.errors import InputError, listed, unknown
from domains.naming import Reference, chip_codes, locate, read_naming_table, tally
from domains.sheets import read_sheet
from domains.stimuli import Floats, Integers

NEEDS = ("published", "uniform", "domain")


def _chip_positions() -> Integers:
    """The place in grid order of chip numbers 1 to 330."""
    position = {id_: index for index, id_ in enumerate(WCSColors().ids)}
    return np.array([position[code] for _, code in sorted(chip_codes().items())])


def _frequencies(table: Floats) -> Floats:
    """Normalise counts (S, n, w). A stimulus that nobody named takes its system's pooled frequencies."""
    table = np.where(table.any(axis=2, keepdims=True), table, table.sum(axis=1, keepdims=True))
    return table / table.sum(axis=2, keepdims=True)


@cache
def _wcs() -> Reference:
    import pandas as pd

    with zipfile.ZipFile(data.WCS_ARCHIVE.fetch()) as archive:
        # "NA" is a word in 16 languages, and "*" is no response.
        terms = pd.read_csv(
            archive.open("WCS-Data-20110316/term.txt"),
            sep="\t",
            names=["language", "speaker", "chip", "term"],
            dtype={"term": "category"},
            na_filter=False,
        )
    terms = terms[terms["term"] != "*"]
    with data.WCS_LANGUAGES.fetch().open(encoding="utf-8") as file:
        names = {int(row["lang_nr"]): row["lang_name"] for row in csv.DictReader(file)}
    positions = _chip_positions()
    stimuli = positions[terms["chip"].to_numpy() - 1]
    table, _ = tally(terms["language"] - 1, stimuli, terms["term"].cat.codes, 1.0, len(positions))
    return Reference("wcs", tuple(names[number] for number in sorted(names)), _frequencies(table))


@cache
def _marjieh2024() -> Reference:
    with data.MARJIEH_ENGLISH.fetch().open(encoding="utf-8") as file:
        answers = [re.findall(r"'([^']+)'", row["answers"]) for row in csv.DictReader(file)]
    stimuli = [index for index, words in enumerate(answers) for _ in words]
    labels = [word for words in answers for word in words]
    table, _ = tally([0] * len(labels), stimuli, labels, 1.0, len(answers))
    return Reference("marjieh2024", ("marjieh2024",), _frequencies(table))


@cache
def _carr2020() -> Reference:
    people = [
        (chain["chain_id"], generation["generation_number"], generation["productions"])
        for chain in json.loads(data.CARR_CHAINS.fetch().read_bytes())["chains"]
        for generation in chain["generations"]
    ]
    chains, generations, labels = map(np.array, zip(*people, strict=True))
    names = tuple(f"chain {chain} generation {generation}" for chain, generation, _ in people)
    return Reference("carr2020", names, np.eye(labels.max() + 1)[labels], chains, generations)


PUBLISHED: dict[str, tuple[str, Callable[[], Reference]]] = {
    "wcs": ("wcs", _wcs),
    "marjieh2024": ("wcs", _marjieh2024),
    "carr2020": ("shepard", _carr2020),
}


def _is_path(source: str | Path) -> bool:
    return not isinstance(source, str) or bool(Path(source).suffix) or Path(source).is_file()


def load_reference(source: str | Path, geometry: Geometry) -> Reference:
    """Load a published reference by name, or a naming table by path."""
    if isinstance(source, str) and source in PUBLISHED:
        kind, load = PUBLISHED[source]
        if kind != geometry.kind:
            raise InputError(
                f"The reference {source!r} belongs to the domain {kind!r}, not {geometry.kind!r}."
            )
        return load()
    if not _is_path(source):
        raise InputError(f"{unknown('reference', source, PUBLISHED)} Or give the path of a naming table.")
    return read_naming_table(source, geometry)


def need_of(geometry: Geometry, source: str | Path) -> Floats:
    """The need distribution (n,): one of `NEEDS`, or the path of a table of `stimulus, need`."""
    weights = np.ones(len(geometry.ids))
    if source == "published":
        if geometry.kind != "wcs":
            raise InputError('need = "published" is the prior for colour, and fits no other domain.')
        weights[_chip_positions()] = np.load(data.COLOR_NEED.fetch())[:, 0]
    elif source == "domain":
        if geometry.weights is None:
            raise InputError('need = "domain" takes the need column of a table domain, and there is none.')
        weights = geometry.weights
    elif source != "uniform":
        if not _is_path(source):
            raise InputError(f"{unknown('need', source, NEEDS)} Or give the path of a table.")
        sheet = read_sheet(Path(source), ["stimulus", "need"])
        stimuli = locate(sheet.texts("stimulus"), geometry, sheet.path)
        if (wrong := np.bincount(stimuli, minlength=len(weights)) != 1).any():
            ids = listed(np.array(geometry.ids)[wrong])
            raise InputError(f"{source} must have one row a stimulus, and has none or several for {ids}.")
        weights[stimuli] = sheet.numbers(["need"])[:, 0]
    if (weights < 0).any() or not 0 < weights.sum() < np.inf:
        raise InputError("A need is never negative, and at least one stimulus has some.")
    return weights / weights.sum()
