"""How exchanges become runs."""

import json
import random
from datetime import UTC, datetime

import pytest

from access.actors import Actor
from access.models import Role
from evidence.models import Evidence
from runs.finding import RunFilter, list_runs
from runs.gateway.answers import Answer
from runs.gateway.recording import Exchange, record
from runs.models import Run, StoredEvent
from runs.operating.adopting import Adopter
from runs.operating.forking import fork
from runs.record import events as e
from runs.record.prompts import request_at_step
from runs.record.reading import decoded, load_state, stored
from runs.record.verify import verify_run
from tests.support.agents import call
from tests.support.crawling import crawl, pages_of
from tests.support.deepseek import validate
from tests.web.site import Page, client_for, exchange

SYSTEM = {"role": "system", "content": "Be brief."}


def user(text):
    return {"role": "user", "content": text}


class Chat:
    def __init__(self, actor, name="", goal="Look around."):
        self.actor, self.name, self.messages, self.sent = actor, name, [SYSTEM, user(goal)], []

    def ask(self, reply, status=200, **settings):
        body = {"model": "deepseek-flash", "messages": self.messages, **settings}
        answer = {"choices": [{"message": reply, "finish_reason": "stop"}], "usage": {"prompt_tokens": 100}}
        answered = Answer(status, False, json.dumps(answer).encode(), 5)
        self.run = record(self.actor, Exchange(self.name, json.dumps(body).encode(), datetime.now(UTC), answered))
        if status == 200:
            self.sent.append(list(self.messages))
            self.messages.append(reply)
        return self.run

    def step(self, number, **settings):
        reply, result = exchange(f"result {number} " * 40, id=f"call_{number:020}", arguments=f'{{"n": {number}}}')
        self.ask(reply, **settings)
        self.messages.append(result)

    def assert_rebuilds(self):
        def gist(messages):
            return [(one["role"], one["content"], one.get("tool_call_id"), one.get("tool_calls")) for one in messages]

        for step, sent in enumerate(self.sent, 1):
            assert gist(json.loads(request_at_step(self.run, step).body)["messages"]) == gist(sent), step
        assert verify_run(Run.objects.get(pk=self.run.pk)) is None


def test_storage_is_linear_although_the_client_sends_everything_each_time(admin):
    chat, sizes = Chat(admin), []
    for number in range(30):
        chat.step(number)
        payloads = sum(len(payload) for payload in StoredEvent.objects.values_list("payload", flat=True))
        sizes.append((StoredEvent.objects.count(), payloads + sum(Evidence.objects.values_list("size", flat=True))))
    assert sizes[29][0] - sizes[28][0] == 3
    assert sizes[29][1] - sizes[28][1] < 1.05 * (sizes[12][1] - sizes[11][1])
    assert Run.objects.get().steps == 30
    chat.assert_rebuilds()


def test_runs_are_told_apart_by_name_by_history_and_by_caller(admin):
    twins, hello = [Chat(admin), Chat(admin)], {"role": "assistant", "content": "Hello."}
    for turn in ("first", "second"):
        for number, chat in enumerate(twins):
            chat.ask(hello)
            chat.messages.append(user(f"{turn} of {number}"))
    assert sorted(Run.objects.values_list("steps", flat=True)) == [2, 2]

    examples = [Chat(admin), Chat(admin)]
    for chat in examples:
        chat.messages += [{"role": "assistant", "content": "An example. " * 20}, user("Now you.")]
        chat.ask(hello)
    stranger = Chat(Actor(admin.workspace, Role.OPERATOR, "tok_other"))
    stranger.messages = twins[0].messages
    named = [Chat(admin, "order 17", goal) for goal in ("One.", "Two.")]
    runs = [chat.run for chat in examples] + [chat.ask(hello) for chat in (stranger, *named)]
    assert (len({run.pk for run in runs}), runs[-1] == runs[-2], Run.objects.count()) == (4, True, 6)


def test_sub_agents_under_one_name_are_child_runs_that_the_run_pays_for(admin):
    boss, scouts = Chat(admin, "job"), [Chat(admin, "job", goal) for goal in ("North.", "South.")]
    boss.step(0)
    for number in range(6):
        scouts[number % 2].messages[0] = {"role": "system", "content": "You scout."}
        scouts[number % 2].step(number + 1)
    boss.step(9)
    figures = [(run.relation, run.steps, run.compactions, run.input_tokens) for run in Run.objects.order_by("pk")]
    assert figures == [("", 2, 0, 800), ("subtask", 3, 0, 300), ("subtask", 3, 0, 300)]
    assert not Run.objects.filter(owes_word=True)
    assert [run.pk for run in list_runs(admin, RunFilter(title="job"))] == [boss.run.pk]
    olive = client_for(admin, "olive")
    for chat in (boss, scouts[0]):
        chat.assert_rebuilds()
        assert crawl(olive, *pages_of(chat.run, decoded(stored(chat.run))), each=1)


