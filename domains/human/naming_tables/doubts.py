"""Refuse a naming table that could be read in two ways, and name the option that settles it."""

import re
from collections.abc import Sequence

import numpy as np

from domains.base import Geometry
from domains.errors import InputError
from domains.human.naming_tables.options import SAME_OPTIONS, option
from domains.human.naming_tables.roles import USUAL_HEADERS
from domains.sheets import Column, Sheet, fold
from domains.sheets.text import NUMBER, REMARK_HEADERS, ROW_NUMBER_HEADERS
from domains.stimuli import Floats, Integers

REPEAT_HEADERS = (
    r"(trial|repeat|repetition|rep|replicate|sample|draw|attempt|block|order|position|rater|annotator|worker)"
    r"(_?(id|index|number|num|nr|no))?"
)
GROUP_HEADERS = r"(group|condition|dialect|variety|community|population|agent|model)(_(id|name|code))?"
GENERATION_HEADERS = r"(gen|generations?|iter|iteration|round|step|wave)(_?(id|index|number|num|nr|no))?"
STIMULUS_HEADERS = (
    r"((stimulus|chip|grid|munsell|mun|lab)_?)?(hue|value|chroma|lightness|saturation|row|col|column"
    r"|size|angle|distance|orientation|[vhclabrgxyz]\*?)(_?(coordinate|coord|position))?"
)
CLDF_KEYS = {"language_id", "parameter_id", "form"}
CLDF_DETAILS = {"id", "local_id", "value", "segments", "source", "cognacy", "loan", "graphemes", "profile"}


def sort_further_columns(
    sheet: Sheet, further: Sequence[Column], roles: dict[str, list[str]], systems: Integers, stimuli: Integers
) -> tuple[list[str], list[str]]:
    """Sort the columns that have no role into (pooled, left), or refuse those that could change a score.

    None of them is empty. `systems` and `stimuli` give each row's system and stimulus, as positions.
    """
    is_cldf = {fold(column.name) for column in sheet.columns} >= CLDF_KEYS
    questions = systems * (stimuli.max() + 1) + stimuli  # the same for all answers of a system to a stimulus
    labels = sheet.column(roles["label"][0])
    pooled, left, doubts = [], [], []
    for column in further:
        name = fold(column.name)
        is_remark = re.fullmatch(REMARK_HEADERS, name) or (is_cldf and name in CLDF_DETAILS)
        if is_remark or not _varies(column.codes, systems) or _numbers_the_rows(column):
            left.append(column.name)
        elif _names_speakers_or_repeats(name, has_generations="generation" in roles):
            pooled.append(column.name)
        elif re.fullmatch(f"{GROUP_HEADERS}|{USUAL_HEADERS['system']}", name) or _heads_blocks(column):
            doubts.append(_doubt(column, roles, could_weigh=False))
        elif not _varies(column.codes, questions) and _describes_stimuli(column, systems, stimuli):
            left.append(column.name)
        elif "count" not in roles and _varies(column.codes, questions) and _holds_numbers(column):
            doubts.append(_doubt(column, roles, could_weigh=True))
        elif _could_split(column, stimuli, labels):
            doubts.append(_doubt(column, roles, could_weigh=False))
        else:
            left.append(column.name)
    if doubts:
        if {"agent", "phase"} <= {column.name for column in sheet.columns}:
            doubts.insert(0, "If these are the trials of a run, score the run's folder instead.")
        raise InputError(f"{sheet.name} can be read in more than one way. {' '.join(doubts)} {SAME_OPTIONS}")
    return pooled, left


def _doubt(column: Column, roles: dict[str, list[str]], could_weigh: bool) -> str:
    readings = []
    suggests_generations = "chain" in roles or re.fullmatch(GENERATION_HEADERS, fold(column.name))
    if "generation" not in roles and suggests_generations and _holds_numbers(column):
        readings.append(f"number the generations of a chain ({option('generation', column.name)})")
    if could_weigh:
        readings.append(f"weigh the rows ({option('count', column.name)})")
    readings.append(f"split the rows into systems ({option('system', column.name)})")
    return (
        f"The column {column.name!r} could {', or '.join(readings)}; "
        f"to add its rows together, give {option('pool', column.name)}."
    )


