"""People who named only some stimuli keep the scores that `score` gives, and are never dropped in silence."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simulation import Scoring, reporting, score
from simulation.reporting import gallery, references
from simulation.reporting.browser.data import browser_data
from simulation.reporting.comparison import Comparison


@pytest.fixture(scope="module")
def scored(partial_people, tiles):
    """The tables of `score` for the chains (A0 A1 A2 B0 B1 B2 C0 C1) and for the languages."""
    return [score(each, tiles(), Scoring(references=partial_people)) for each in partial_people]


def points(ax, label):
    [line] = [each for each in ax.lines if each.get_label() == label]
    return line.get_xydata()


def small_print(ax):
    return " ".join(ax.figure.get_supxlabel().split())


def test_the_table_has_a_row_for_each_set_of_stimuli(beside_partial_people, scored):
    lab, field = scored
    expected = {
        "lab (chain B, chain C), on 16 of 16 stimuli": lab.loc[[5, 7]],
        "lab (chain A), on 15 of 16 stimuli": lab.loc[[2]],
        "field (North, South), on 8 of 16 stimuli": field.loc[[0, 1]],
        "field (West), on 9 of 16 stimuli": field.loc[[2]],
    }
    rows = dict(row for each in Comparison.of(beside_partial_people).people for row in each.final_summaries)
    assert list(rows) == list(expected)
    names = ["complexity", "efficiency_loss", "lab_alignment", "field_alignment"]
    for title, systems in expected.items():
        assert rows[title]["chains"] == len(systems)
        assert list(rows[title][names]) == pytest.approx(list(systems[names].mean()))


def test_no_earlier_generation_stands_in_for_a_partial_last_one(beside_partial_people, scored):
    lab = scored[0]
    complexity, error = reporting.plot_curves(
        beside_partial_people, scores=["complexity", "transmission_error"]
    )
    means = [lab.complexity[systems].mean() for systems in ([0, 3, 6], [1, 7], [5, 7])]
    assert_allclose(points(complexity, "lab")[:, 1], means)
    assert points(error, "lab")[2, 1] == pytest.approx(lab.transmission_error[5])
    plane = reporting.plot_plane(beside_partial_people)
    assert_allclose(points(plane, "lab"), lab.loc[[5, 7], ["complexity", "accuracy"]])


@pytest.mark.parametrize("figure", ["plane", "trajectories", "curves", "rotations"])
def test_each_figure_names_the_people_that_it_leaves_out(beside_partial_people, figure):
    note = small_print(np.ravel(getattr(reporting, f"plot_{figure}")(beside_partial_people))[0])
    assert "left out of lab for naming only some stimuli: chain A generation 2" in note
    assert ("chain B generation 1" in note) == (figure in ("trajectories", "curves"))
    assert "North, South, West" in note


def test_sets_past_the_limit_are_named_and_not_scored(beside_partial_people, monkeypatch):
    monkeypatch.setattr(references, "MOST_PARTIAL_SETS", 1)
    comparison = Comparison.of(beside_partial_people)
    lab, field = comparison.people
    assert (len(lab.final_summaries), lab.unscored_note) == (2, "")
    assert [row["chains"] for _, row in field.final_summaries] == [2]
    assert "leaves out West" in field.unscored_note
    west = browser_data(comparison)["people"][1]["chains"][2]
    assert (set(west["scores"][0]), west["collapsed"]) == ({None}, [None])
    assert "at most" in west["partial"][0]


def test_the_methods_and_captions_say_which_people_were_used(beside_partial_people):
    paragraph = reporting.methods_of(beside_partial_people).paragraph
    assert "In lab, 1 of 3 systems named only some stimuli. Alignment with such a system used" in paragraph
    captions = {
        each.name: each.caption for each in gallery.plan_figures(Comparison.of(beside_partial_people))
    }
    assert "however many words they had" in captions["curves-largest-vocabulary"]
