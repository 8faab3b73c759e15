"""Reports, opened in headless Chromium."""

import shutil

import pytest

from simulation import Chains

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="session")
def reports(report, game, naming, make_run, one_figure_report, tmp_path_factory):
    """The pages by name."""
    other_size = make_run(
        chains=Chains(vocabulary_sizes=[3], replicates=1, generations=2, examples_per_word=3)
    )
    runs = {"game": [game], "naming": [naming], "two runs": [make_run(), other_size]}
    pages = {
        name: one_figure_report(*each, output=tmp_path_factory.mktemp("page")) for name, each in runs.items()
    }
    return pages | {"chains": report}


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


@pytest.fixture
def open_report(chromium):
    """Opens a report. The test fails on any console message, error, dialog or request for another file."""
    pages, trouble, requests = [], [], []

    def open_(path, address="", **options):
        page = chromium.new_page(offline=True, **options)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda thing: trouble.append(str(thing)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri() + address)
        pages.append(page)
        return page

    yield open_
    for page in pages:
        page.close()
    assert not trouble
    assert all(url.startswith("data:") or url.partition("#")[0].endswith("/report.html") for url in requests)


@pytest.fixture
def page(reports, open_report):
    return open_report(reports["chains"])


@pytest.fixture(scope="session")
def table():
    """Reads the cells of the table that a selector names."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return lambda page, selector: page.locator(f"{selector} tr").evaluate_all(script)
