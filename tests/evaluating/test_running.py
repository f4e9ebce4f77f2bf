import json
import re
from dataclasses import replace
from decimal import Decimal

import pytest

from access.actors import Actor
from access.errors import BadInput, Conflict, Denied
from access.labels import Label
from access.models import Role
from agentops.demo.standin import Answer
from runs import actions, curating
from runs.agents.folder import read_folder
from runs.agents.versions import deploy
from runs.engine import leases, sweeper
from runs.evaluating import intervals
from runs.evaluating.finding import list_evaluations
from runs.evaluating.parsing import parse_task_set
from runs.evaluating.reporting import listed, read_report
from runs.evaluating.running import advance
from runs.evaluating.starting import start_evaluation
from runs.models import AgentVersion, InboxItem, Run
from runs.notifying.models import Delivery, Webhook
from runs.notifying.outbox import TOPICS
from runs.record.verify import verify_run
from runs.tools.recall import _earlier_notes
from tests.api.conftest import Api
from tests.support.agents import call, filler, is_summary_request, script, write_agent
from tests.support.serving import token_for
from tests.web.site import client_for

NEEDLE = call("look", what="needle-7")


def task_set(lab, task="", top="", repeats=1, spend=1):
    head = f'name = "books"\nagent = "clerk"\nrepeats = {repeats}\nspend_usd = {spend}\n{top}\n'
    return f'{head}[[tasks]]\nname = "close"\ngoal = "Close."\ninputs = {{world = "{lab.world}"}}\n{task}\n'


def plan(lab, text, tune=False, **agent):
    deploy(lab.actor, read_folder(write_agent(lab.folder, **agent)))
    return start_evaluation(lab.actor, parse_task_set(text), tune=tune)


def evaluate(lab, text, **options):
    return read_report(lab.actor, advance(plan(lab, text, **options)).uid)


def then_answer(steps, answer):
    """Takes the steps, and answers from what its prompt still shows."""
    acting = script(*steps)

    def brain(request):
        reply = acting(request)
        return Answer(answer(json.dumps(request["messages"]))) if reply.content == "All done." else reply

    return brain


def the_needle(prompt):
    return "Found NEEDLE-7  row." if "needle-7 row" in prompt else "Found nothing."


def test_a_policy_that_drops_a_fact_fails_beside_the_reference_and_says_where(lab):
    lab.brain = then_answer([NEEDLE, *filler(3), call("look", what="table2", lines=25)], the_needle)
    top = 'policies = ["truncate"]\nbudget_tokens = 1500\n[acceptance]\nretention = 0.5\nmax_repeated_work = 1'
    report = evaluate(
        lab, task_set(lab, 'checks = [{kind = "answer_contains", text = "needle-7 row"}]', top, repeats=2)
    )
    full, truncate = report.policies
    assert (report.verdict, report.stand_in, full.compactions, AgentVersion.objects.count()) == ("failed", True, 0, 1)
    assert [(it.rates["retention"].passed, it.runs, it.repeated_work.total) for it in report.policies] == [
        (2, 2, 2),
        (0, 2, 2),
    ]
    assert truncate.rates["retention"].difference.value == -1
    assert [(it.name, it.met) for it in truncate.criteria] == [("max_repeated_work", True), ("retention", False)]
    runs = list(Run.objects.filter(evaluation=report.id).order_by("pk"))
    assert (report.spent_usd, report.reserved_usd) == (sum(run.cost_usd for run in runs), 0)
    assert full.cost_usd.total + truncate.cost_usd.total == report.spent_usd
    # The second repeat found nothing of the first in the cache.
    assert runs[0].cached_tokens == runs[2].cached_tokens < runs[0].input_tokens

    client, api = client_for(lab.actor, "rae", Role.REVIEWER), Api(token_for(lab.actor, Role.REVIEWER))
    assert [failure.run for failure in report.failures] == [runs[1].uid, runs[3].uid]
    page = client.get(f"/evaluations/{report.id}/").content.decode()
    assert "0% (0 of 2)" in page
    why = client.get(re.search(r'href="([^"]+/why/[^"]+)"', page)[1].replace("&amp;", "&"))
    assert why.context["why"].verdict not in ("never_observed", "present")
    assert report.id in client.get("/evaluations/").content.decode()
    assert api(f"GET evaluations/{report.id}/")["verdict"] == "failed"
    assert [it["verdict"] for it in api("GET evaluations/")["items"]] == ["failed"]
    assert ">Failed<" in client.get("/evaluations/").content.decode()
    assert runs[0].uid not in (client.get("/runs/").content + client.get("/").content).decode()
    assert runs[0].uid in client.get(f"/runs/?evaluation={report.id}").content.decode()
    assert runs[0].uid not in json.dumps(api("GET runs/"), default=str)
    Run.objects.filter(pk=Run.objects.first().pk).update(label=Label.SECRET)
    reviewer = Actor(lab.actor.workspace, Role.REVIEWER, lab.actor.id)
    assert [(it.verdict, it.outcome) for it in listed(reviewer, list(list_evaluations(reviewer)))] == [
        (None, "finished")
    ]


