"""Runs and events."""

from datetime import datetime
from decimal import Decimal
from typing import Any, TypedDict

import msgspec

from access.labels import LABEL_NAMES
from compaction.messages import Span, read_json, render
from compaction.wire import read_reply
from evidence.reading import Texts
from runs.describing import describe
from runs.models import SUBTASK, Run
from runs.record.events import Event
from runs.record.reading import load_state
from runs.record.state import State


class Tokens(TypedDict):
    input_tokens: int
    cached_tokens: int
    output_tokens: int


class RunJson(TypedDict):
    id: str
    status: str
    cause: str | None
    label: str
    agent: str | None
    agent_version: int | None
    model: str | None
    stand_in: bool
    through: str | None
    origin: str | None
    relation: str | None
    origin_event: int | None
    revision: int
    subtask: str | None
    stubbed: bool
    evaluation: str | None
    steps: int
    tool_calls: int
    compactions: int
    last_event: int
    usage: Tokens
    usage_estimated: bool
    cost_usd: Decimal | None
    created_at: datetime
    updated_at: datetime


class RunDetail(RunJson):
    title: str
    why: str | None
    off_peak: bool
    answer: str | None
    result: Any
    subtasks: list[RunJson]


class EventJson(TypedDict):
    seq: int
    kind: str
    evidence: str | None
    step: int
    at: datetime
    summary: str
    data: dict[str, Any]


def run_json(run: Run) -> RunJson:
    return {
        "id": run.uid,
        "status": run.status,
        "cause": run.cause or None,
        "label": LABEL_NAMES[run.label],
        "agent": run.agent_name or None,
        "agent_version": run.agent_version or None,
        "model": run.model or None,
        "stand_in": run.stand_in,
        "through": run.through or None,
        "origin": run.origin.uid if run.origin else None,
        "relation": run.relation or None,
        "origin_event": run.origin_seq or None,
        "revision": run.revision,
        "subtask": run.subtask or None,
        "stubbed": run.stubs_effects,
        "evaluation": run.evaluation or None,
        "steps": run.steps,
        "tool_calls": run.tool_calls,
        "compactions": run.compactions,
        "last_event": run.head_seq,
        "usage": {
            "input_tokens": run.input_tokens,
            "cached_tokens": run.cached_tokens,
            "output_tokens": run.output_tokens,
        },
        "usage_estimated": run.estimated,
        "cost_usd": run.cost_usd,
        "created_at": run.created_at,
        "updated_at": run.updated_at,
    }


def run_detail(run: Run, state: State, why: str) -> RunDetail:
    texts = Texts(run.workspace)
    subtasks = run.offspring.filter(relation=SUBTASK).select_related("origin").order_by("pk")
    is_answered = run.status == "completed" or (run.status == "imported" and not state.reply_calls)
    return {
        **run_json(run),
        "title": render([Span(run.title_ref, 0, 1000)], texts) if run.title_ref else "",
        "why": why or None,
        "off_peak": state.off_peak,
        "answer": read_reply(state.reply, texts).content if is_answered and state.reply else None,
        "result": read_json(state.result.ref, texts, msgspec.Raw) if state.result else None,
        "subtasks": [run_json(child) for child in subtasks],
    }


def event_json(event: Event) -> EventJson:
    data = msgspec.structs.asdict(event.payload)
    if usage := data.get("usage"):
        data["usage"] = msgspec.structs.asdict(usage)
    return {
        "seq": event.seq,
        "kind": event.kind,
        "evidence": event.evidence,
        "step": event.step,
        "at": event.at,
        "summary": describe(event),
        "data": data,
    }


def rules_json(run: Run) -> list[dict[str, str]]:
    state, texts = load_state(run), Texts(run.workspace)
    return [
        {"ref": rule.ref, "source": "definition" if rule.ref in state.defined_rules else "person"}
        | {"text": render([rule], texts)}
        for rule in state.rules
    ]
