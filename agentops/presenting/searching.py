"""Hits of a search."""

from typing import TypedDict

from runs.views.hits import Hit


class HitJson(TypedDict):
    run: str
    seq: int
    step: int
    kind: str
    tool: str | None
    evidence: str
    start: int
    end: int
    snippet: str


def hit_json(hit: Hit) -> HitJson:
    return {
        "run": hit.run.uid,
        "seq": hit.event.seq,
        "step": hit.event.step,
        "kind": hit.event.kind,
        "tool": hit.tool or None,
        "evidence": hit.span.ref,
        "start": hit.span.start,
        "end": hit.span.end,
        "snippet": hit.before + hit.matched + hit.after,
    }
