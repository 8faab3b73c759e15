"""People on the page, and the colours of real chips."""

import pytest

from simulation import Scoring, score

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pages(circles, color_chains, one_figure_report):
    return {"circles": one_figure_report(circles), "colors": one_figure_report(color_chains)}


def test_human_chains_are_in_the_table_and_in_the_browser(pages, open_report, table):
    page, people = open_report(pages["circles"]), score("carr2020")
    heads, *_, row = table(page, "#final")
    assert row[0].startswith("People: Human chains")
    last = people.groupby("chain").tail(1)
    assert row[heads.index("Complexity\n(bits)")].startswith(f"{last['complexity'].mean():.3f}")
    page.select_option("#agent", row[0])
    page.select_option("#chain", index=3)
    page.fill("#step", "5")
    expected = people[people["chain"] == people["chain"].unique()[3]].iloc[5]
    assert (
        dict(table(page, "#first .scores"))["Efficiency loss (bits)"] == f"{expected['efficiency_loss']:.3f}"
    )


def test_a_language_stands_beside_a_chain(pages, open_report, table, wcs):
    page = open_report(pages["colors"])
    page.select_option("#beside", "People: WCS languages")
    page.select_option("#beside-chain", wcs.names[7])
    assert page.inner_text("#second .title") == f"People: WCS languages: {wcs.names[7]}"
    assert dict(table(page, "#second .scores"))["Complexity (bits)"] == f"{score('wcs')['complexity'][7]:.3f}"


def test_a_partial_generation_is_in_the_browser_with_its_own_scores(
    beside_partial_people, partial_people, tiles, one_figure_report, open_report, table
):
    page = open_report(one_figure_report(beside_partial_people))
    expected = score(partial_people[0], tiles(), Scoring(references=partial_people)).iloc[2]
    assert "People: lab (chain A), on 15 of 16 stimuli" in [row[0] for row in table(page, "#final")]
    page.select_option("#agent", "People: lab")
    assert page.inner_text("#first .title") == "People: lab: chain A, generation 2"
    assert "names 15 of 16 stimuli" in page.inner_text("#first .note")
    scores = dict(table(page, "#first .scores"))
    assert scores["Efficiency loss (bits)"] == f"{expected['efficiency_loss']:.3f}"
    assert page.locator("#first .stimulus.unnamed[fill=white]").count() == 1
    assert page.locator("#first .here").count() == 0
    page.click("#previous")
    assert (page.text_content("#first .note"), page.locator("#first .here").count()) == ("", 1)


def test_the_words_of_a_random_start_have_colours_that_differ(pages, open_report):
    page = open_report(pages["colors"])
    page.fill("#step", "0")
    fills = page.locator("#first .swatch rect").evaluate_all("all => all.map(e => e.getAttribute('fill'))")
    assert fills == ["#0072b2", "#e69f00", "#009e73", "#cc79a7"]
    assert "Hue (WCS column" in page.text_content("#first .axes")
