"""Read a naming table into answers, step by step, and say how it was read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from domains.base import Geometry
from domains.colors import WCSColors
from domains.errors import InputError, listed, refuse_near_duplicates
from domains.human.downloads import WCS_ARCHIVE
from domains.human.naming_tables.answers import NamingAnswers
from domains.human.naming_tables.doubts import is_far_more_coherent, sort_further_columns
from domains.human.naming_tables.labels import Labels, read_labels
from domains.human.naming_tables.options import SAME_OPTIONS, NamingTable, option
from domains.human.naming_tables.roles import read_with_roles
from domains.human.stimulus_names import chip_positions, find_places, find_stimuli, whole_number
from domains.sheets import Column, Sheet, fold, visible
from domains.stimuli import Floats, Integers

COMMONEST_WORDS_SHOWN = 8


def read_answers(table: NamingTable, geometry: Geometry) -> NamingAnswers:
    """Read a naming table for a domain, or refuse it with the cause."""
    sheet, roles = read_with_roles(table)
    labels = read_labels(sheet, roles["label"], table.missing_marks)
    # From here on the sheet has only the rows with an answer, and `rows` gives each answer's row in it.
    has_answer = np.bincount(labels.rows, minlength=len(sheet)) > 0
    left_out = _groups_without_answers(sheet, roles, has_answer)
    sheet, rows = sheet.take(np.flatnonzero(has_answer)), (has_answer.cumsum() - 1)[labels.rows]

    stimuli = _stimuli(sheet, roles, geometry)
    counts = _counts(sheet, roles)
    systems, names, chains, generations = _systems(sheet, roles, table.title)
    size = len(geometry.ids)
    named = np.bincount(np.unique((systems * size + stimuli)[counts > 0]) // size, minlength=len(names))
    if too_small := [repr(name) for name, count in zip(names, named, strict=True) if count < 2]:
        raise InputError(f"{sheet.name}: a system names at least two stimuli, unlike {listed(too_small)}.")

    pooled = [sheet.column(name).name for name in table.pooled_columns]
    spoken_for = pooled + [name for column_names in roles.values() for name in column_names]
    further = [column for column in sheet.columns if column.name not in spoken_for and column.values != [""]]
    vocabulary = labels.words.values
    pairs, own_words = np.unique(systems[rows] * len(vocabulary) + labels.words.codes, return_inverse=True)
    if "order" in roles and "order" not in table.columns:
        for column in further:
            _refuse_other_stimulus_column(sheet, column.take(rows), stimuli[rows], own_words, geometry)
    also_pooled, left = sort_further_columns(sheet, further, roles, systems, stimuli)

    used = [(pair // len(vocabulary), vocabulary[pair % len(vocabulary)]) for pair in pairs.tolist()]
    refuse_near_duplicates(sheet.name, "labels", used)
    if geometry.kind == WCSColors.kind:
        _refuse_other_chip_order(sheet, roles, table, stimuli[rows], own_words, geometry)

    return NamingAnswers(
        name=table.title,
        domain_size=size,
        system_names=names,
        systems=systems[rows],
        stimuli=stimuli[rows],
        words=labels.words,
        counts=counts[rows],
        speakers=sheet.column(roles["speaker"][0]).mapped(visible).take(rows) if "speaker" in roles else None,
        chains=chains,
        generations=generations,
        notes=_notes(roles, pooled + also_pooled, left, labels, counts[rows], int(named.sum())) + left_out,
        assumed_encoding=sheet.assumed_encoding,
    )


def _groups_without_answers(
    sheet: Sheet, roles: dict[str, list[str]], has_answer: NDArray[np.bool_]
) -> tuple[str, ...]:
    """A note that names the systems whose every answer is blank or missing, if there are any."""
    parts = [sheet.column(name) for role in ("system", "chain", "generation") for name in roles.get(role, [])]
    if not parts or has_answer.all():
        return ()
    groups = _joined(parts)
    answered = set(groups.take(np.flatnonzero(has_answer)).values)
    silent = [repr(name) for name in groups.values if name not in answered and name.strip(" /")]
    return (f"Systems left out, because they have no answer: {listed(silent)}.",) if silent else ()


def _stimuli(sheet: Sheet, roles: dict[str, list[str]], geometry: Geometry) -> Integers:
    """Each row's stimulus, as its position in the domain."""
    role, find = ("order", find_places) if "order" in roles else ("stimulus", find_stimuli)
    column = sheet.filled(roles[role][0])
    return find(column.values, geometry, sheet.name)[column.codes]


def _counts(sheet: Sheet, roles: dict[str, list[str]]) -> Floats:
    if "count" not in roles:
        return np.ones(len(sheet))
    counts = sheet.numbers(roles["count"])[:, 0]
    if (is_wrong := ~np.isfinite(counts) | (counts < 0)).any():
        raise InputError(f"{sheet.name}, line {sheet.lines[is_wrong.argmax()]}: a count must be 0 or more.")
    return counts


