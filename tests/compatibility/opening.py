"""Follows the script of the unpacked release in this folder, and writes what it saw to `seen.json`.

The clock is set from the moment of the release, so that today's date decides nothing.
"""

import hashlib
import json
import shlex
from pathlib import Path

import time_machine

from agentops import backups, startup
from tests.compatibility.driving import command, following

_DAY = 86_400


def originals():
    from access.actors import command_line_actor
    from evidence.models import Evidence
    from evidence.reading import open_evidence

    actor = command_line_actor()
    for ref in Evidence.objects.values_list("ref", flat=True):
        original = open_evidence(actor, ref)
        yield ref, None if original.evidence.erased else original.read()


def _digest(content):
    return None if content is None else hashlib.sha256(content).hexdigest()


def _requests():
    from runs.models import Run
    from runs.record.prompts import request_at_step

    for run in Run.objects.exclude(status="importing").select_related("workspace"):
        for step in range(1, run.steps + 1):
            request = request_at_step(run, step)
            yield f"{run.uid}, step {step}", {"sha256": _digest(request.body), "exact": request.exact}


def _follow(lines):
    """By line. One that comes again is numbered."""
    printed = {}
    for number, line in enumerate(lines):
        name = f"agentops {line.removeprefix('! ')}"
        value = command(*shlex.split(name)[1:], code=int(line.startswith("!")))
        printed[f"{name} ({number})" if name in printed else name] = value
    return printed


def _me(token):
    from django.test import Client

    response = Client(headers={"host": "localhost", "authorization": f"Bearer {token}"}).get("/api/v1/me/")
    assert response.status_code == 200, f"The stored token is refused: {response.content}"
    return response.json()


def read(script):
    if Path("backup").exists():
        backups.checked(Path("backup"))
    printed = _follow(script["readings"])
    # The built-in prices and holidays are the release's, and no stored data.
    prices = printed["agentops prices"]
    printed["agentops prices"] = [price for price in prices["prices"] if not price["built_in"]]
    return printed | {
        "the token": _me(script["token"]),
        "evidence": {ref: _digest(content) for ref, content in originals()},
        "requests": dict(_requests()),
    }


def _bank():
    return sorted(line.split() for line in Path("bank").read_text().splitlines())


def finish(script):
    from runs.notifying.models import Delivery

    earlier = list(Delivery.objects.values_list("pk", flat=True))
    with following(script["plans"]):
        printed = _follow(script["finishing"])
    unfinished = [run for run in command("list") if run["status"] not in ("completed", "cancelled", "imported")]
    assert not unfinished, f"These runs did not end: {unfinished}"
    paid = [invoice for invoice, _ in _bank()]
    assert paid == script["payments"], f"Each payment is to be made once, but the bank has {paid}"
    return printed | {f"webhook {it.topic}": json.loads(it.body) for it in Delivery.objects.exclude(pk__in=earlier)}


def main():
    script = json.loads(Path("script.json").read_text())
    released = script["at_ms"] / 1000
    with time_machine.travel(released, tick=False):
        startup.start()
        seen = {"values": read(script)}
    # By then every lease has lapsed and the token has expired.
    with time_machine.travel(released + 1000 * _DAY):
        seen["keys"] = finish(script)
    seen["values"]["idempotency keys"] = dict(_bank())
    Path("seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main()
