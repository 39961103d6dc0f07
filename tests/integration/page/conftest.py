import secrets

import pytest

from tests.support.browser import WIDTHS, chromium, watched_page


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, pipeline):
    with watched_page(browser, pipeline.url) as watched:
        yield watched


@pytest.fixture(params=WIDTHS)
def any_page(request, browser, pipeline):
    """On a phone, and on a desktop."""
    with watched_page(browser, pipeline.url, request.param) as watched:
        yield watched


@pytest.fixture
def word():
    """One that no other test says."""
    return "".join(secrets.choice("bdfgklmnprtvz") + secrets.choice("aiou") for _ in range(5))