def _systems(
    sheet: Sheet, roles: dict[str, list[str]], title: str
) -> tuple[Integers, tuple[str, ...], Any, Integers | None]:
    """Each row's system, the systems' names and, for human chains, each system's chain and generation."""
    parts = [sheet.filled(name).mapped(visible) for name in roles.get("system", []) + roles.get("chain", [])]
    for column in parts:
        refuse_near_duplicates(sheet.name, "systems", [("", value) for value in column.values])
    group = _joined(parts) if parts else Column("", [title], np.zeros(len(sheet), np.intp))
    if "generation" not in roles:
        return group.codes, tuple(group.values), None, None

    column = sheet.filled(roles["generation"][0])
    for value in column.values:
        if whole_number(value) is None:
            raise InputError(
                f"{sheet.place_of(column, value)}: the generation {value!r} is not a whole number."
            )
    generation_of_row = np.array([whole_number(value) for value in column.values])[column.codes]
    # Sorting these keys lays the chains end to end, each in the order of its generations.
    span = generation_of_row.max() + 1
    keys, systems = np.unique(group.codes * span + generation_of_row, return_inverse=True)
    chains, generations = np.array(group.values)[keys // span], keys % span
    names = tuple(
        f"chain {chain} generation {number}" for chain, number in zip(chains, generations, strict=True)
    )
    if all(str(whole_number(value)) == value for value in group.values):
        chains = chains.astype(np.intp)
    return systems, names, chains, generations


def _joined(columns: Sequence[Column]) -> Column:
    """One column with a value, such as "Cree / 3", for each combination of these columns' values."""
    joined = columns[0]
    for column in columns[1:]:
        pairs, codes = np.unique(joined.codes * len(column.values) + column.codes, return_inverse=True)
        firsts, seconds = np.divmod(pairs, len(column.values))
        values = [f"{joined.values[a]} / {column.values[b]}" for a, b in zip(firsts, seconds, strict=True)]
        joined = Column("", values, codes)
    return joined


def _refuse_other_stimulus_column(
    sheet: Sheet, column: Column, stimuli: Integers, words: Integers, geometry: Geometry
) -> None:
    """A column named `order` may be the order of presentation, with the stimuli named in another column."""
    are_chip_numbers = geometry.kind == WCSColors.kind and None not in map(whole_number, column.values)
    if are_chip_numbers and not WCS_ARCHIVE.is_present():
        return
    try:
        named = find_stimuli(column.values, geometry, sheet.name)[column.codes]
    except InputError:
        return  # it does not name stimuli
    if are_chip_numbers:
        # Any small numbers would pass for chips, so they must also make better sense of the answers.
        is_rival = is_far_more_coherent(named, stimuli, words, geometry)
    else:
        is_rival = (named != stimuli).any()
    if is_rival:
        raise InputError(
            f"{sheet.name}: the columns 'order' and {column.name!r} name different stimuli. Use "
            f"{option('stimulus', column.name)} or {option('order', 'order')}. {SAME_OPTIONS}"
        )


def _refuse_other_chip_order(
    sheet: Sheet,
    roles: dict[str, list[str]],
    table: NamingTable,
    stimuli: Integers,
    words: Integers,
    geometry: Geometry,
) -> None:
    """A bare number may be a chip number, or a place in grid order. Refuse the far worse reading."""
    role, other_role = ("order", "stimulus") if "order" in roles else ("stimulus", "order")
    column = sheet.column(roles[role][0])
    # To give a column the role that its header already names is to insist on it.
    user_insists = role in table.columns and fold(column.name) == role
    if user_insists or None in map(whole_number, column.values) or not WCS_ARCHIVE.is_present():
        return
    other = chip_positions()[stimuli] if role == "order" else np.argsort(chip_positions())[stimuli]
    if is_far_more_coherent(other, stimuli, words, geometry):
        readings = {"stimulus": "the survey's chip numbers", "order": "places in grid order"}
        raise InputError(
            f"{sheet.name}: the numbers in {column.name!r} make far more coherent colour categories as "
            f"{readings[other_role]} than as {readings[role]}. Read them so with "
            f"{option(other_role, column.name)}, or write grid codes such as F17. {SAME_OPTIONS}"
        )


def _notes(
    roles: dict[str, list[str]],
    pooled: list[str],
    left: list[str],
    labels: Labels,
    counts: Floats,
    questions: int,
) -> tuple[str, ...]:
    """How the table was read. `questions` counts the stimuli that each system names, over all systems."""
    totals = np.bincount(labels.words.codes, counts)
    commonest = [
        f"{labels.words.values[code]!r} ({totals[code] / totals.sum():.0%})"
        for code in np.argsort(-totals, kind="stable")[:COMMONEST_WORDS_SHOWN]
    ]
    used = [f"{role} = {listed(map(repr, names))}" for role, names in roles.items()]
    return (
        f"Answers: {totals.sum():,.10g}, or {totals.sum() / questions:,.1f} for each stimulus of a system. "
        f"Skipped: {labels.blank:,} blank, {labels.marked_missing:,} marked missing.",
        f"Words: {len(totals):,}. The commonest: {', '.join(commonest)}.",
        f"Columns used: {'; '.join(used)}.",
        f"Columns pooled: {listed(map(repr, pooled + roles.get('speaker', [])), 30) or 'none'}. "
        f"Columns left: {listed(map(repr, left), 30) or 'none'}.",
    )