@pytest.mark.parametrize("name", ["", "named"])
def test_instructions_that_tell_the_time_do_not_split_a_conversation(admin, name):
    chat = Chat(admin, name)
    for minute in range(3):
        chat.messages[0] = {"role": "system", "content": f"It is 9:0{minute}."}
        chat.ask({"role": "assistant", "content": "Yes."})
        chat.messages.append(user("Sure?"))
    assert Run.objects.get().steps == 3
    chat.assert_rebuilds()


def test_a_reply_is_known_again_without_its_reasoning_and_a_retry_stays_in_its_run(admin):
    chat = Chat(admin)
    chat.ask({}, 429)
    reply, result = exchange("ok", said="", arguments='{"a": 1, "b": 2}')
    chat.ask(reply | {"reasoning_content": "Hm."})
    reply["tool_calls"][0]["function"]["arguments"] = '{"b":2,"a":1}'
    chat.messages[-1:] = [reply | {"content": None}, result | {"content": [{"type": "text", "text": "ok"}]}]
    chat.ask({}, 503)
    run = chat.ask({"role": "assistant", "content": "Done."})
    assert (Run.objects.count(), run.steps, run.compactions, stored(run, e.ToolResult).count()) == (1, 2, 0, 1)


def test_a_client_that_rewrites_its_history_is_shown_as_a_compaction_with_what_it_dropped(admin):
    chat = Chat(admin)
    for number in range(4):
        chat.step(number)
    messages = chat.messages
    messages[7] = messages[7] | {"content": "[cleared]"}
    messages[2:6] = [user("Summary: two things were seen.")]
    chat.step(4)
    chat.step(5, tools=[{"type": "function", "function": {"name": "look"}}])

    _, rewritten, retooled = decoded(stored(chat.run, e.EpochStarted).order_by("seq"))
    treatments = [fate.treatment for fate in rewritten.payload.fates]
    assert treatments == ["verbatim"] * 2 + ["removed"] * 4 + ["verbatim", "referenced", "verbatim"]
    assert (Run.objects.get().compactions, retooled.payload.cause, stored(chat.run, e.ToolResult).count()) == (
        1,
        "settings",
        5,
    )
    chat.assert_rebuilds()
    olive = client_for(admin, "olive")
    page = Page(olive.get(f"/runs/{chat.run.uid}/events/{rewritten.seq}/"))
    assert ("dropped by the client" in page.text, "result 0" in page.text) == (True, True)
    assert len(crawl(olive, *pages_of(chat.run, decoded(stored(chat.run))), each=1)) > 30


@pytest.mark.parametrize("seed", range(4))
def test_whatever_a_named_client_does_to_its_history_each_request_is_rebuilt(admin, seed):
    rng, chat = random.Random(seed), Chat(admin, "job")
    for number in range(14):
        if rng.random() < 0.2:
            chat.ask({}, 500)
        chat.step(number, **rng.choice([{}, {}, {}, {"temperature": 1}]))
        messages, change = (
            chat.messages,
            rng.choice(["none", "drop", "mask", "prompt", "summary", "again", "same", "edit"]),
        )
        if change == "drop" and len(messages) > 5:
            messages[:] = [*messages[:2], *messages[-2:]]
        elif change == "mask":
            messages[:] = [one | {"content": "[cleared]"} if one["role"] == "tool" else one for one in messages]
        elif change == "prompt":
            messages[0] = SYSTEM | {"content": f"It is {number} o'clock."}
        elif change == "summary":
            messages[1:] = [user(f"So far: {number}")]
        elif change == "again":
            del messages[-2:]
        elif change == "same":
            messages += [user("Go on."), user("Go on.")]
        elif change == "edit":
            messages[-2] = messages[-2] | {"content": "Shorter."}
    assert chat.run.steps == 14
    chat.assert_rebuilds()


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}, 7]},
        {"role": "user", "content": "half \ud83d of an emoji, and a \0"},
        {"role": ["odd"], "content": {"a": 10**30}, "tool_calls": "none"},
        {"role": "tool", "tool_call_id": 5},
        {"role": "assistant", "tool_calls": [{"function": {"arguments": {"a": 1}}}, None]},
    ],
)
def test_an_odd_message_is_still_recorded(admin, message):
    chat = Chat(admin, "odd")
    chat.messages.append(message)
    chat.step(0, tools="many")
    del chat.messages[0]
    chat.step(1)
    assert verify_run(Run.objects.get()) is None
    assert request_at_step(chat.run, chat.run.steps).body


def test_an_agent_goes_on_with_a_gateway_run_which_itself_still_grows(lab, admin):
    lab.start(call("look", what="ledger"))
    chat = Chat(admin)
    for number in range(4):
        chat.step(number, tools=[{"type": "function", "function": {"name": "theirs"}}])
        if number == 2:
            chat.messages[2:4] = [user("Summary: one thing was seen.")]
    for step in (1, 4):
        adopter = Adopter("clerk", {"world": str(lab.world)})
        run = lab.go_on(fork(admin, chat.run.uid, step=step, adopter=adopter))
        chat.step(10 + step)
        first = request_at_step(run, step + 1).body
        validate(first)
        assert (run.status, b"theirs" in first, b"Summary: one" in first) == ("completed", False, step == 4)
        assert (verify_run(run), load_state(run).through) == (None, "")
    chat.assert_rebuilds()