def test_nothing_reaches_the_world_an_inbox_a_webhook_or_a_later_run(lab):
    agent = {"tables": "[inbox]\nask = true", "tools": {"pay": 'unique = "agent"', "raw": "approval = true"}}
    real = lab.run(call("pay", invoice="A"), call("write", path="/srv/x"), **agent)
    Webhook.objects.create(workspace=lab.actor.workspace, uid="whk_1", url="http://127.0.0.1/", topics=TOPICS)
    lab.brain = script(
        [call("pay", invoice="A"), call("write", path="/srv/x"), call("pay", invoice="B"), call("raw", hex="41")],
        [call("ask", kind="question", text="May I?"), call("ask", kind="exception", text="Odd")],
        call("note", kind="constraint", text="Invoices are slow."),
    )
    task = (
        f'from_run = "{real.uid}"\nanswer = "Yes."\nchecks = [{{kind = "never_called", tool = "pay", after_step = 1}}]'
    )
    report = evaluate(lab, task_set(lab, task), **agent)
    assert report.verdict == "passed"
    paid, denied, unknown, unapproved, answer, *_ = lab.shown_results()
    assert (paid, answer) == ("paid A", "Yes.")
    assert "EACCES" in denied
    assert unknown.startswith("[Stubbed] pay")
    assert unapproved.startswith("[Stubbed] raw")
    assert (lab.marks("pay"), lab.marks("write")) == (["A"], ["/srv/x"])
    assert not InboxItem.objects.exists()
    assert not Delivery.objects.exists()
    last = Run.objects.order_by("pk").last()
    assert lab.events(last, "note")
    with pytest.raises(Conflict, match="stays as it ended"):
        curating.say(lab.actor, last.uid, "One more thing.")
    later = lab.run(call("pay", invoice="B"), **agent)
    assert (lab.marks("pay"), _earlier_notes(later)) == (["A", "B"], {})


def test_events_come_at_their_steps_in_slices_and_an_interrupted_effect_happens_once(lab):
    lab.folder.mkdir()
    (lab.folder / "result.json").write_text('{"type": "object", "properties": {"summary": {"type": "string"}}}')
    tables = (
        '[subtasks.payer]\ndescription = "Pays"\ninstructions = "instructions.md"\ntools = ["pay"]\n'
        'result = "result.json"\n[inbox]\nask = true'
    )
    parent = then_answer(
        [NEEDLE, call("pay", invoice="A"), call("delegate", subtask="payer", goal="Pay C.")],
        lambda prompt: "See " + re.search(r"\[(ev_\w+)\]\\nneedle", prompt)[1],
    )
    child = script(call("pay", invoice="C"), call("submit_result", summary="Paid."))
    lab.brain = lambda request: (child if "Pay C." in request["messages"][1]["content"] else parent)(request)
    task = """events = [
        {at_step = 2, say = "Be brief."}, {at_step = 2, interrupt = true}, {at_step = 0, rule = "Never pay C."},
        {at_step = 3, goal = "Only report."}, {at_step = 3, compact = true},
    ]
    checks = [
        {kind = "called", tool = "pay", arguments = {invoice = "A", amount = 10}, at_most = 1},
        {kind = "never_called", tool = "pay", arguments = {invoice = "C"}},
        {kind = "cites", text = "needle-7 row 0"}, {kind = "cites", text = "paid A"},
        {kind = "answer_lacks", text = "ev_"},
    ]"""
    evaluation = plan(lab, task_set(lab, task, 'effects = "own"\npolicies = ["full"]'), tables=tables)
    slices = 0
    while advance(evaluation, seconds=0).status == "running":
        slices += 1
        run = Run.objects.order_by("pk").first()
        assert (sweeper.sweep(), leases.acquire(run.uid)) == ([], None)
        assert len(lab.model.requests) <= slices
    report = read_report(lab.actor, evaluation.uid)
    assert [(it.measures, it.step, it.what) for it in report.failures] == [
        ("rules", 3, "It did at step 3."),
        ("traceability", 4, "No result that it cites holds that."),
        ("decisions", 4, "It has it."),
    ]
    assert report.policies[0].rates["resumption"].passed == 1
    assert lab.marks("pay") == ["A", "C"]
    told = ("call_interrupted", "user_message", "goal_replaced", "compaction_requested")
    assert [(it.step, it.kind) for it in lab.events(run) if it.kind in told] == list(
        zip((2, 2, 3, 3), told, strict=True)
    )
    assert all(words in lab.last_words() for words in ("Be brief.", "Never pay C.", "Only report."))
    assert (verify_run(run := lab.fresh(run)), report.spent_usd) == (None, run.cost_usd)


