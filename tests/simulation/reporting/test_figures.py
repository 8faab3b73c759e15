"""Figures hold the numbers of the tables."""

import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose

import metrics
from agents import NearestNeighborAgent
from domains import InputError
from simulation import Chains, reporting, score, score_rotations
from simulation.reporting.comparison import Comparison
from simulation.reporting.figures.style import SeriesStyle

PLANE = ["complexity", "accuracy"]


def line(ax, label):
    """The points of a series, which the plane draws in one part for each vocabulary size."""
    found = [each for each in ax.lines if each.get_label().startswith(label)]
    assert len({each.get_label() for each in found}) == 1
    return np.concatenate([each.get_xydata() for each in found])


def panel(axes, label):
    [found] = [ax for ax in axes if label in ax.get_ylabel() + ax.get_xlabel()]
    return found


def own(table, agent):
    return table[table["agent"] == agent]


def words_of(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def test_the_plane_holds_the_bound_the_paths_and_the_final_systems(chains):
    ax = reporting.plot_plane(chains, agents=["nn"])
    assert_allclose(line(ax, "nn"), own(chains.final, "nn")[PLANE])
    assert_allclose(line(ax, "IB bound")[1:, 1], chains.scorer.bound.accuracy)
    assert_allclose(
        np.concatenate(ax.collections[0].get_segments()),
        own(chains.generations, "nn").query("not carried")[PLANE],
    )
    assert "need = uniform, sigma = 0.7" in words_of(ax.figure)


def test_the_plane_counts_collapses(chains):
    assert "stubborn (6 of 6 collapsed)" in words_of(reporting.plot_plane(chains).figure)


def test_curves_are_the_summary_with_its_intervals(chains):
    axes, summary = reporting.plot_curves(chains), own(chains.summary, "nn")
    for label, name in [("Efficiency", "efficiency_loss"), ("IB", "ib_alignment"), ("Words", "words_used")]:
        ax = panel(axes, label)
        assert_allclose(line(ax, "nn"), summary[["generation", name]])
        x, y = ax.collections[0].get_paths()[0].vertices.T
        assert_allclose(
            [y[x == 2].min(), y[x == 2].max()], summary.iloc[2][[f"{name}_low", f"{name}_high"]].tolist()
        )
    # The chains that ended at generation 2 still count at generation 3.
    assert line(panel(axes, "Collapsed"), "stubborn")[:, 1].tolist() == [0, 1, 1, 1]


def test_curves_of_one_vocabulary_size(chains):
    [ax] = reporting.plot_curves(chains, scores=["complexity"], vocabulary_size=4)
    rows = own(chains.generations, "nn").query("vocabulary_size == 4")
    assert_allclose(line(ax, "nn")[:, 1], rows.groupby("generation")["complexity"].mean())


def test_loss_brings_complexity_and_the_share_collapsed(chains):
    axes = reporting.plot_curves(chains, scores=["efficiency_loss"])
    assert [ax.get_ylabel().split()[0] for ax in axes] == ["Efficiency", "Complexity", "Collapsed"]


def test_shuffles_are_one_mean_and_no_line(chains):
    drawn = line(reporting.plot_rotations(chains)[0], "nn")
    assert_allclose(drawn, [(0, own(chains.rotations, "nn")["delta_efficiency_loss"].mean())])


def test_figures_show_identical_agents_alike_when_one_has_been_extended(make_run, tmp_path):
    agents = {name: NearestNeighborAgent() for name in "ab"}
    make_run(agents, tmp_path)
    more = Chains(vocabulary_sizes=[2, 4], replicates=2, generations=5, examples_per_word=3)
    results = make_run({"b": agents["b"]}, tmp_path, chains=more)
    by_model = panel(reporting.plot_models(results), "Complexity")
    assert line(by_model, "a")[0, 0] == line(by_model, "b")[0, 0]
    assert "4 of 6 finished" in words_of(by_model.figure)
    [curves] = reporting.plot_curves(results, scores=["complexity"])
    assert_allclose(line(curves, "a"), line(curves, "b")[:3])


def test_comprehension_is_drawn_with_its_chance(chains):
    [ax] = reporting.plot_curves(chains, agents=["nn"], scores=["comprehension"])
    assert_allclose(ax.lines[1].get_ydata(), own(chains.summary, "nn")["comprehension_chance"])


def test_models_sizes_and_checkpoints(naming):
    bits = naming.final.set_index("agent")["complexity"]
    by_model = panel(reporting.plot_models(naming), "Complexity")
    assert all(line(by_model, name)[0, 0] == pytest.approx(bits[name]) for name in bits.index)
    by_size = panel(reporting.plot_sizes(naming), "Complexity")
    assert_allclose(by_size.lines[0].get_xydata(), [(0.135, bits["small"]), (7, bits["large"])])
    by_step = panel(reporting.plot_checkpoints(naming), "Complexity")
    order = ["step200", "step1000", "main"]
    assert [label.get_text() for label in by_step.get_xticklabels()] == order
    assert_allclose(line(by_step, "c")[:, 1], [bits[f"c[revision={name}]"] for name in order])


def test_human_systems_stand_on_the_plane(color_chains):
    ax = reporting.plot_plane(color_chains)
    assert_allclose(line(ax, "WCS languages"), score("wcs")[PLANE])
    assert_allclose(line(ax, "marjieh2024 (substitute"), score("marjieh2024")[PLANE])


def test_rotations_run_both_ways(color_chains):
    expected = score_rotations("marjieh2024").set_index("rotation")["delta_efficiency_loss"]
    drawn = dict(line(reporting.plot_rotations(color_chains)[0], "marjieh2024"))
    assert_allclose([drawn[-1], drawn[0], drawn[5]], [expected[39], 0, expected[5]])


def test_rotation_bands_hold_for_all_39_at_once(color_chains):
    x, y = reporting.plot_rotations(color_chains)[0].collections[0].get_paths()[0].vertices.T
    deltas = color_chains.rotations.query("rotation == 5")
    band = metrics.mean_interval(deltas["delta_efficiency_loss"], deltas["vocabulary_size"], 1 - 0.05 / 39)
    assert_allclose([y[x == 5].min(), y[x == 5].max()], band[1:])


def test_human_chains_run_beside_the_agents(circles):
    people = score("carr2020")
    drawn = line(reporting.plot_curves(circles)[0], "Human chains")
    assert_allclose(drawn[:11, 1], people.groupby("generation")["efficiency_loss"].mean()[:11])
    assert drawn[34, 1] == pytest.approx(0.233, abs=0.002)  # all 12 last systems, not the longest chain's
    paths = reporting.plot_trajectories(circles)[0].collections[0].get_segments()
    assert len(paths) == 12
    assert_allclose(np.concatenate(paths), people[PLANE])


@pytest.mark.filterwarnings("error")
def test_an_awkward_name_is_drawn_as_written_and_inside_the_figure(chains):
    figure = reporting.plot_plane(chains).figure
    FigureCanvasAgg(figure).draw()
    [legend] = figure.legends
    assert (
        legend.get_texts()[2].get_text().startswith('_</script><img src=x onerror="alert(1)"> \\$\\frac{\\$ ')
    )
    assert figure.bbox.contains(*legend.get_window_extent().min)
    assert figure.bbox.contains(*legend.get_window_extent().max)
    assert not legend.get_window_extent().overlaps(figure.axes[0].get_tightbbox())


def test_figures_draw_on_given_axes(chains):
    figure = Figure()
    first, second, *rest = figure.subplots(1, 5)
    assert reporting.plot_plane(chains, first) is first
    assert reporting.plot_chains(chains, second) is second
    assert reporting.plot_curves(chains, rest, scores=["efficiency_loss"]) == rest
    assert len(figure.axes) == 5
    assert all(ax.lines for ax in figure.axes)
    figure.savefig(io.BytesIO())


def test_wrong_requests_are_named(chains):
    with pytest.raises(InputError, match="3 panels, and 1 axes"):
        reporting.plot_curves(chains, [Figure().subplots()], scores=["efficiency_loss"])
    with pytest.raises(InputError, match="Did you mean 'stubborn'"):
        reporting.plot_plane(chains, agents=["stuborn"])
    with pytest.raises(InputError, match="Did you mean 'complexity'"):
        reporting.plot_curves(chains, scores=["complexty"])
    with pytest.raises(InputError, match="size"):
        reporting.plot_sizes(chains)


def test_sixty_agents_look_different_and_keep_their_look(chains):
    assert len({SeriesStyle.of_agent(number) for number in range(60)}) == 60
    alone = reporting.plot_curves(Comparison.of(chains), agents=["stubborn"], scores=["complexity"])
    assert alone[0].lines[0].get_color() == SeriesStyle.of_agent(1).color


def test_drawing_leaves_matplotlib_as_it_was(chains):
    code = (
        "import sys, matplotlib; before = matplotlib.rcParams['font.size']\n"
        "from simulation import Results, reporting\n"
        "reporting.plot_plane(Results(sys.argv[1]))\n"
        "assert 'matplotlib.pyplot' not in sys.modules\n"
        "assert before == matplotlib.rcParams['font.size']"
    )
    subprocess.run([sys.executable, "-c", code, str(chains.folder)], check=True)
