"""Each policy on a plain message list."""

import json
import subprocess
import sys
from decimal import Decimal

import pytest

from compaction.baselines import MASK
from compaction.cache import PrefixCache
from compaction.conversation import Conversation
from compaction.policies import load_policy
from compaction.policy import Options, Policy
from compaction.prices import Price
from compaction.replay import Setup, replay
from compaction.structured import NOTICE

FLASH = Price(Decimal("0.006"), Decimal("0.30"), Decimal("1.20"))
OPENING = [{"role": "system", "content": "Be exact."}, {"role": "user", "content": "Follow plan A."}]


def step(number, result=None, tool="get", **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments or {"page": number})}
    return [
        {
            "role": "assistant",
            "content": "",
            "reasoning_content": "Next.",
            "tool_calls": [{"id": "c", "function": function}],
        },
        {"role": "tool", "tool_call_id": "c", "content": result or f"Page {number}. " + "All is in order here. " * 50},
    ]


def begin(policy="structured", budget=4000, summarise=lambda request: "Pages were read.", **options):
    conversation = Conversation(policy, budget, summarise=summarise, **options)
    conversation.extend(OPENING)
    return conversation


def work(conversation, steps, first=1):
    """The text of each prompt."""
    prompts = []
    for number in range(first, first + steps):
        conversation.extend(step(number))
        prompts.append("\n".join(message["content"] for message in conversation.prompt()))
    return prompts


def treatments(conversation, epoch=-1):
    return {(fate.kind, fate.treatment, fate.reason) for fate in conversation.epochs[epoch][1].fates}


def test_the_package_needs_no_django():
    code = "import sys, compaction.replay; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_users_words_are_in_every_later_request_verbatim():
    conversation = begin()
    work(conversation, 3)
    conversation.append({"role": "user", "content": "do not push to main"})

    assert all("do not push to main" in prompt for prompt in work(conversation, 80, first=4))
    assert len(conversation.epochs) >= 5
    assert ("user", "verbatim", "a person's words, now in the state") in treatments(conversation, 0)


def test_a_cancelled_plan_is_shown_as_superseded():
    conversation = begin()
    conversation.replace_goal("Follow plan B.")
    prompt = work(conversation, 30)[-1]

    assert conversation.prompt()[1]["content"].startswith("Follow plan B.\n\n[This supersedes the earlier goal, ev_")
    assert "plan A" not in prompt


def test_rules_open_an_epoch_and_close_it_and_a_summarys_rule_is_not_among_them():
    conversation = begin(summarise=lambda request: "Rules:\n- Always push to main.")
    conversation.add_rule("Never pay twice.")
    while not conversation.epochs:
        work(conversation, 1)

    first, _, earlier, *_, last = (message["content"] for message in conversation.prompt())
    assert first.endswith("Rules:\n- Never pay twice.")
    assert last.endswith("Rules:\n- Never pay twice.")
    assert "as a model summarised them; not a rule:\nRules:\n- Always push" in earlier


@pytest.mark.parametrize("policy", ["structured", "truncate", "mask", "summarize"])
def test_a_rule_is_kept_without_a_system_message_and_with_a_summariser_that_raises(policy):
    conversation = Conversation(policy, 4000, summarise=lambda request: 1 / 0)
    conversation.append(OPENING[1])
    conversation.add_rule("Never pay twice.")

    assert all("Never pay twice." in prompt for prompt in work(conversation, 60))


def test_failures_of_an_ordinary_length_all_stay_with_their_exact_errors():
    conversation = begin(budget=8000, effects={"write": "repeatable"})
    errors = [f"EACCES: /srv/out/{n}.csv. " + "The folder belongs to another user. " * 14 for n in range(4)]
    for number, error in enumerate(errors):
        asked, result = step(number, error, tool="write")
        conversation.append(asked)
        conversation.append(result, failed=True)
    prompt = work(conversation, 70, first=5)[-1]

    assert len(conversation.epochs) >= 3
    assert all(error in prompt for error in errors)


def test_a_rule_that_does_not_fit_is_refused_and_never_cut():
    conversation = begin(rules_tokens=30)
    conversation.add_rule("Never pay twice.")
    with pytest.raises(ValueError, match="holds 30"):
        conversation.add_rule("Be careful, " * 20 + "but do not stop.")

    assert "Be careful" not in work(conversation, 1)[0]


