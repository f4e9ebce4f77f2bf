"""The items that wait for a person in a workspace, each with what a person needs in order to decide."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from django.db.models import F, QuerySet

from access.actors import Actor, actor_names
from compaction.messages import Span, as_text, erased_mark, render
from compaction.wire import Reply, encodable, read_reply
from evidence.clearance import clearance_of
from evidence.reading import Texts
from runs.agents.definition import PLACEHOLDER, Approval, Definition
from runs.agents.versions import definition_of, find_version
from runs.clock import as_datetime, now_ms
from runs.models import InboxItem, Run
from runs.record.finding_text import read_finding
from runs.record.task import QuestionText, read_question
from runs.review.authority import may_decide, owners_of
from runs.situation import describe_cause

_VALUE_CHARACTERS = 200


@dataclass(frozen=True)
class Request:
    run: Run
    kind: str
    # The event that opened it.
    seq: int
    step: int
    tool: str
    # One sentence: the tool's `preview` or its name and arguments, the question, or why the run stopped.
    preview: str
    # For an approval.
    arguments: dict[str, Any]
    # For a question or an exception.
    question: QuestionText | None
    # The evidence of either.
    text_ref: str
    # What the agent said, or else thought, as it made the call.
    reason: str
    reply_ref: str
    asked_again: str
    requested_at: datetime
    due_at: datetime | None
    overdue: bool
    # Users' names and `group:NAME`; empty when any operator may decide.
    owners: tuple[str, ...]
    mine: bool

    @property
    def key(self) -> str:
        return f"{self.run.uid}/{self.seq}"


def open_items(actor: Actor, run: Run | None = None) -> QuerySet[InboxItem]:
    """The most overdue first, then by deadline, then the oldest."""
    # The sum keeps SQLite from walking all of the workspace's runs to find the few that have an item.
    rows = InboxItem.objects.alias(workspace_key=F("run__workspace_id") + 0).filter(workspace_key=actor.workspace.pk)
    rows = rows.select_related("run__workspace")
    return (rows.filter(run=run) if run else rows).order_by(
        F("due_ms").asc(nulls_last=True), "requested_ms", "run_id", "seq"
    )


def described(actor: Actor, rows: list[InboxItem]) -> list[Request]:
    workspace, texts = actor.workspace, Texts(actor.workspace)
    texts.preload(ref for row in rows for ref in (row.text_ref, row.reply_ref, row.run.title_ref) if ref)
    names = actor_names(row.assignee for row in rows)

    @cache
    def is_mine(owners: tuple[str, ...], assignee: str) -> bool:
        return may_decide(workspace, actor.id, owners, assignee)

    @cache
    def definition(agent: str, version: int) -> Definition:
        return definition_of(workspace, find_version(workspace, agent, version))

    requests, clearance = [], clearance_of(actor)
    for row in rows:
        agent = definition(row.run.agent_name, row.run.agent_version)
        owners, arguments, question = owners_of(agent, row.kind, row.tool), {}, None
        if row.kind == "approval":
            tool = agent.tools[row.tool]
            if (content := texts(row.text_ref)) is not None:
                with suppress(ValueError):
                    arguments = json.loads(as_text(content).strip() or "{}")
            preview = _preview(row.tool, (tool.approval or Approval()).preview, tool.defaults, arguments)
            if content is None or (content.strip() not in (b"", b"{}") and not arguments):
                preview = f"{row.tool}: {erased_mark(row.text_ref, texts)}"
        elif row.kind == "finding":
            preview = _shown(read_finding(texts, row.text_ref).claim)
        elif row.kind == "deliverable":
            preview = _shown(_head(texts, row.text_ref).partition("\n")[0].lstrip("# "))
        elif row.kind == "stop":
            call = f"{row.tool} {_shown(_head(texts, row.text_ref))}" if row.text_ref else row.tool
            preview = f"Whether {call} took effect is not known" if row.tool else describe_cause(row.run.cause)
            if not row.tool:
                preview += f": {_shown(_head(texts, row.run.title_ref))}"
        else:
            question = read_question(texts, row.text_ref)
            preview = _shown(question.text)
        reply = read_reply(row.reply_ref, texts) if row.reply_ref else Reply("", "")
        request = Request(
            run=row.run,
            kind=row.kind,
            seq=row.seq,
            step=row.step,
            tool=row.tool,
            preview=preview,
            arguments=arguments,
            question=question,
            text_ref=row.text_ref,
            reason=reply.content.strip() or reply.reasoning_content.strip(),
            reply_ref=row.reply_ref,
            asked_again=row.asked_again,
            requested_at=as_datetime(row.requested_ms),
            due_at=as_datetime(row.due_ms) if row.due_ms else None,
            overdue=row.due_ms is not None and row.due_ms < now_ms(),
            owners=(names.get(row.assignee, row.assignee),) if row.assignee else owners,
            mine=row.run.label <= clearance and is_mine(owners, row.assignee),
        )
        requests.append(request)
    return requests


def _head(texts: Texts, ref: str) -> str:
    return render([Span(ref, 0, 1000)], texts)


def _shown(value: Any) -> str:
    text = " ".join(encodable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).split())
    return text if len(text) <= _VALUE_CHARACTERS else text[:_VALUE_CHARACTERS] + "…"


def _preview(tool: str, template: str, defaults: dict[str, Any], arguments: dict[str, Any]) -> str:
    if template:
        return PLACEHOLDER.sub(lambda match: _shown(arguments.get(match[1], defaults.get(match[1]))), template)
    return f"{tool}: " + (", ".join(f"{name} {_shown(value)}" for name, value in arguments.items()) or "no arguments")
