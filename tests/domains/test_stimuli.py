"""The built-in domains, and how stimuli are shown."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from domains import InputError, ShepardCircles, Transform, WCSColors, munsell
from domains.colors import CHIPS
from domains.stimuli import format_numbers
from tests.learners import Line


@pytest.mark.filterwarnings("ignore:Conversion from CIE-LAB")
def test_the_shipped_chips_are_what_the_script_computes():
    options = np.get_printoptions()
    assert munsell.table() == CHIPS.read_text()
    assert np.get_printoptions() == options


def test_the_chips_match_the_surveys_own_table(colors, reference_folder):
    survey = pd.read_csv(reference_folder / "cnum-vhcm-lab-new.txt", sep="\t")
    survey = survey.set_index(survey["V"] + survey["H"].astype(str)).loc[list(colors.ids)]
    errors = np.sort(np.abs(survey[["L*", "a*", "b*"]].to_numpy() - colors.coordinates).max(axis=1))
    assert errors[328] < 0.0101
    assert errors[329] < 0.0601


def test_triples_are_those_printed_in_the_paper():
    stimuli = WCSColors().stimuli()
    assert stimuli.shown[stimuli.ids.index("G36")] == "[0.59395637, 0.24607302, 0.5432978]"
    for printed in (
        [0.73579176, 0.13100809, 0.20245084],
        [0.0, 0.32875953, 0.29290289],
        [0.8590007, 0.65998705, 0],
    ):
        assert np.abs(stimuli.features - printed).max(axis=1).min() < 0.001


@given(st.floats(-1e18, 1e18))
def test_numbers_print_to_eight_decimals_and_never_with_an_exponent(value):
    text = format_numbers([value])[1:-1]
    assert "e" not in text
    assert text != "-0.0"
    assert 1 <= len(text.split(".")[1]) <= 8
    assert float(text) == pytest.approx(value, abs=0.51e-8, rel=1e-15)


def test_a_rotation_moves_labels_to_the_right_and_leaves_neutrals(colors):
    source = dict(zip(colors.ids, np.array(colors.ids)[colors.rotations[4]], strict=True))
    assert [source[chip] for chip in ("C6", "C5", "I2", "A0", "E0")] == ["C1", "C40", "I37", "A0", "E0"]


def test_a_colour_picture_is_a_square_of_that_colour():
    stimulus = WCSColors("image").stimuli().items[100]
    pixels = np.asarray(stimulus.shown.image())
    assert pixels.shape[0] == pixels.shape[1]
    assert np.abs(pixels / 255 - stimulus.features).max() <= 0.5 / 255


@pytest.mark.parametrize(("angle", "radius"), [(0, 7), (5, 3), (7, 1)])
def test_a_circle_has_its_radius_and_its_spoke(angle, radius):
    ink = 1 - np.asarray(ShepardCircles().stimuli().items[8 * angle + radius].shown.image())[:, :, 0] / 255
    y, x = np.indices(ink.shape) - 239.5
    distance, pixels = np.hypot(x, y), 25 * (radius + 1)
    assert distance[ink > 0.5].max() == pytest.approx(pixels + 1, abs=0.3)
    assert ink.sum() == pytest.approx(2 * pixels * (2 * np.pi + 1), rel=0.02)
    spoke = ink * (distance < pixels - 3)
    direction = np.arctan2((spoke * y).sum(), (spoke * x).sum()) % (2 * np.pi)
    assert direction == pytest.approx(2.5656 + 0.4488 * angle, abs=0.01)


def test_a_transform_changes_what_is_shown_and_not_the_coordinates():
    domain = WCSColors()
    plain = domain.stimuli()
    moved = domain.stimuli(transform=Transform(permute=(2, 0, 1), scale=255, offset=(0, 0, 1)))
    red, green, blue = plain.features[242]
    assert moved.shown[242] == format_numbers([255 * blue, 255 * red, 255 * green + 1])
    assert np.array_equal(moved.coordinates, plain.coordinates)
    turned = domain.stimuli(transform=Transform(rotate=40)).features
    assert np.allclose(pdist(turned), pdist(plain.features))
    assert (np.abs(turned - plain.features).mean(axis=0) > 0.05).all()
    assert np.allclose(Transform(rotate=90)(np.array([[1.0, 0], [-1, 0]])), [[0, 1], [0, -1]])


@pytest.mark.parametrize(
    ("show", "transform", "message"),
    [
        ("image", Transform(scale=2), "cannot go with"),
        ("srgb", Transform(permute=(0, 1, 1)), "each of 0 to 2 once"),
        ("srgb", Transform(scale=(1, 2)), "one number or 3"),
        ("rgb", None, "Did you mean 'srgb'"),
    ],
)
def test_an_impossible_presentation_is_refused(show, transform, message):
    with pytest.raises(InputError, match=message):
        WCSColors().stimuli(show, transform)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("ids", ["a", "b", "a"], "repeat: a"),
        ("ids", range(3001), "3,000"),
        ("coordinates", [1, 2], r"shape \(3,"),
        ("coordinates", [1, 2, np.nan], "finite"),
        ("grid", [[0, 0], [0, 1], [0, 1]], "its own row and column"),
        ("similarity", 1 - np.eye(3), "looks like distances"),
        ("similarity", -np.eye(3), "no negative"),
    ],
)
def test_a_users_domain_is_checked(name, value, message):
    domain = Line(3)
    setattr(domain, name, value)
    with pytest.raises(InputError, match=message):
        domain.stimuli()
