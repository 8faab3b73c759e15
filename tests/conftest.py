"""Fixtures for the public data. What needs it skips where it is absent; in CI a skip is a failure."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from domains import WCSColors, load_reference, need_of
from domains.human import downloads

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("IICLL_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Solve each bound afresh, once, away from the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IICLL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def public_data():
    if not all(file.is_present() for file in downloads.FILES):
        pytest.skip("needs the public data: run `python -m simulation data`, or set IICLL_DATA")


@pytest.fixture(scope="session")
def reference_folder():
    """The folder of independent values: the survey's CIELAB table, a published bound, GPT-4's answers."""
    folder = os.environ.get("IICLL_REFERENCE")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the independent reference values: set IICLL_REFERENCE (see docs/development.md)")
    return Path(folder)


@pytest.fixture(scope="session")
def colors():
    return WCSColors().geometry


@pytest.fixture(scope="session")
def published_need(public_data, colors):
    return need_of(colors, "published")


@pytest.fixture(scope="session")
def wcs(public_data, colors):
    return load_reference("wcs", colors)
