import pytest

from tests.support.browser import chromium, watched_page


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, install):
    """It closes before the servers stop, so that no socket reports their going."""
    with watched_page(browser) as page:
        yield page
