import pytest

from tests.web.site import Page, client_for


@pytest.fixture
def operator(admin):
    return client_for(admin, "olive")


@pytest.fixture
def read(operator):
    return lambda path, code=200, /, **query: Page(operator.get(path, query, follow=True), code)
