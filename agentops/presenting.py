"""Runs and events as JSON. These keys are public: add to them, and never rename one."""

from typing import Any

import msgspec

from runs.describing import describe
from runs.models import Run
from runs.record.events import Event


def run_json(run: Run) -> dict[str, Any]:
    return {
        "id": run.uid,
        "status": run.status,
        "cause": run.cause or None,
        "agent": run.agent_name or None,
        "agent_version": run.agent_version or None,
        "model": run.model or None,
        "stand_in": run.stand_in,
        "origin": run.origin.uid if run.origin else None,
        "relation": run.relation or None,
        "origin_event": run.origin_seq or None,
        "revision": run.revision,
        "subtask": run.subtask or None,
        "stubbed": bool(run.stub_ledger),
        "steps": run.steps,
        "tool_calls": run.tool_calls,
        "compactions": run.compactions,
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


def event_json(event: Event) -> dict[str, Any]:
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
