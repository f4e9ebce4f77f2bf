"""Findings and deliverables."""

from datetime import datetime
from decimal import Decimal
from typing import Any, TypedDict

import msgspec

from compaction.messages import Span
from runs.record.casebook import Finding, Version
from runs.review.marks import marks_in, unsourced
from runs.views.reviewing.cards import Card
from runs.views.reviewing.case import Case
from runs.views.reviewing.comments import remarks
from runs.views.reviewing.links import Links


class Range(TypedDict):
    ref: str
    start: int
    end: int


class Figure(TypedDict):
    name: str
    value: Decimal
    unit: str
    formula: str | None
    source: Range | None


class FindingJson(TypedDict):
    id: str
    event: int
    status: str
    metric: str
    period: str
    claim: str
    explanation: str
    confidence: str
    figures: list[Figure]
    sources: list[Range]
    definitions: dict[str, int]
    differs: str | None
    answers: list[dict[str, str]]
    replaced_by: str | None
    decision: dict[str, Any] | None


class VersionJson(TypedDict):
    version: int
    by: str
    at: datetime
    evidence: str | None
    accepted: bool


class Doubts(TypedDict):
    unsourced: list[str]
    unsound: list[str]


class Comment(TypedDict):
    id: str
    by: str
    version: int
    quote: str | None
    text: str
    outcome: str | None
    answer: str | None


class Deliverable(VersionJson, Doubts):
    text: str
    comments: list[Comment]


def finding_json(case: Case, finding: Finding) -> FindingJson:
    card, text, verdict = Card(case, finding, Links(case.run.uid)), finding.text, finding.verdict
    decision = None
    if finding.decision and verdict:
        scope = finding.objection.scope if finding.objection else None
        decision = {"by": card.decided_by, "at": finding.decision.at, "scope": scope, **msgspec.structs.asdict(verdict)}
    return {
        "id": finding.name,
        "event": finding.event.seq,
        "status": finding.status,
        "metric": finding.made.metric,
        "period": text.period,
        "claim": finding.claim,
        "explanation": text.explanation,
        "confidence": text.confidence,
        "figures": [
            {
                "name": f.name,
                "value": f.value,
                "unit": f.unit,
                "formula": f.formula or None,
                "source": span_json(f.source) if f.source else None,
            }
            for f in text.figures
        ],
        "sources": [span_json(span) for span in finding.made.cited],
        "definitions": finding.made.definitions,
        "differs": text.differs or None,
        "answers": [
            {"run": one.run.uid, "claim": one.finding.claim, "reason": one.verdict.reason, "by": by}
            for one, by in card.objections
        ],
        "replaced_by": finding.replaced_by.name if finding.replaced_by else None,
        "decision": decision,
    }


def span_json(span: Span) -> Range:
    return {"ref": span.ref, "start": span.start, "end": span.end}


def version_json(case: Case, version: Version) -> VersionJson:
    return {
        "version": version.number,
        "by": case.name_of(version.written.by),
        "at": version.event.at,
        "evidence": version.event.evidence,
        "accepted": bool(case.acceptance) and version == case.book.current,
    }


def doubts_json(case: Case, version: Version) -> Doubts:
    loose = unsourced(version.text, marks_in(version.text, case.book.by_name))
    return {"unsourced": loose, "unsound": [finding.name for finding in case.book.unsound(version)]}


def deliverable_json(case: Case, version: Version) -> Deliverable:
    comments: list[Comment] = [
        {
            "id": one.name,
            "by": one.by,
            "version": one.version,
            "quote": one.quote or None,
            "text": one.text,
            "outcome": one.outcome or None,
            "answer": one.answer or None,
        }
        for one in remarks(case)
        if not one.draft and version.number in (one.version, one.answered_in)
    ]
    return {**version_json(case, version), **doubts_json(case, version), "text": version.text, "comments": comments}
