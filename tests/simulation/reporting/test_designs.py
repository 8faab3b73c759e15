"""Figures tell designs from agents, and show what a reader needs to judge a curve or a point."""

import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from agents import Wording
from simulation import Chains, Sweep, score
from simulation.reporting import plot_chains, plot_curves, plot_plane, plot_trajectories
from simulation.reporting.comparison import Comparison
from simulation.reporting.figures.style import SeriesStyle


def lines_of(ax):
    return {line.get_label(): line for line in ax.lines}


def test_success_is_drawn_with_its_chance(game):
    [ax] = plot_curves(game, scores=["success"])
    lines = lines_of(ax)
    spoken = game.trials.query("agent == 'gcm[interactions=6]' and phase == 'speaking'")
    won = spoken.groupby("generation")["success"].mean().astype(float)
    assert_allclose(lines["gcm[interactions=6]"].get_ydata()[1:], won)
    assert_allclose(lines["Chance (1 in 3)"].get_ydata(), 1 / 3)
    assert "gcm[interactions=0]" not in lines


def test_colour_is_the_agent_and_the_line_is_the_design(game):
    lines = lines_of(plot_curves(game, scores=["complexity"])[0])
    alone, playing, other = (lines[f"{a}[interactions={n}]"] for a, n in (("gcm", 0), ("gcm", 6), ("lm", 6)))
    assert alone.get_color() == playing.get_color() != other.get_color()
    assert alone.get_marker() != playing.get_marker() == other.get_marker()
    assert alone.get_linestyle() != playing.get_linestyle() == other.get_linestyle()


def test_one_agent_spends_its_colours_on_the_longest_sweep(make_run):
    sweep = {"noise": [0.0, 0.1], "examples_per_word": [1, 2, 3, 4]}
    results = make_run(chains=Chains(vocabulary_sizes=[2], replicates=1, generations=1, sweep=sweep))
    looks = [(each.record.design, SeriesStyle.of(each)) for each in Comparison.of(results).conditions]
    assert len({style for _, style in looks}) == 8
    assert len({(design.examples_per_word, style.color) for design, style in looks}) == 4
    assert len({(design.noise, style.marker, style.line_style) for design, style in looks}) == 2


def test_the_maps_of_a_mixed_chain_name_each_learner(game):
    texts = {text.get_text() for text in plot_chains(game, agent="relay[interactions=6]").texts}
    assert {"gen. 0", "gen. 1\ngcm", "gen. 2\nlm"} < texts


def test_the_papers_three_panels_come_first_with_lines_for_people(color_chains):
    axes = plot_curves(color_chains)
    assert [ax.get_ylabel().split()[0] for ax in axes] == [
        "Efficiency",
        "IB",
        "WCS",
        "Complexity",
        "Collapsed",
        "Words",
    ]
    level = lines_of(axes[0])["WCS languages, mean"].get_ydata()
    assert level[0] == level[1] == pytest.approx(score("wcs")["efficiency_loss"].mean())
    assert "WCS languages, mean" not in lines_of(plot_curves(color_chains, people=False)[0])


def test_the_plane_marks_k(chains):
    ax = plot_plane(chains, agents=["nn"])
    small, large = (line.get_markersize() for line in ax.lines if line.get_label() == "nn")
    assert small < large
    final = chains.final.query("agent == 'nn'")
    numbered = [(*text.get_position(), int(text.get_text())) for text in ax.texts]
    assert_allclose(numbered, final[["complexity", "accuracy", "vocabulary_size"]])


def test_swept_wordings_are_numbered_and_the_page_has_the_key(make_run, reader, one_figure_report):
    wordings = [
        Wording(instruction=f"{word} the names of these tiles.") for word in ("Learn", "Guess", "Recall")
    ]
    results = make_run({"m": Sweep(lambda wording: reader(wording=wording), {"wording": wordings})})
    titles = [ax.get_title("left") for ax in plot_trajectories(results)]
    assert titles == ["(a) m[wording=#1]", "(b) m[wording=#2]", "(c) m[wording=#3]"]
    key = one_figure_report(results).read_text(encoding="utf-8").partition("<dt>m[wording=#2]</dt>")[2]
    assert "Guess the names" in key.partition("</dd>")[0]


def test_the_small_print_leaves_a_users_narrow_axes_their_width(game):
    figure = Figure((7, 3), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_curves(game, [left], scores=["complexity"])
    plot_curves(game, [right], scores=["success"])
    figure.draw_without_rendering()
    assert min(ax.get_position().width for ax in (left, right)) > 0.33