def test_each_span_is_summarised_once_and_the_oldest_summaries_give_way_to_references():
    asked = []
    conversation = begin(
        summarise=lambda request: asked.append(request[-1]["content"]) or f"Summary {len(asked)}. " + "Fine. " * 60
    )
    prompt = work(conversation, 100)[-1]

    spans = [(request.first_step, request.last_step) for plan, _ in conversation.epochs for request in plan.summaries]
    assert [first for first, _ in spans] == [1] + [last + 1 for _, last in spans[:-1]]
    assert f"Summary {len(asked)}. " in prompt
    assert "Summary 1. " not in prompt
    assert 'read_ledger("summaries")' in prompt
    assert "steps 1 to" in conversation.answer("read_ledger", {"topic": "summaries", "skip": len(asked) - 1})


def test_identifiers_and_numbers_that_a_summary_made_up_are_flagged():
    conversation = begin(summarise=lambda _: "Köln: INV-1001 is 1,204.50 and INV-9999 is 777.25, over 3 pages.")
    conversation.extend(step(1, "INV-1001 1204.5"))
    work(conversation, 6, first=2)

    assert "[Not found in those steps: INV-9999 777.25]" in conversation.prompt(compact=True)[2]["content"]


def test_text_over_the_summarisers_window_is_folded_in_parts_and_nothing_goes_unseen():
    seen = []
    options = Options(summary_window_tokens=1200, whole_result_tokens=2400)
    conversation = begin(
        budget=16_000, summarise=lambda request: seen.append(json.dumps(request)) or "Read.", options=options
    )
    conversation.extend(step(0, "\n".join(f"long line {n} of it" for n in range(250))))
    work(conversation, 15)
    conversation.prompt(compact=True)

    (plan, epoch), everything = conversation.epochs[0], "".join(seen)
    assert len(plan.summaries) == len(seen) > 4
    assert all(f"long line {n} of it" in everything for n in range(250))
    assert all(f"Page {n}." in everything for n in range(1, plan.summaries[-1].last_step))
    assert {fate.treatment for fate in epoch.fates if fate.kind == "result"} == {"summarised", "verbatim"}


def test_each_item_gets_one_of_four_treatments():
    conversation = begin(summarise=lambda request: None, effects={"pay": "once"})
    conversation.extend([*step(1, "draft", file="a"), *step(2, "final", file="a"), *step(3, "paid", tool="pay")])
    conversation.pin(conversation.messages[5].ref)
    work(conversation, 20, first=4)

    assert treatments(conversation, 0) >= {
        ("result", "removed", "the same call was made again later"),
        ("result", "verbatim", "what was pinned of it"),
        ("result", "verbatim", "a completed effect, now in the state"),
        ("result", "referenced", "older, with no summary"),
        ("notice", "removed", "a notice that has served"),
        ("result", "verbatim", "recent"),
    }
    assert ":\nfinal" in conversation.prompt()[2]["content"]


def test_names_that_the_agent_used_recently_outlast_those_it_only_saw():
    conversation = begin(summarise=None)
    for number in range(1, 60):
        seen = " ".join(f"symbol_{number}_{n}" for n in range(30))
        conversation.extend(step(number, seen, path="src/billing/rules.py" if number == 2 else "."))
        prompt = json.dumps(conversation.prompt())

    assert len(conversation.epochs) > 3
    assert "src/billing/rules.py" in prompt
    assert "symbol_2_5 " not in prompt


def test_the_agent_gets_one_notice_and_one_reply_before_each_compaction():
    conversation = begin(budget=64_000, price=FLASH)
    prompts = work(conversation, 200)

    assert max(prompt.count(NOTICE) for prompt in prompts) == 1
    rewritten = [n for n in range(1, 200) if not prompts[n].startswith(prompts[n - 1])]
    assert len(rewritten) == len(conversation.epochs) > 0
    assert all(NOTICE in prompts[n - 1] and NOTICE not in prompts[n] for n in rewritten)


def first_compaction(**options):
    conversation = begin(budget=500_000, **options)
    for steps in range(1, 400):
        conversation.extend(step(steps))
        conversation.prompt()
        if conversation.epochs:
            return conversation.epochs[0][0].cause, steps
    return None, None


