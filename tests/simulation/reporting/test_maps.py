"""Mode maps paint each stimulus by its word."""

import io

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection
from numpy.testing import assert_allclose

import metrics
from domains import TableDomain, WCSColors
from simulation import reporting
from simulation.reporting.figures.map_layout import MapLayout, srgb_of


def painted(ax, layout):
    """The colour (maps, n, 3) of the path that covers each stimulus of each map."""
    [words] = [each for each in ax.collections if isinstance(each, PathCollection)]
    [frames] = [each for each in ax.collections if isinstance(each, LineCollection)]
    corners = np.array(frames.get_segments())
    centres = (corners[:, :1] + layout.places / layout.size * (corners[:, 2:3] - corners[:, :1])).reshape(
        -1, 2
    )
    covers = np.array([path.contains_points(centres) for path in words.get_paths()])
    assert (covers.sum(axis=0) == 1).all()
    return words.get_facecolor()[covers.argmax(axis=0), :3].reshape(len(corners), -1, 3)


def partition(colors):
    return np.unique(colors, axis=0, return_inverse=True)[1].ravel()


def same_partition(first, second):
    return ((first[:, None] == first) == (second[:, None] == second)).all()


def test_maps_paint_each_stimulus_by_its_word(chains):
    colors = painted(reporting.plot_chains(chains, agent="nn"), MapLayout.of(chains.scorer))
    systems = chains.systems[chains.generations.query("agent == 'nn' and not carried").index]
    assert len(colors) == len(systems)
    assert all(same_partition(partition(a), b) for a, b in zip(colors, systems, strict=True))


def test_a_sample_of_chains_says_so(chains):
    assert "2 of 6 chains" in reporting.plot_chains(chains, most=2).figure.get_supxlabel()
    assert "3 of 18 systems" in reporting.plot_systems(chains, most=3).figure.get_supxlabel()


def test_color_maps_take_centroids_and_end_in_the_nearest_language(color_chains, wcs):
    ax = reporting.plot_chains(color_chains, most=1)
    colors, system = painted(ax, MapLayout.of(color_chains.scorer)), color_chains.systems[2]
    members = system == system[100]
    centroid = np.average(WCSColors().coordinates[members], axis=0, weights=color_chains.scorer.need[members])
    assert_allclose(colors[2, 100], srgb_of(centroid[None])[0], atol=1e-6)
    name = color_chains.generations["nearest_wcs"][2]
    assert name in [text.get_text() for text in ax.texts]
    assert same_partition(partition(colors[-1]), metrics.mode_map(wcs.encoders[wcs.names.index(name)]))


def test_cielab_converts_as_the_chips_do():
    assert_allclose(srgb_of(WCSColors().coordinates), WCSColors().colors, atol=0.003)


def test_rotation_examples_move_right(color_chains):
    colors = painted(reporting.plot_rotation_examples(color_chains), MapLayout.of(color_chains.scorer))
    place = WCSColors().ids.index
    for row in "BCDEFGHI":
        assert_allclose(colors[3, place(f"{row}15")], colors[2, place(f"{row}10")])


@pytest.mark.parametrize("known", ["line", "cloud", "similarity"])
def test_domains_without_a_grid_are_scattered(make_run, tiles, known):
    class Loose(tiles):
        grid = None
        steps = np.arange(16.0)
        coordinates = {"line": steps, "cloud": np.outer(steps, [1, 2, 3]), "similarity": None}[known]
        similarity = np.exp(-abs(steps[:, None] - steps) / 8) if known == "similarity" else None
        sigma = tiles.sigma if similarity is None else None

        def feature_values(self, show):
            return self.steps

    results = make_run(domain=Loose())
    dots = reporting.plot_systems(results).collections[0]
    assert (np.diff(dots.get_offsets()[2:14, 0]) > 0).all()
    assert same_partition(partition(dots.get_facecolor()[:16]), results.systems[results.final.index[0]])
    reporting.plot_stimuli(results).figure.savefig(io.BytesIO())


def test_white_lines_cover_exactly_the_borders_between_words(chains):
    ax, layout = reporting.plot_systems(chains, agents=["nn"], most=1), MapLayout.of(chains.scorer)
    words = chains.systems[chains.final.index[0]].reshape(4, 4)
    [frame] = ax.collections[1].get_segments()
    ends = (
        (ax.lines[0].get_xydata().reshape(-1, 3, 2)[:, :2] - frame[0]) / (frame[2] - frame[0]) * layout.size
    )
    drawn = []
    for start, end in ends.round().astype(int):
        length = abs(end - start).sum()
        drawn += [tuple(start + (end - start) * (step + 0.5) / length) for step in range(length)]
    upright = [(x + 1, y + 0.5) for y, x in np.argwhere(np.diff(words, axis=1))]
    level = [(x + 0.5, y + 1) for y, x in np.argwhere(np.diff(words, axis=0))]
    assert sorted(drawn) == sorted(upright + level) != []


def test_a_tables_columns_name_the_axes(make_run, tmp_path):
    rows = "".join(f"s{i},{i},{i % 3},{i % 2}\n" for i in range(8))
    (tmp_path / "ours.csv").write_text(f"id,weight,$\\price$,shown\n{rows}")
    columns = {"features": ["shown"], "coordinates": ["weight", "$\\price$"]}
    ax = reporting.plot_stimuli(
        make_run(domain=TableDomain(tmp_path / "ours.csv", id="id", sigma=1, **columns))
    )
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("weight", r"\$\price\$")
    ax.figure.savefig(io.BytesIO())
