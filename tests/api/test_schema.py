"""schemathesis against the schema: no input gets a server error, and each answer is as the schema says."""

from ipaddress import ip_address

import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from agentops.api.schema import document
from runs.notifying import webhooks
from runs.retention.requests import erase_evidence
from runs.schedules import managing
from runs.schedules.plans import Plan
from tests.support.agents import call
from tests.support.reporting import FIRST, Desk

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_the_api_keeps_to_its_schema(lab, admin, api, monkeypatch, request):
    # No generated host is ever looked up, and no worker runs to send anything.
    monkeypatch.setattr("runs.notifying.addresses.look_up", lambda host: [ip_address("127.0.0.1")])
    monkeypatch.setattr("runs.notifying.addresses.is_allowed", lambda address: True)
    hook = webhooks.create(admin, "http://127.0.0.1/")
    desk = Desk(lab)
    run = desk.start(desk.nrr(), desk.tickets(), call("pay", invoice="A"), FIRST)
    managing.create(admin, "daily", Plan("clerk", "@daily", "Go.", inputs={"world": "w", "month": "m"}))
    real = {"run": run.uid, "other": run.uid, "ref": desk.rows, "agent": "clerk", "name": "daily", "finding": "F1"}
    real |= {
        "event": lab.events(run, "tool_call")[-2].seq,
        "step": 2,
        "version": 1,
        "metric": "nrr",
        "webhook": hook.uid,
    }
    real["erasure"] = erase_evidence(admin, lab.events(run, "tool_result")[1].evidence, "Asked.").uid

    schema = schemathesis.openapi.from_dict(document())
    schema.validate()
    schema.app, answered = WSGIHandler(), set()
    operations = [found.ok() for found in schema.get_all_operations()]
    last = ("cancel_run", "revise_goal", "delete_schedule", "delete_webhook", "revoke_own_token")

    def order(operation):
        name = operation.definition.raw["operationId"]
        return last.index(name) if name in last else -1, operation.method != "get"

    for operation in sorted(operations, key=order):
        quick = {"phases": [Phase.generate], "suppress_health_check": list(HealthCheck), "database": None}

        @settings(max_examples=request.config.getoption("--api-examples"), derandomize=True, deadline=None, **quick)
        @given(operation.as_strategy())
        def attempt(case):
            case.path_parameters.update({name: real[name] for name in case.path_parameters if name in real})
            if case.operation.path.endswith("stream/"):
                case.query["seconds"] = 0
            response = case.call_and_validate(headers={"Authorization": f"Bearer {api.token}"}, checks=CHECKS)
            if response.status_code < 300:
                answered.add(case.operation.label)

        attempt()
    assert len(answered) > len(operations) / 2
