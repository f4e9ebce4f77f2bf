"""More state than any prompt can hold: each entry is present or retrievable, and still enforced."""

import json
import re
from collections import Counter

from compaction.memory import Pager
from runs import actions
from runs.engine import leases
from runs.engine.driver import drive
from runs.engine.session import Conduct, Session
from runs.record.journal import Journal
from runs.tools.lookups import Lookups
from runs.tools.processes import Outcome
from tests.support.agents import budget, call
from tests.support.deepseek import true_tokens, validate
from tests.support.sizes import THOROUGH

# A fifth of the state still outgrows the prompt and needs paging.
STEPS = 100 if THOROUGH else 20


class Bank:
    """Stands where the tool processes would, as 5,500 real calls prove no more here and take longer."""

    def __init__(self):
        self.asked = Counter()

    def call(self, tool, arguments, context):
        self.asked[arguments["invoice"]] += 1
        return (
            Outcome("raised", b"no answer", "text/plain", in_doubt=True)
            if "D" in arguments["invoice"]
            else Outcome("ok", b"paid", "text/plain")
        )


def listed(lookups, topic):
    lines, skip = [], 0
    while skip is not None:
        header, *page = lookups.answer("read_ledger", {"topic": topic, "skip": skip}).content.decode().splitlines()
        lines += page
        skip = int(more[1]) if (more := re.search(r"skip=(\d+)", header)) else None
    return lines


def test_hundreds_of_decisions_and_ten_times_as_many_effects(lab):
    steps = [
        [call("pay", invoice=f"{kind}-{n}-{k}") for kind, count in (("E", 50), ("D", 5)) for k in range(count)]
        for n in range(STEPS)
    ]
    again = [
        call("pay", invoice=invoice, retry_reason="Try again") for invoice in ("E-0-0", "E-10-7", "D-0-0", "D-10-4")
    ]
    run, bank = lab.start(*steps, again, summary="", tables=budget(24_000) + "[limits]\ntool_calls = 9000"), Bank()

    drive(leases.acquire(run.uid), Conduct(runner=bank))
    while doubts := lab.state(run).calls("in_doubt"):
        actions.settle(lab.actor, run.uid, doubts[0].started, "failed", f"Decision {doubts[0].started}")
        drive(leases.acquire(run.uid), Conduct(runner=bank))

    run = lab.fresh(run)
    assert (run.status, run.compactions >= STEPS // 5) == ("completed", True)
    assert (len(bank.asked), set(bank.asked.values())) == (55 * STEPS, {1})
    assert max(true_tokens(validate(body)) for body in lab.step_requests()[-8:]) <= 24_000
    state = next(
        message["content"] for message in lab.last_prompt() if message["content"].startswith("[Current state]")
    )
    assert all(
        re.search(rf'[\d,]+ more, listed by read_ledger\("{topic}"\)\n- step', state)
        for topic in ("decisions", "effects")
    )

    session = Session(Journal(run), Conduct())
    lookups = Lookups(session.task, session.definition, Pager(2000, session.count))
    paid = {json.loads(re.search("{.*}", line)[0])["invoice"] for line in listed(lookups, "effects")}
    assert paid == {invoice for invoice in bank.asked if "E" in invoice}
    assert len({line.rpartition(": ")[2] for line in listed(lookups, "decisions")}) == 5 * STEPS
