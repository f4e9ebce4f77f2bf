"""Sending a request to the model, pricing what comes back, and deciding what a fault leads to."""

import random
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from access.transactions import give_back_connection
from compaction.prices import Usage
from runs.clock import now, now_ms
from runs.engine import crashpoints, slot_waiting
from runs.engine.billing import bill_of
from runs.engine.completions import Completion, Fault
from runs.engine.endpoints import DEFAULT
from runs.engine.session import Session, stop
from runs.record import events as e
from runs.record.fold import BAD_REPLIES
from runs.record.journal import Journal
from runs.record.state import State

PASSING = ("rate_limited", "provider_error", "broken_stream", "unreachable")
# With waits that double from half a second up to a minute: half a minute for a person, two hours for a worker.
FOREGROUND_TRIES = 7
WORKER_TRIES = 125
# For a model that keeps answering badly, and for an address that has never answered, which is likely a typo.
FEW_TRIES = 3
MOST_BACKOFF_FACTOR = 120
MOST_RETRY_AFTER_SECONDS = 900
ADVICE = {
    "bad_key": "Check DEEPSEEK_API_KEY.",
    "no_balance": "Top up the account.",
    "unreachable": "Check DEEPSEEK_BASE_URL and the network.",
    "output_limit": "A higher max_output_tokens or a lower thinking effort would help.",
}


@dataclass(frozen=True)
class Answer:
    completion: Completion
    fault: Fault | None
    # The fields of a ModelCall event.
    bill: dict[str, Any]


def send(session: Session, body: bytes, model: str, prompt_tokens: int) -> Answer:
    """`prompt_tokens` is our estimate, used only if a reply comes without usage."""
    timeout = session.definition.model_timeout_seconds
    if session.conduct.director:
        session.conduct.director.before_request(session, body)
    give_back_connection()
    crashpoints.reach("before_request")
    sent_at = now()
    fault = None
    try:
        completion = session.model.complete(body, timeout)
    except Fault as raised:
        fault, completion = raised, raised.partial or Completion()
    slot_waiting.leave(session)
    prompt = Usage(prompt_tokens, min(session.state.gauge.measured, prompt_tokens), 0)
    bill = bill_of(session.run.workspace, completion, fault, model, sent_at, prompt, session.count)
    session.last_bill = session.state.seq, bill
    return Answer(completion, fault, bill)


def tries_left(state: State, cause: str, foreground: bool) -> int:
    """After the fault that has just happened, which the state does not hold yet."""
    if cause == "context_overflow":
        return 1 - state.overflows
    if cause in BAD_REPLIES:
        return FEW_TRIES - 1 - state.bad_replies
    if cause == "unreachable" and state.step == 0:
        return FEW_TRIES - 1 - state.faults
    if cause in PASSING:
        return (FOREGROUND_TRIES if foreground else WORKER_TRIES) - 1 - state.faults
    return 0


def record_fault(session: Session, answer: Answer) -> None:
    """Call inside a commit. Sets the time of the next try, or stops the run."""
    fault, journal, state = answer.fault, session.journal, session.state
    assert fault is not None
    again = tries_left(state, fault.cause, session.conduct.foreground) > 0
    retry_at = now_ms() + _backoff_ms(state, fault) if again else None
    received = answer.completion.reply()
    text = fault.message
    if not received.is_empty:
        text += f"\n\nReceived, and not used:\n{received.encode().decode()}"
    event = e.ModelFaulted(fault.cause, fault.http_status, retry_at, **answer.bill)
    journal.append(event, journal.prepare(text))
    if not again:
        tried = f" Tried {state.faults} times." if state.faults > 1 else ""
        advice = ADVICE.get(fault.cause, "")
        if state.endpoint != DEFAULT:
            named = f"AGENTOPS_ENDPOINT_{state.endpoint.upper()}"
            advice = advice.replace("DEEPSEEK_API_KEY", f"{named}_KEY").replace("DEEPSEEK_BASE_URL", f"{named}_URL")
        why = f"{fault.message.rstrip('. ')}.{tried} {advice}".strip()
        stop(journal, "halted" if fault.cause == "context_overflow" else "failed", fault.cause, why)


def _backoff_ms(state: State, fault: Fault) -> int:
    if fault.cause not in PASSING:
        return 0
    # Jitter, so that runs that failed together do not all come back together.
    seconds = settings.AGENTOPS_BACKOFF_SECONDS * min(2**state.faults, MOST_BACKOFF_FACTOR) * random.uniform(0.8, 1.2)
    if fault.retry_after_seconds and fault.retry_after_seconds > seconds:
        seconds = min(fault.retry_after_seconds, MOST_RETRY_AFTER_SECONDS)
    return int(seconds * 1000)


def bill_stale_answer(session: Session, answer: Answer) -> None:
    """The run went to another driver during the call. The answer cannot be used, but it was paid for."""
    if answer.bill["usage"] is not None:
        journal = Journal.reopened(session.run)
        with journal.commit():
            why = "The worker that asked had lost the run by the time the answer came."
            journal.append(e.ModelFaulted("stale_worker", **answer.bill), journal.prepare(why))