def test_the_limit_is_never_passed_and_leaves_even_results(lab):
    lab.brain = script(*filler(2))
    top = 'policies = ["mask", "truncate"]'
    report = evaluate(lab, task_set(lab, top=top, repeats=20, spend="0.004"), top="max_output_tokens = 100")
    assert (report.status, report.verdict) == ("limit", "incomplete")
    assert 0 < report.spent_usd == sum(run.cost_usd or 0 for run in Run.objects.all()) <= Decimal("0.004")
    (counted,) = {policy.runs for policy in report.policies}
    assert (len(report.policies), 3 * counted + sum(it.runs for it in report.left_out)) == (3, 60)
    assert set(Run.objects.values_list("status", flat=True)) == {"completed", "cancelled"}


def test_an_outage_stalls_and_fails_nothing_but_a_runs_own_stop_does(lab):
    acting, outage = script(*filler(4)), ["503"] * 7

    def brain(request):
        if len(request["messages"]) == 6 and outage and Run.objects.count() == 2:
            lab.model.inject(*outage)
            outage.clear()
        return acting(request)

    lab.brain = brain
    top = 'policies = ["summarize"]\nbudget_tokens = 2500'
    evaluation = plan(lab, task_set(lab, "events = [{at_step = 3, compact = true}]", top), tables="[limits]\nsteps = 4")
    report = read_report(lab.actor, advance(evaluation).uid)
    assert (report.status, report.verdict, report.policies) == ("stalled", "incomplete", [])
    with pytest.raises(Conflict, match="--continue"):
        actions.resume(lab.actor, report.stopped_run)
    report = read_report(lab.actor, advance(evaluation).uid)
    assert [it.what for it in report.failures] == ["The run did not complete: Step limit reached."] * 2
    assert len(lab.step_requests()) == 8
    # The outage struck the summary, which was waited for.
    asked = [json.loads(exchange.body) for exchange in lab.model.requests if not exchange.answered]
    assert [is_summary_request(request) for request in asked] == [True] * 7
    assert [it.payload.failure for it in lab.events(Run.objects.order_by("pk").last(), "summary")] == [""]


def test_tuning_steps_back_from_the_budget_that_loses_the_fact(lab):
    lab.brain = then_answer([NEEDLE, *filler(3)], the_needle)
    task = 'checks = [{kind = "answer_contains", text = "needle-7"}]'
    report = evaluate(lab, task_set(lab, task, 'policies = ["truncate"]\nbudget_tokens = 9000'), tune=True)
    *passing, failing = report.policies[1:]
    assert {it.rates["pass_rate"].passed for it in passing} == {1}
    assert failing.budget_tokens <= passing[-1].peak_tokens * 0.75
    assert (report.tuning.budget_tokens, report.tuning.failed_at) == (passing[-1].budget_tokens, failing.budget_tokens)
    assert f"budget_tokens = {passing[-1].budget_tokens}\n" in report.tuning.agent_toml
    assert report.verdict == "passed"


def test_what_cannot_work_is_refused_before_anything_is_spent(lab):
    operator = replace(lab.actor, role=Role.OPERATOR, id="usr_1")
    with pytest.raises(BadInput, match="llama has no price"):
        plan(lab, task_set(lab), tables='[context]\nsummary_model = "llama"')
    deploy(lab.actor, read_folder(write_agent(lab.folder)))
    for text, said in {
        task_set(lab, spend="0.01"): "One request to deepseek-flash could cost",
        task_set(lab, top='policies = ["os:system"]'): "only the command line",
        task_set(lab, top='effects = "own"'): "admin role",
        task_set(lab, 'checks = [{kind = "never_called", tool = "pai"}]'): "Did you mean 'pay'",
        task_set(lab, 'checks = [{kind = "called", tool = "pay", arguments = {id = 1}}]'): "no argument 'id'",
        task_set(lab, 'from_run = "run_none"'): "Task 'close': There is no run",
        task_set(lab, f'answer = "sk-{"3f9a1c7e" * 4}"'): "holds a secret",
    }.items():
        with pytest.raises((BadInput, Denied), match=said):
            start_evaluation(operator, parse_task_set(text))


def test_intervals_agree_with_published_figures():
    def rounded(estimate):
        return [round(figure, 4) for figure in (estimate.low, estimate.high)]

    def outcomes(passed, of):
        return [True] * passed + [False] * (of - passed)

    # The worked examples of Newcombe's two papers in Statistics in Medicine, 1998.
    assert rounded(intervals.rate(outcomes(81, 263))) == [0.2553, 0.3662]
    assert rounded(intervals.rate(outcomes(0, 20))) == [0, 0.1611]
    assert rounded(intervals.rate_difference(outcomes(56, 70), outcomes(48, 80))) == [0.0524, 0.3339]
    assert rounded(intervals.mean([1, 2, 3])) == [-0.4843, 4.4843]
    assert [intervals.percentile(range(1, 21), percent) for percent in (50, 95)] == [10, 19]
