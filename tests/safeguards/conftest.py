import pytest

from access.accounts import set_member
from access.actors import actor_for
from access.models import Role


@pytest.fixture
def member(admin):
    return lambda name, role=Role.OPERATOR: actor_for(set_member(admin, name, role))
