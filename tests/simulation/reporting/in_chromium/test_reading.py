"""The page as it is read: its prompts and spend, its figures, on a phone and on paper."""

import pytest

pytestmark = pytest.mark.slow

A4_PIXELS = round((210 - 2 * 14) / 25.4 * 96)  # between the margins


def test_markup_stays_text(page, chains, markup, table):
    page.select_option("#agent", index=2)
    page.select_option("#chain", "k = 4, replicate 0")
    assert page.locator("#agent option").all_text_contents()[2] == markup
    assert {row[0] for row in table(page, "#first .words")[1:]} == set(chains.manifest["procedure"]["labels"])
    assert table(page, "#final")[3][0] == markup
    assert f"{markup}: It reads <em>stripes</em>." in page.locator(".departures li").all_text_contents()
    assert page.locator("em, i, img[src=x]").count() == 0
    assert page.locator("script").count() == 2


def test_the_prompt_is_a_real_one_with_its_pictures(page, chains):
    sent = next(row for row in chains.prompts() if (row["phase"], row["position"]) == ("production", 2))
    assert page.locator(".turn").all_text_contents() == [message.text for message in sent["messages"]]
    greys = page.locator(".turn img").evaluate_all(
        """images => images.map(image => {
            const canvas = new OffscreenCanvas(1, 1).getContext("2d");
            canvas.drawImage(image, 0, 0);
            return canvas.getImageData(0, 0, 1, 1).data[0];
        })"""
    )
    assert greys == [p.image().getpixel((0, 0))[0] for message in sent["messages"] for p in message.pictures]


def test_invalid_answers_and_spend(page, table):
    heads, *rows = table(page, "#spend")
    paid = dict(zip(heads, rows[2], strict=True))
    answers = 3 * 3 * ((16 + 6) + (16 + 12))
    assert paid["Invalid answers"] == str(answers)
    assert float(paid["Cost"]) == pytest.approx(2 * answers * 10 / 1000)


def test_a_games_prompts_are_shown_for_a_model_and_for_a_mixed_chain(reports, open_report, game):
    page = open_report(reports["game"])
    trials = [
        row for row in game.prompts("lm[interactions=6]") if (row["replicate"], row["generation"]) == (0, 1)
    ]
    last = [row for row in trials if row["phase"] == "listening"][-1]
    sample = page.locator(".prompt", has_text="listening trial")
    assert sample.locator(".turn").all_text_contents() == [message.text for message in last["messages"]]
    assert "lm in relay[interactions=6]" in sample.text_content()


def test_a_figure_is_enlarged_and_saved_as_a_vector(page, reports):
    width = page.locator("#plane img").bounding_box()["width"]
    page.click("#plane img")
    assert page.locator("#enlarged img").bounding_box()["width"] > 1.5 * width
    page.keyboard.press("Escape")
    saved = {}
    for kind in ("PDF", "SVG"):
        with page.expect_download() as download:
            page.click(f"#plane >> text=Save as {kind}")
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
    assert saved["plane.pdf"] == (reports["chains"].parent / "figures/plane.pdf").read_bytes()
    assert b"<path" in saved["plane.svg"]
    assert page.locator("figure img").evaluate_all("images => images.every(image => image.naturalWidth > 0)")


def test_on_a_phone_text_can_be_read_and_what_scrolls_says_so(page):
    hint = page.locator(".scroll-hint:has(+ .wide #final)")
    assert hint.is_hidden()
    page.set_viewport_size({"width": 390, "height": 800})
    hint.wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    pixels_per_point = page.locator("#curves img").bounding_box()["width"] / (7 * 72)
    assert 6.5 * pixels_per_point >= 9


def test_on_a_phone_the_games_table_says_that_it_scrolls(reports, open_report):
    page = open_report(reports["game"], "#browser?agent=gcm[interactions=6]")
    hint = page.locator("#first .game .scroll-hint")
    assert page.locator("#first .turn-list").is_visible()
    assert hint.is_hidden()
    page.set_viewport_size({"width": 390, "height": 800})
    hint.wait_for()


def test_on_paper_nothing_is_cut_off(page):
    page.set_viewport_size({"width": A4_PIXELS, "height": 1000})
    page.emulate_media(media="print")
    edges = page.locator("table, figure img").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect().right)"
    )
    assert max(edges) <= A4_PIXELS + 0.5
    assert page.is_visible("#first .title")
    assert page.locator("#first .swatch rect").first.get_attribute("fill").startswith("#")


def test_every_score_in_a_table_is_defined(page, table):
    terms = page.locator("#definitions dt").all_text_contents()
    names = table(page, "#final")[0][3:-1] + [row[0] for row in table(page, "#first .scores")]
    for name in names:
        assert any(term.startswith(name.partition("(")[0].strip()) for term in terms), name