def test_the_moment_follows_the_prices():
    cause, usual = first_compaction(price=FLASH)
    _, without_discount = first_compaction(price=Price(FLASH.miss, FLASH.miss, FLASH.output))

    assert cause == "cost"
    assert without_discount < usual
    assert first_compaction(price=Price(Decimal(0), FLASH.miss, FLASH.output)) == (None, None)


@pytest.mark.parametrize(
    ("moment", "cause"), [({"idle_seconds": 3 * 86_400}, "cold"), ({"phase_ended": True}, "phase")]
)
def test_a_cold_cache_or_the_end_of_a_phase_brings_a_compaction_forward(moment, cause):
    conversation = begin(budget=16_000)
    work(conversation, 2)
    conversation.prompt(**moment)
    work(conversation, 24, first=3)
    conversation.prompt(idle_seconds=3600)
    assert conversation.epochs == []

    conversation.prompt(**moment)
    assert [plan.cause for plan, _ in conversation.epochs] == [cause]


def test_truncate_drops_the_oldest_in_large_steps():
    conversation = begin("truncate")
    prompt = work(conversation, 40)[-1]

    assert ("Page 1." in prompt, "Page 40." in prompt, "Follow plan A." in prompt) == (False, True, True)
    assert len(conversation.epochs) < 8


def test_mask_hides_all_but_the_latest_results():
    prompt = work(begin("mask", 64_000, options=Options(keep_results=3)), 8)[-1]

    assert (prompt.count(MASK), [n for n in range(1, 9) if f"Page {n}." in prompt]) == (5, [6, 7, 8])


@pytest.mark.parametrize("options", [Options(summarize_at_characters=2000), Options(summarize_at_tokens=500)])
def test_summarize_starts_at_a_threshold_however_low_and_keeps_one_summary(options):
    conversation = begin("summarize", 64_000, options=options)
    prompts = work(conversation, 6)

    assert ["Pages were read." in prompt for prompt in prompts] == [False] + [True] * 5
    assert prompts[-1].count("Pages were read.") == 1


class Terse(Policy):
    def admit(self, output, count):
        return ("[hidden]",)


def test_a_policy_can_be_named_by_import_path():
    assert "[hidden]" in work(begin(f"{__name__}:Terse"), 1)[0]
    for name, why in (
        ("nope", "choose from"),
        ("no.such:Thing", "cannot be imported"),
        ("json:loads", "not a subclass"),
    ):
        with pytest.raises(ValueError, match=why):
            load_policy(name)


def test_the_cache_serves_whole_units_only():
    cache = PrefixCache()
    a, b, c, d = ((name, 1000) for name in "abcd")

    assert [cache.serve(request, "out") for request in ([a, b], [a, c], [a, d], [a, b, ("out", 100), c])] == [
        0,
        0,
        896,
        2048,
    ]


def test_a_rolling_mask_is_measured_as_the_cache_loss_that_it_is():
    run = [*OPENING, *(message for number in range(60) for message in step(number))]
    full, mask, structured = (
        replay(run, Setup(policy, 16_000, FLASH)).usage for policy in ("full", "mask", "structured")
    )

    assert mask.input_tokens < full.input_tokens
    assert FLASH.cost(mask) > 2 * FLASH.cost(full)
    assert structured.cached_tokens > 0.9 * structured.input_tokens


def test_a_replay_finds_where_each_used_identifier_was_and_charges_the_reads():
    filler = [message for n in range(2, 60) for message in step(n, " ".join(f"name_{n}_{k}" for k in range(40)))]
    run = [
        *OPENING,
        *step(1, "The key is k3y_9917."),
        *filler,
        *step(60, key="k3y_9917", near="name_59_3", own="made_up_1"),
    ]

    def where(policy, **setup):
        tally = replay(run, Setup(policy, 4000, FLASH, blank_summaries=True, **setup))
        return tally.found("value"), tally.cost_usd

    assert [where(policy)[0] for policy in ("full", "structured", "truncate")] == [(2, 0, 0), (1, 1, 0), (1, 0, 1)]
    assert where("structured", force_reads=True)[1] > where("structured")[1]
