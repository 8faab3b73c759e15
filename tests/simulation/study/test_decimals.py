"""`wording.decimals` rounds what a language model reads, and nothing else."""

import re

import pytest

from agents import NearestNeighborAgent, Wording
from domains import InputError, ShepardCircles, Transform, WCSColors
from simulation import Naming, Scoring, Study, plan, run
from simulation.reporting.text.departures import departures
from tests.learners import Line, Reader, quick, small_study

OFFLINE = {"scoring": Scoring(need="uniform", references=[])}


def _study(reader, domain=None, generations=1):
    agents = {"reader": reader, "nn": NearestNeighborAgent()}
    domain = domain or ShepardCircles(show="numbers")
    return small_study(agents, domain, OFFLINE, vocabulary_sizes=[2], replicates=1, generations=generations)


@pytest.mark.parametrize(
    ("decimals", "shown"),
    [(8, "[0.59395637, 0.24607302, 0.5432978]"), (2, "[0.59, 0.25, 0.54]"), (0, "[1, 0, 1]")],
)
def test_the_papers_chip_is_rounded(decimals, shown):
    stimuli = WCSColors().stimuli(decimals=decimals)
    assert stimuli.shown[stimuli.ids.index("G36")] == shown
    assert (stimuli.features == WCSColors().stimuli().features).all()


def test_rounded_prompts_are_sent_rebuilt_resumed_and_reported(tmp_path):
    reader = Reader(wording=Wording(decimals=1))
    quick(_study(reader), tmp_path)
    results = quick(_study(reader, generations=2), tmp_path)
    assert [row["messages"] for row in results.prompts()] == list(reader.sent.values())
    text = " ".join(message.text for messages in reader.sent.values() for message in messages)
    assert {len(digits) for digits in re.findall(r"\d\.(\d+)", text)} == {1}
    assert sum("decimals" in sentence for sentence in departures(results)) == 1
    with pytest.raises(InputError, match=r"wording\.decimals: 1 -> 2"):
        quick(_study(Reader(wording=Wording(decimals=2))), tmp_path)


@pytest.mark.parametrize("decimals", [-1, 9, 1.0, True, "1"])
def test_a_bad_number_of_decimals_is_refused(decimals):
    with pytest.raises(InputError, match="whole number from 0 to 8"):
        Wording(decimals=decimals)


def test_pictures_cannot_be_rounded():
    with pytest.raises(InputError, match="cannot go with show = 'image'"):
        plan(_study(Reader(wording=Wording(decimals=1)), ShepardCircles()))


@pytest.mark.parametrize(("decimals", "is_noted"), [(1, True), (3, False)])
def test_a_plan_notes_stimuli_that_look_alike(decimals, is_noted):
    agents = {"reader": Reader(wording=Wording(decimals=decimals))}
    notes = plan(Study(domain=WCSColors(), agents=agents, naming=Naming(), **OFFLINE)).notes
    assert any("cannot tell some apart" in note for note in notes) == is_noted


@pytest.mark.parametrize(("decimals", "scale"), [(0, 0.01), (8, 1e-12)])
def test_rounding_that_makes_all_stimuli_alike_is_refused_before_any_trial(tmp_path, decimals, scale):
    reader = Reader(wording=Wording(decimals=decimals))
    reader.transform = Transform(scale=scale)
    with pytest.raises(InputError, match="20 stimuli all look the same"):
        quick(_study(reader, Line()), tmp_path)
    assert not reader.sent


@pytest.mark.parametrize(("scale", "is_noted"), [(1e-9, True), (1e-8, False), (0, False)])
def test_a_run_says_when_the_default_decimals_make_stimuli_alike(tmp_path, capsys, scale, is_noted):
    reader = Reader()
    reader.transform = Transform(scale=scale)
    run(_study(reader, Line()), tmp_path, report=False)
    assert ("cannot tell some apart" in capsys.readouterr().err) == is_noted
