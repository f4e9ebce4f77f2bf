"""Items of the inbox."""

from collections.abc import Sequence
from datetime import datetime
from typing import TypedDict

from runs.views.approvals import Entry


class Item(TypedDict):
    run: str
    request: int
    kind: str
    subtask: str | None
    tool: str | None
    undoing: bool
    preview: str
    question: str | None
    options: list[str]
    refs: list[str]
    evidence: str | None
    reason: str
    owners: Sequence[str]
    due_at: datetime | None
    overdue: bool
    path: str


def item_json(entry: Entry) -> Item:
    item = entry.request
    return {
        "run": item.run.uid,
        "request": item.seq,
        "kind": item.kind,
        "subtask": item.run.subtask or None,
        "tool": item.tool or None,
        "undoing": entry.is_undoing,
        "preview": item.preview,
        "question": item.question.text if item.question else None,
        "options": item.question.options if item.question else [],
        "refs": item.question.refs if item.question else [],
        "evidence": item.text_ref or None,
        "reason": entry.reason,
        "owners": item.owners,
        "due_at": item.due_at,
        "overdue": item.overdue,
        "path": entry.path,
    }
