"""Turning what a tool gave into evidence, and into the part of it that the prompt shows."""

from dataclasses import dataclass
from typing import Any

from compaction.messages import MESSAGE_TOKENS, Span, as_text, joined, render
from compaction.policy import Output, result_allowance
from evidence.writing import TEXT, Draft
from runs.engine.session import Session
from runs.record import events as e


@dataclass(frozen=True)
class Result:
    payload: e.ToolResult
    evidence: Draft


def allowance(session: Session) -> int:
    state = session.state
    return int(result_allowance(state.budget, state.reply_calls) / state.gauge.scale)


def make_result(
    session: Session,
    call: int,
    tool: str,
    outcome: e.Outcome,
    content: bytes,
    *,
    media_type: str = TEXT,
    trace: str = "",
    sources: tuple[str, ...] = (),
    preface: str = "",
    **details: Any,
) -> Result:
    """`preface` is our own wording, shown before the content; `details` are further fields of the event."""
    whole = content + f"\n\n{trace}".encode(errors="replace") if trace else content
    evidence = session.journal.prepare(whole, media_type, sources)
    session.texts.remember(evidence.ref, whole)
    trimmed = session.policy.admit(Output(evidence.ref, content, allowance(session)), session.count)
    preface = preface if outcome == "ok" else f"Error: {preface}"
    shown = None
    if trimmed is not None or preface:
        shown = joined([preface, *(trimmed or [Span(evidence.ref, 0, len(content))])])
    tokens = MESSAGE_TOKENS + session.count(as_text(content) if shown is None else render(shown, session.texts))
    payload = e.ToolResult(call, tool, len(content), tokens, outcome, shown, trimmed is not None, **details)
    return Result(payload, evidence)


def from_evidence(
    session: Session, call: int, tool: str, outcome: e.Outcome, text: Span, preface: str, **details: Any
) -> Result:
    """A result that repeats what the record already holds."""
    content = session.texts(text.ref, text.start, text.end) or b""
    return make_result(session, call, tool, outcome, content, sources=(text.ref,), preface=preface, **details)
