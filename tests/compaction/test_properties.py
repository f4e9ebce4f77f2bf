"""What holds for any history and any budget."""

import json
import random
import re
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compaction.conversation import Conversation
from compaction.memory import KEEPING_TOOLS, READING_TOOLS
from compaction.policy import Options, OverBudget
from tests.support.deepseek import true_tokens, validate
from tests.support.sizes import THOROUGH

TOOLS = [
    {"type": "function", "function": tool}
    for tool in (
        *READING_TOOLS,
        *KEEPING_TOOLS,
        *({"name": name, "parameters": {"type": "object"}} for name in ("get", "pay")),
    )
]
WORDS = [
    "ledger",
    "order_id",
    "src/app/main.py",
    "42",
    "1,204.50",
    "é😀",
    "发票",
    "\n",
    "\n",
    "ERROR denied",
    '"',
    "\\",
]


def text(rng, size):
    kind = rng.choice(["prose", "prose", "json", "table", "line"])
    if kind == "json":
        return json.dumps({"rows": [{"id": f"R-{rng.randrange(10**5)}", "sum": n} for n in range(size // 30)]})
    if kind == "table":
        return "id,sum\n" + "".join(f"R-{rng.randrange(10**5)},{n}\n" for n in range(size // 12))
    return rng.randbytes(size // 2).hex() if kind == "line" else " ".join(rng.choices(WORDS, k=size // 8))


def size(rng):
    return rng.choice([0, 20, 20, 200, 200, 900, 900, 3000, 25_000])


@cache
def rendered_tokens(body):
    return true_tokens(validate(body))


def tokens_of(messages):
    """Raises unless DeepSeek's validator accepts the request."""
    return rendered_tokens(json.dumps({"model": "deepseek-flash", "tools": TOOLS, "messages": messages}).encode())


def read_whole(conversation, ref):
    pages, offset = [], 0
    while offset is not None:
        header, _, page = conversation.answer("read_evidence", {"ref": ref, "offset": offset}).partition("\n")
        pages.append(page)
        offset = int(more[1]) if (more := re.search(r"next offset (\d+)", header)) else None
    return "".join(pages)


def listed_refs(conversation):
    refs, skip = [], 0
    while skip is not None:
        page = conversation.answer("read_ledger", {"topic": "steps", "skip": skip})
        refs += re.findall(r"(?:get|pay): (ev_\w+)", page)
        skip = int(more[1]) if (more := re.search(r"skip=(\d+)", page)) else None
    return refs[::-1]


@pytest.mark.parametrize("policy", ["structured", "truncate", "mask", "summarize", "full"])
@settings(max_examples=12 if THOROUGH else 6, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), budget=st.integers(3000, 14_000))
def test_every_request_is_valid_within_budget_stable_in_its_epoch_and_holds_every_rule(policy, seed, budget):
    rng = random.Random(seed)
    options = Options(keep_results=rng.randint(1, 10), summary_window_tokens=rng.choice([None, 2500]))

    def summarise(request):
        assert tokens_of(request) <= (options.summary_window_tokens or budget)
        return rng.choice([None, "", "It went well.", text(rng, 6000)])

    conversation = Conversation(
        policy, budget, summarise=summarise, tools=TOOLS, effects={"pay": "once"}, options=options
    )
    conversation.extend([{"role": "system", "content": "Be exact."}, {"role": "user", "content": "Close the books."}])
    rules, results, last, last_epoch = [], [], [], 0
    for step in range(30):
        if rng.random() < 0.15:
            rules.append(f"Never touch account {step}.")
            conversation.add_rule(rules[-1])
        try:
            prompt = conversation.prompt(compact=rng.random() < 0.05, phase_ended=rng.random() < 0.1)
        except OverBudget:
            assert policy == "full"
            return
        measured = tokens_of(prompt)
        assert measured <= budget
        assert len(conversation.epochs) > last_epoch or prompt[: len(last)] == last
        assert all(any(rule in message["content"] for message in prompt) for rule in rules)
        last, last_epoch = prompt, len(conversation.epochs)

        conversation.measured(measured)
        calls = [
            {
                "id": f"c{n}",
                "function": {
                    "name": rng.choice(["get", "pay"]),
                    "arguments": json.dumps({"q": text(rng, size(rng) // 8)}),
                },
            }
            for n in range(rng.choice([0, 1, 1, 1, 2, 6]))
        ]
        conversation.append(
            {"role": "assistant", "content": "On it.", "reasoning_content": text(rng, size(rng)), "tool_calls": calls}
        )
        if rng.random() < 0.2 or not calls:
            conversation.append({"role": "user", "content": text(rng, size(rng) // 10)})
        for call in rng.sample(calls, len(calls)):
            results.append(text(rng, size(rng)))
            conversation.append(
                {"role": "tool", "tool_call_id": call["id"], "content": results[-1]}, failed=rng.random() < 0.2
            )

    for (_, before), (_, after) in zip(conversation.epochs, conversation.epochs[1:], strict=False):
        assert len(after.fates) >= len(before.messages)
    if policy == "structured":
        assert [read_whole(conversation, ref) for ref in listed_refs(conversation)] == results
