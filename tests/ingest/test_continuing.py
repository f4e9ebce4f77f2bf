import json

import openai
import pytest

from access import audit
from access.errors import BadInput, Conflict
from runs.ingest.exporting import export_messages
from runs.ingest.importing import import_transcript
from runs.models import Run
from runs.operating.adopting import Adopter
from runs.operating.forking import fork
from runs.record.prompts import request_at_step
from runs.record.verify import verify_run
from tests.support import agents
from tests.support.agent_logs import LOGS, SUMMARY
from tests.support.deepseek import true_tokens, validate
from tests.support.serving import serving, token_for
from tests.support.transcripts import assistant, call, chat, tool, user

UNTIDY = [
    {"role": "system", "content": "The other agent's instructions."},
    tool("orphan", "An early output."),
    user("Close the books."),
    assistant(call("a"), call("b", arguments="not JSON")),
    tool("b", "x " * 20_000),
    assistant(call("twice"), call("twice"), call("c", name="")),
    tool("twice"),
    assistant(),
    assistant(call("last")),
]


def imported(lab, source):
    return import_transcript(lab.actor, "run.json", json.dumps(source).encode()).run


def continued(lab, origin, step, **choices):
    return lab.go_on(
        fork(lab.actor, origin.uid, step=step, adopter=Adopter("clerk", {"world": str(lab.world)}), **choices)
    )


def prompts(run, after):
    return [validate(request_at_step(run, step).body) for step in range(after + 1, run.steps + 1)]


def test_an_agent_goes_on_with_any_imported_run_in_valid_requests(lab):
    lab.start(agents.call("look", what="ledger"))
    for source, step in [(UNTIDY, 4), (UNTIDY, 1), (UNTIDY, 0), (chat(), 2), (LOGS["claude-code"], 2)]:
        origin = imported(lab, source)
        run = continued(lab, origin, step)

        assert (run.status, run.steps, run.agent_name, verify_run(run)) == ("completed", step + 2, "clerk", None)
        first, _ = prompts(run, step)
        assert agents.RULE in first
        assert "The other agent's instructions." not in first
        assert request_at_step(run, step + 1).exact
        assert lab.fresh(origin).status == "imported"
    assert SUMMARY in first


def test_a_history_beyond_the_budget_and_the_step_limit_is_cut_to_its_latest_steps(lab):
    lab.start(*agents.filler(8), tables=agents.budget(6000))
    steps = [(assistant(call(f"c{n}")), tool(f"c{n}", f"Output {n}: " + "word " * 100)) for n in range(510)]
    run = continued(lab, imported(lab, [user(), *(message for step in steps for message in step)]), 510, goal="Sum up.")

    sent = prompts(run, 510)
    assert (run.status, run.steps) == ("completed", 519)
    assert max(map(true_tokens, sent)) <= 6000
    assert all(words in sent[0] for words in ("Output 509:", "Sum up.", "earlier messages are left out"))
    assert "Output 1:" not in sent[0]


def test_what_cannot_be_continued_says_why(lab):
    own, origin = lab.start(tables=agents.budget(6000)), imported(lab, chat())

    with pytest.raises(Conflict, match="Name an agent"):
        fork(lab.actor, origin.uid, step=1)
    with pytest.raises(BadInput, match="has an agent already"):
        continued(lab, own, 0)
    with pytest.raises(BadInput, match="has no goal"):
        continued(lab, imported(lab, [assistant(content="Hello.")]), 1)
    with pytest.raises(BadInput, match="do not fit a budget of 6,000"):
        continued(lab, imported(lab, [user("word " * 20_000)]), 0)


def test_a_run_of_our_own_exports_whole_and_imports_with_the_same_counts(lab):
    run = lab.run(*agents.filler(12), tables=agents.budget(6000))
    messages = json.loads(b"".join(export_messages(lab.actor, run.uid)))

    again = imported(lab, messages)
    assert run.compactions
    assert (again.steps, again.tool_calls) == (run.steps, run.tool_calls) == (13, 12)
    assert [message["role"] for message in messages[:4]] == ["system", "user", "assistant", "tool"]
    assert [entry.subject for entry in audit.entries(lab.actor) if entry.action == "export.messages"] == [run.uid]


def test_a_run_recorded_by_the_gateway_exports_and_is_continued(lab):
    lab.start(agents.call("look", what="ledger"), agents.call("look", what="bank"))
    history = [{"role": "system", "content": "Be brief."}, user("Hello."), assistant(content="Hi."), user("Go on.")]
    with serving() as url, openai.OpenAI(base_url=f"{url}/v1", api_key=token_for(lab.actor)) as client:
        client.chat.completions.create(model="deepseek-flash", messages=history)
        origin = agents.wait_until(Run.objects.filter(status="imported").first)

    exported = json.loads(b"".join(export_messages(lab.actor, origin.uid)))
    assert [message["content"] for message in exported] == ["Be brief.", "Hello.", "Hi.", "Go on.", "Step 1"]
    run = continued(lab, origin, origin.steps)
    assert (run.status, verify_run(run)) == ("completed", None)
    assert all(words in prompts(run, origin.steps)[0] for words in ("Hi.", "Go on.", agents.RULE))
