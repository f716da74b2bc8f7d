"""One dashboard and one Chromium for all browser tests; each test gets a visitor of its own."""

import pytest

from tests.browser.driver import TIMEOUT_MS, Dashboard, chromium, serving


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    with serving(folder=tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture(scope="session")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
    context.set_default_timeout(TIMEOUT_MS)
    yield context.new_page()
    context.close()


@pytest.fixture
def dashboard(page, server_url):
    """The Plan page, on the default example."""
    return Dashboard(page, server_url).open("plan")
