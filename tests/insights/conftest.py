import json

import pytest
from click.testing import CliRunner

from agentops.cli import tracing
from evidence.models import Evidence
from tests.web.conftest import operator, read  # noqa: F401


@pytest.fixture
def command():
    """A command's JSON and its text, without the cost of a process."""

    def run(name, *arguments):
        as_json, as_text = (
            CliRunner().invoke(getattr(tracing, name), [*map(str, arguments), *more], catch_exceptions=False)
            for more in (["--json"], [])
        )
        return json.loads(as_json.stdout), as_text.stdout

    return run


@pytest.fixture
def erase_all():
    return lambda: Evidence.objects.filter(run_key__isnull=False).update(blob=None, salt=None)
