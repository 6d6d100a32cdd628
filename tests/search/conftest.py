import pytest


@pytest.fixture(scope="module")
def browser():
    from tests.browsing import chromium

    with chromium() as launched:
        yield launched
