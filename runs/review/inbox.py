"""The requests for approval that are open in a workspace, each with what a person needs in order to decide."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from django.db.models import F, QuerySet

from access.actors import COMMAND_LINE, Actor, actor_names
from compaction.messages import as_text
from compaction.wire import encodable, read_reply
from evidence.reading import Texts
from runs.agents.definition import PLACEHOLDER, Approval, Definition
from runs.agents.versions import definition_of, find_version
from runs.clock import as_datetime, now_ms
from runs.models import OpenApproval, Run
from runs.review.authority import find_member, is_owner

_VALUE_CHARACTERS = 200


@dataclass(frozen=True)
class Request:
    run: Run
    # Its `approval_requested` event.
    seq: int
    step: int
    tool: str
    # One sentence from the tool's `preview`, or its name and arguments. Long values are cut here, and only here.
    preview: str
    arguments: dict[str, Any]
    arguments_ref: str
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


def open_approvals(actor: Actor, run: Run | None = None) -> QuerySet[OpenApproval]:
    """The most overdue first, then by deadline, then the oldest."""
    rows = OpenApproval.objects.filter(run__workspace=actor.workspace).select_related("run__workspace")
    return (rows.filter(run=run) if run else rows).order_by(
        F("due_ms").asc(nulls_last=True), "requested_ms", "run_id", "seq"
    )


def described(actor: Actor, rows: list[OpenApproval]) -> list[Request]:
    workspace, texts = actor.workspace, Texts(actor.workspace)
    texts.preload(ref for row in rows for ref in (row.arguments_ref, row.reply_ref))
    member, names = find_member(workspace, actor.id), actor_names(row.assignee for row in rows)

    @cache
    def definition(agent: str, version: int) -> Definition:
        return definition_of(workspace, find_version(workspace, agent, version))

    requests = []
    for row in rows:
        tool = definition(row.run.agent_name, row.run.agent_version).tools[row.tool]
        approval = tool.approval or Approval()
        arguments = json.loads(as_text(texts(row.arguments_ref) or b"").strip() or "{}")
        reply = read_reply(row.reply_ref, texts)
        request = Request(
            run=row.run,
            seq=row.seq,
            step=row.step,
            tool=row.tool,
            preview=_preview(row.tool, approval.preview, tool.defaults, arguments),
            arguments=arguments,
            arguments_ref=row.arguments_ref,
            reason=reply.content.strip() or reply.reasoning_content.strip(),
            reply_ref=row.reply_ref,
            asked_again=row.asked_again,
            requested_at=as_datetime(row.requested_ms),
            due_at=as_datetime(row.due_ms) if row.due_ms else None,
            overdue=row.due_ms is not None and row.due_ms < now_ms(),
            owners=(names.get(row.assignee, row.assignee),) if row.assignee else approval.approvers,
            mine=actor.id == COMMAND_LINE or is_owner(member, approval.approvers, row.assignee),
        )
        requests.append(request)
    return requests


def _preview(tool: str, template: str, defaults: dict[str, Any], arguments: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        text = " ".join(encodable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).split())
        return text if len(text) <= _VALUE_CHARACTERS else text[:_VALUE_CHARACTERS] + "…"

    if template:
        return PLACEHOLDER.sub(lambda match: shown(arguments.get(match[1], defaults.get(match[1]))), template)
    return f"{tool}: " + (", ".join(f"{name} {shown(value)}" for name, value in arguments.items()) or "no arguments")
