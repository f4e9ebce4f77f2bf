"""JSON lines, with the run's id and without secrets."""

import io
import json
import logging
import urllib.request
from urllib.error import HTTPError

import pytest

from agentops.logs import JsonLines
from runs.engine import crashpoints
from tests.support.agents import call
from tests.support.serving import serving, token_for


@pytest.fixture
def lines():
    handler = logging.StreamHandler(written := io.StringIO())
    handler.setFormatter(JsonLines())
    logging.getLogger().addHandler(handler)
    yield lambda: [json.loads(line) for line in written.getvalue().splitlines()]
    logging.getLogger().removeHandler(handler)


def test_lines_name_the_run_that_is_driven_or_asked_about_and_hide_keys(lab, admin, lines, monkeypatch):
    key = 'quote"and-é-0123456789'
    monkeypatch.setenv("AGENTOPS_OTHER_KEY", key)

    def fail(*_, **__):
        raise ValueError(f"two\nlines with {key}")

    monkeypatch.setattr(crashpoints, "watchers", [lambda point: point == "reply_committed" and fail()])
    run = lab.run(call("look", what="a"))
    token = token_for(admin)
    monkeypatch.setattr("agentops.api.limiting.seconds_to_wait", fail)
    with serving() as url:
        for path in (f"runs/{run.uid}/events/", "runs/"):
            with pytest.raises(HTTPError, match="500"):
                urllib.request.urlopen(
                    urllib.request.Request(f"{url}/api/v1/{path}", headers={"Authorization": f"Bearer {token}"})
                )
    logging.getLogger("library").warning({"key": key}, extra={"header": key})

    assert [(line["logger"], line["level"], line["run"]) for line in lines()] == [
        ("runs.engine.driver", "ERROR", run.uid),
        ("django.request", "ERROR", run.uid),
        ("django.request", "ERROR", None),
        ("library", "WARNING", None),
    ]
    assert "ValueError: two\nlines with" in lines()[0]["traceback"]
    assert "0123456789" not in str(lines())
