"""One dashboard and one Chromium for all browser tests; each test gets a visitor of its own."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import TIMEOUT_MS, Dashboard, serving

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    with serving(folder=tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=TIMEOUT_MS)
    # With no Chromium on the PATH, Playwright uses the one that `playwright install chromium` brings.
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(TIMEOUT_MS)
    yield context.new_page()
    context.close()


@pytest.fixture
def dashboard(page, server_url):
    """The Plan page, on the default example."""
    return Dashboard(page, server_url).open("plan")
