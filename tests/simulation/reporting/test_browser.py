"""The page, driven in headless Chromium."""

import shutil

import pytest

pytestmark = pytest.mark.slow

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def chromium():
    api = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


# The runs come first, since Playwright then takes this thread's event loop.
@pytest.fixture
def page(report, chromium):
    """The report. The test fails on any console message, error, dialog or request."""
    page, trouble = chromium.new_page(offline=True), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda thing: trouble.append(str(thing)))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert not trouble
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]


def table(page, name):
    return page.locator(f"#{name} tr").evaluate_all(
        "rows => rows.map(r => [...r.cells].map(c => c.textContent))"
    )


def test_stepping_shows_each_generations_map_examples_and_scores(page, chains):
    page.select_option("#chain", "k = 4, replicate 1")
    chain = "agent == 'nn' and vocabulary_size == 4 and replicate == 1"
    ids, places = chains.stored.geometry.ids, {}
    for generation in (3, 2, 1, 0):
        assert page.inner_text("#generation") == f"Generation {generation}"
        trials = chains.trials.query(f"{chain} and generation == {generation}")
        said = dict(trials.query("phase in ('start', 'production')")[["stimulus", "label"]].to_numpy())
        taught = dict(trials.query("phase == 'training'")[["stimulus", "label"]].to_numpy())
        titles = [f"{i}: {said[i]}" + (f" (taught as {taught[i]})" if i in taught else "") for i in ids]
        assert page.locator("#map .stimulus title").all_text_contents() == titles
        fills = page.locator("#map .stimulus").evaluate_all("cells => cells.map(c => c.getAttribute('fill'))")
        assert len({*zip(fills, map(said.get, ids), strict=True)}) == len({*fills}) == len({*said.values()})
        assert page.locator("#map .example").count() == len(taught)
        row = chains.generations.query(f"{chain} and generation == {generation}").iloc[0]
        assert dict(table(page, "scores"))["Efficiency loss (bits)"] == f"{row['efficiency_loss']:.3f}"
        places[row["accuracy"]] = float(page.get_attribute("#here", "cy"))
        if generation:
            page.click("#previous")
    assert page.is_disabled("#previous")
    heights = [places[accuracy] for accuracy in sorted(places)]
    assert heights == sorted(heights, reverse=True)
    assert heights[0] > heights[-1]
    page.click("#next")
    page.press("#step", "ArrowRight")
    assert page.inner_text("#generation") == "Generation 2"


def test_another_agent_keeps_the_chain_and_shows_its_collapse(page):
    page.select_option("#chain", "k = 4, replicate 2")
    page.select_option("#agent", "stubborn")
    assert page.input_value("#chain") == "k = 4, replicate 2"
    assert page.inner_text("#generation") == "Generation 2"
    assert dict(table(page, "scores"))["Collapsed"] == "yes"
    assert "two successive one-word systems" in page.inner_text("#ending")


def test_markup_stays_text(page, chains, markup):
    page.select_option("#agent", index=2)
    page.select_option("#chain", "k = 4, replicate 0")
    assert page.locator("#agent option").all_text_contents()[2] == markup
    assert {row[0] for row in table(page, "words")[1:]} == set(chains.manifest["procedure"]["labels"])
    assert table(page, "final")[3][0] == markup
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


def test_invalid_answers_and_spend(page):
    heads, *rows = table(page, "spend")
    paid = dict(zip(heads, rows[2], strict=True))
    answers = 3 * 3 * ((16 + 6) + (16 + 12))
    assert paid["Invalid answers"] == str(answers)
    assert float(paid["Cost"]) == pytest.approx(2 * answers * 10 / 1000)
