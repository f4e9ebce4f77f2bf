import json

from runs.insights.history import Reach
from runs.insights.origins import argument_origins
from runs.operating import rollback
from runs.record.reading import events_between
from tests.support.agents import call, script
from tests.web.site import event_page, exchange, imported


def test_each_value_of_an_imported_call_leads_to_where_it_first_appeared(admin, read, command):
    values = {"id": 72, "who": ["Ada"], "bank": "BNK-1", "tag": "Q3-close", "sum": 17, "role": "assistant", "ok": True}
    run = imported(
        admin,
        {"role": "system", "content": "Pay through BNK-1."},
        {"role": "user", "content": "Pay Ada."},
        *exchange("é 172, 72: Ada, Q3-close", said="I will call it Q3-close."),
        *exchange("17", tool="pay", arguments=json.dumps(values | {"<b>": "x" * 3000}), id="c2"),
    )
    start = [event for event in events_between(run) if event.kind == "tool_call"][-1]

    found, text = command("origins", run.uid, start.seq)

    assert [(value["name"], value["origin"]) for value in found["values"]] == [
        *(("id", "tool"), ("who[0]", "person"), ("bank", "instructions"), ("tag", "model")),
        *(("sum", "nowhere"), ("role", "nowhere"), ("<b>", "too_long")),
    ]
    ref, *ends = found["values"][0]["place"]["span"]
    page = read(event_page(run, start))
    assert (ends, "made up" in text, "<b> xxx" in page.text) == ([8, 10], True, True)
    assert f"/evidence/{ref}/?range=8-10" in page.links()

    short = argument_origins(admin, run.uid, start.seq, Reach(1, 1000))
    assert [value.origin for value in short.values[:3]] == ["tool", "tool", "unknown"]
    assert "stopped early" in short.coverage.gaps
    read(f"/runs/{run.uid}/events/1/origins/", 404)


def test_what_a_rollback_left_behind_is_no_origin_for_later_calls(lab):
    run = lab.run(call("raw", hex=b"INV-9".hex()), call("look", what="INV-9"))
    lab.brain = script(call("look", what="INV-9"))
    run = lab.go_on(rollback.roll_back(lab.actor, run.uid, step=0, resume=True))

    looks = lab.events(run, "tool_call")[1:]

    assert [argument_origins(lab.actor, run.uid, look.seq).values[0].origin for look in looks] == ["tool", "nowhere"]
