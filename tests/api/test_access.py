"""Every operation, as nobody, as each role, with too few scopes, and from another workspace."""

import re

from access.actors import Actor
from access.models import Role, Workspace
from access.tokens import revoke_token
from agentops.api.resources import ENDPOINTS
from agentops.api.schema import document, resolved
from tests.api.conftest import Api
from tests.support.agents import call
from tests.web.site import client_for

# An operation that is in none of these fails the test.
LEAST_ROLE = {
    Role.REVIEWER: """
        get_runs get_run get_events stream_events get_event add_note get_prompt get_event_prompt get_checkpoints
        get_state run_drill get_evidence describe_evidence search_record preview_resume get_stopped get_rules
        restore_dropped correct_summary get_holds get_inbox approve_call reject_call answer_question reassign_item
        get_reports get_findings get_finding decide_finding get_deliverable edit_deliverable get_versions get_changes
        send_review accept_deliverable export_deliverable get_definitions correct_definition get_costs get_run_costs
        get_signals replay_runs
        trace_evidence get_origins explain_forgetting get_effects get_effect compare_runs get_agents get_agent
        get_agent_versions get_agent_version get_schedules get_schedule get_starts get_me get_messages
        revoke_own_token get_prices get_budget
        get_evaluations get_evaluation
        get_watches get_watch get_watch_checks get_watch_check
    """,
    Role.OPERATOR: """
        import_transcripts start_run pause_run cancel_run resume_run rerun_subtask settle_call resume_many
        send_message add_rule retire_rule promote_note pin_evidence unpin_evidence preview_compaction
        request_compaction place_hold lift_hold preview_rollback roll_back allow_again fork_run preview_handoff
        revise_goal create_schedule edit_schedule delete_schedule pause_schedule resume_schedule run_schedule
        set_off_peak start_watch_check
    """,
    Role.ADMIN: """
        promote_version revert_version get_labels set_clearances set_agent_clearance save_label_rule remove_label_rule
        preview_label_rule set_second_person raise_label lower_label get_secret_rules save_secret_rule
        remove_secret_rule preview_secret_rule add_exemption remove_exemption get_retention preview_retention
        save_policy remove_policy preview_policy apply_retention set_review_period place_legal_hold release_legal_hold
        get_erasures erase find_copies get_erasure get_storage get_run_storage get_members get_audit_log
        export_audit_log get_seal get_bundle get_webhooks create_webhook pause_webhook delete_webhook test_webhook
        get_deliveries retry_delivery get_gateway set_gateway_limits save_price remove_price add_holiday remove_holiday
        set_budget accept_watch_check get_health
    """,
}


def least_input(one):
    """A query and a body that get past the check of their form."""
    operation, shapes = (
        document()["paths"][f"/api/v1/{one.path}"][one.method.lower()],
        document()["components"]["schemas"],
    )

    def value(schema):
        schema = schema.get("anyOf", [schema])[0]
        return (
            schema["enum"][0]
            if "enum" in schema
            else {"string": "text", "array": [], "boolean": True}.get(schema["type"], 1)
        )

    query = {
        it["name"]: value(it["schema"]) for it in operation["parameters"] if it["in"] == "query" and it["required"]
    }
    body = resolved(
        operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {}), shapes
    )
    filled = {name: value(body["properties"][name]) for name in body.get("required", ())}
    filled |= {name: it for name, it in {"reason": "Because.", "step": 0}.items() if name in body.get("properties", ())}
    return query | dict.fromkeys(_EXTRA.get(one.name, ()), 0), filled or None


_EXTRA = {"stream_events": ["seconds"], "preview_rollback": ["step"]}


def test_each_operation_has_a_rule_and_each_caller_gets_what_it_says(lab, admin, api_for):
    rules = {name: role for role, names in LEAST_ROLE.items() for name in names.split()}
    assert sorted(rules) == sorted(one.name for one in ENDPOINTS)
    run = lab.run(call("pay", invoice="A"))
    ours = {"run": run.uid, "other": run.uid, "ref": run.title_ref, "agent": "clerk"}
    other = Actor(Workspace.objects.create(slug="other", name="Other"), Role.ADMIN, "cli")
    roles, stranger, ingesting = (
        {role: api_for(role) for role in Role},
        api_for(Role.ADMIN, other),
        api_for(Role.ADMIN, scopes=["gateway"]),
    )
    revoked, signed_in = api_for(Role.ADMIN), Api("")
    revoke_token(admin, revoked("GET me/")["token"])
    signed_in.client = client_for(admin, "ada", Role.ADMIN)

    def send(api, one):
        query, body = least_input(one)
        path = re.sub(r"\{(\w+)\}", lambda name: ours.get(name[1], "1"), one.path)
        response = api.raw(f"{one.method} {path}", body, **query)
        return response.status_code, b"".join(response).decode(errors="replace")

    ordered = sorted(ENDPOINTS, key=lambda one: (one.name == "revoke_own_token", one.method != "GET"))
    for one in ordered[:-1]:
        assert [send(api, one)[0] for api in (signed_in, revoked, ingesting)] == [401, 401, 403], one.name
        status, text = send(stranger, one)
        if set(one.path_names) & set(ours):
            assert status == 404, (one.name, text)
        else:
            assert not re.search(f"clerk|{run.uid}", text), one.name
        for role in Role.values[: Role.values.index(rules[one.name])]:
            assert f"You need the {rules[one.name]} role" in send(roles[role], one)[1], one.name
    assert lab.fresh(run).head_seq == run.head_seq

    for one in ordered:
        for role in Role.values[Role.values.index(rules[one.name]) :]:
            status, text = send(roles[role], one)
            assert status in (200, 201, 202, 400, 404, 409) or "Only " in text, (one.name, role, text)