def _varies(values: Integers, groups: Integers) -> bool:
    """Whether there are two different values within any one group. Both arrays have an entry for each row."""
    value_of_group = np.empty(groups.max() + 1, np.intp)
    value_of_group[groups] = values
    return bool((value_of_group[groups] != values).any())


def _numbers_the_rows(column: Column) -> bool:
    has_no_repeat = len(column.values) == len(column.codes)
    return has_no_repeat and bool(re.fullmatch(ROW_NUMBER_HEADERS, fold(column.name)))


def _names_speakers_or_repeats(name: str, has_generations: bool) -> bool:
    if has_generations and name.startswith("replicate"):
        return False  # beside generations, a replicate is a chain
    return bool(re.fullmatch(f"{USUAL_HEADERS['speaker']}|{REPEAT_HEADERS}", name))


def _heads_blocks(column: Column) -> bool:
    """Whether each value stands once, with blanks below it, as a group's name does in merged cells."""
    has_text = column.where(bool)
    return bool(has_text[0]) and has_text.sum() == len(column.values) - 1 > 1 and "" in column.values


def _describes_stimuli(column: Column, systems: Integers, stimuli: Integers) -> bool:
    """Whether a column with one value for each stimulus of a system is plainly about the stimuli.

    Otherwise its values may be groups that named different stimuli.
    """
    if re.fullmatch(STIMULUS_HEADERS, fold(column.name)):
        return True
    if _varies(systems, stimuli) and not _varies(column.codes, stimuli):
        return True  # several systems agree on it
    if _holds_numbers(column) and not all(value.isdecimal() for value in column.values):
        return True  # a measurement, such as -0.5, is no group's name
    values = len(column.values)
    stimuli_of_value = np.bincount(np.unique(stimuli * values + column.codes) % values)
    return bool(np.mean(stimuli_of_value[column.codes] == 1) > 0.5)  # most values belong to one stimulus


def _holds_numbers(column: Column) -> bool:
    """Whether most cells are numbers, also as in "90 %" or "1 200". The others may be marks such as NA."""
    is_number = column.where(lambda cell: NUMBER.fullmatch(re.sub(r"[\s%',.]", "", cell)))
    return bool(is_number[column.where(bool)].mean() > 0.5)


def _could_split(column: Column, stimuli: Integers, labels: Column) -> bool:
    """Whether a value of the column could be a system: it has several stimuli, and is no gloss of a label."""
    has_text = np.flatnonzero(column.where(bool))
    values = column.codes[has_text]
    covers_several = _varies(stimuli[has_text], values)
    return covers_several and _varies(labels.codes[has_text], values)


def is_far_more_coherent(other: Integers, read: Integers, words: Integers, geometry: Geometry) -> bool:
    """Whether the answers make far better colour categories if their chips are `other`, and not `read`.

    All three arrays have an entry for each answer. `words` numbers each word of each system.
    """
    assert geometry.coordinates is not None
    # Among few chips, a wrong order can look coherent by chance.
    margin = max(0.15, 8 / np.count_nonzero(np.bincount(read)))
    points = geometry.coordinates
    return _variance_explained(points[other], words) - _variance_explained(points[read], words) > margin


def _variance_explained(points: Floats, words: Integers) -> float:
    """The share of the variance of `points` (answers, d) that lies between words."""
    centred = points - points.mean(axis=0)
    sizes = np.maximum(np.bincount(words), 1)
    between = sum((np.bincount(words, axis) ** 2 / sizes).sum() for axis in centred.T)
    return float(between / max((centred**2).sum(), 1e-12))
