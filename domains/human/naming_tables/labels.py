"""The answers in a table's label cells: one word, a list of words, or none."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from attrs import frozen

from domains.errors import InputError, listed
from domains.human.naming_tables.lists import answers_in, refuse_unreadable_lists
from domains.human.naming_tables.options import SAME_OPTIONS, option
from domains.sheets import Column, Sheet, composed, visible
from domains.stimuli import Integers

_SEPARATOR = re.compile(r"\s*[,;|]\s*")
# Only the capitals NA are suspect, since "na" is an ordinary syllable.
_LIKELY_MISSING_MARK = re.compile(
    r"NA|[*?._\-\u2013\u2014]+|-9+|#[A-Z/0]+[!?]?"
    r"|(?i:n/a|n\.a\.|<na>|nan|null|none|error|invalid|missing|no[ _](response|answer)|don.?t know"
    r"|timed?[ _-]?out|skip(ped)?|unanswered|refused|undefined|d/k|n/r)"
)
# Each of these marks is suspect only where most of the other words lack its form: numbers, or short codes.
_MARKS_UNLESS_USUAL = {r"9{2,}": r"\d+", r"DK|NR": r"[A-Z]{1,3}"}


@frozen(eq=False)
class Labels:
    """The answers that are words, with the sheet's row for each, and how many others were skipped."""

    words: Column
    rows: Integers
    blank: int
    marked_missing: int


def read_labels(sheet: Sheet, column_names: Sequence[str], missing_marks: Sequence[str] | None) -> Labels:
    """Read the label columns. A word that looks like a mark for no answer is refused, unless it is settled.

    Being among the `missing_marks` settles it. So does "" among them, which says that there are no others.
    """
    columns = [sheet.column(name) for name in column_names]
    for column in columns:
        refuse_unreadable_lists(sheet, column)
    answers, rows = _all_answers(columns)
    marks = {_as_mark(visible(composed(mark))) for mark in missing_marks or ()}
    if missing_marks is None or (marks and "" not in marks):
        _refuse_likely_missing_marks(sheet, column_names, answers, marks)
    is_blank = answers.where(lambda word: not word)
    is_marked = answers.where(lambda word: word and _as_mark(word) in marks)
    kept = np.flatnonzero(~(is_blank | is_marked))
    if not len(kept):
        raise InputError(f"{sheet.name} holds no labels in {listed(map(repr, column_names))}.")
    words = answers.take(kept)
    _refuse_unmarked_lists(sheet, words.values)
    if len(column_names) > 1 and all(re.fullmatch(r"[\d.,]+", word) for word in words.values):
        raise InputError(
            f"{sheet.name} has only numbers under its several label columns, which may be labels or counts. "
            "Give it the columns stimulus, label and, for counts, count."
        )
    return Labels(words, rows[kept], int(is_blank.sum()), int(is_marked.sum()))


def _all_answers(columns: Sequence[Column]) -> tuple[Column, Integers]:
    """Every answer in these columns, as one long column, and the row that each came from."""
    texts: list[str] = []
    positions, rows = [], []
    for column in columns:
        lists = answers_in(column)
        lengths = np.array([len(answers) for answers in lists])
        starts = len(texts) + lengths.cumsum() - lengths  # where each value's answers begin in `texts`
        texts += [answer for answers in lists for answer in answers]
        per_row = lengths[column.codes]
        row = np.repeat(np.arange(len(per_row)), per_row)
        place_in_list = np.arange(len(row)) - (per_row.cumsum() - per_row)[row]
        positions.append(starts[column.codes[row]] + place_in_list)
        rows.append(row)
    return Column.of_cells("label", texts).take(np.concatenate(positions)), np.concatenate(rows)


def _as_mark(word: str) -> str:
    """pandas writes -99 as -99.0 in a column of numbers that has a blank."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", word)


def _is_likely_missing_mark(word: str, words: Sequence[str]) -> bool:
    for mark, form in _MARKS_UNLESS_USUAL.items():
        if re.fullmatch(mark, word):
            others = [other for other in words if other and not re.fullmatch(mark, other)]
            return 2 * sum(bool(re.fullmatch(form, other)) for other in others) < len(others)
    return bool(_LIKELY_MISSING_MARK.fullmatch(word))


def _refuse_likely_missing_marks(
    sheet: Sheet, column_names: Sequence[str], answers: Column, named: set[str]
) -> None:
    answers = answers.mapped(_as_mark)
    counts = Counter(dict(zip(answers.values, np.bincount(answers.codes).tolist(), strict=True)))
    # The World Color Survey writes * for no answer, and has NA and ? among its words.
    settled = named | {"NA", "?"} if "*" in named else named
    marks = [
        word
        for word, _ in counts.most_common()
        if word not in settled and _is_likely_missing_mark(word, answers.values)
    ]
    if marks:
        raise InputError(
            f"{sheet.name}: the column {listed(map(repr, column_names), 3)} has "
            f"{listed(f'{mark!r} ({counts[mark]:,} times)' for mark in marks)}, which may be a word or may "
            f"stand for no answer. Name each mark for no answer, as in {option('missing', marks[0])}, "
            f'and add --missing "" if the others are words. {SAME_OPTIONS}'
        )


def _refuse_unmarked_lists(sheet: Sheet, words: Sequence[str]) -> None:
    """Refuse a word such as "ka, po" if each of its parts is also found elsewhere."""
    parts_of = {word: [part for part in _SEPARATOR.split(word) if part] for word in words}
    uses = Counter(part for parts in parts_of.values() for part in parts)
    for word, parts in parts_of.items():
        if len(parts) > 1 and all(uses[part] > 1 for part in parts):
            raise InputError(
                f"{sheet.name} has the label {word!r}, which may be one word or several answers. "
                f"Write several as [{', '.join(parts)}], or in a row each, and one word without that mark."
            )
