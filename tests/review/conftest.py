import pytest

from tests.support.reporting import Desk


@pytest.fixture
def desk(lab):
    return Desk(lab)
