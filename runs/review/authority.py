"""Whether a call needs approval, and who may give it. Asked when a person decides, and again when the call starts."""

from collections.abc import Mapping, Sequence
from typing import Any

from access.actors import COMMAND_LINE
from access.models import Membership, Role, Workspace
from runs.agents.conditions import parse_condition
from runs.agents.definition import GROUP, Tool

HOUR_MS = 3_600_000


def needs_approval(tool: Tool, arguments: Mapping[str, Any]) -> bool:
    if tool.approval is None:
        return False
    return not tool.approval.when or any(
        parse_condition(text).holds({**tool.defaults, **arguments}) for text in tool.approval.when
    )


def find_member(workspace: Workspace, actor_id: str) -> Membership | None:
    return workspace.memberships.filter(user__uid=actor_id, user__is_active=True).select_related("user").first()


def is_owner(member: Membership | None, approvers: Sequence[str], assignee: str) -> bool:
    """An assignee, which is a user's id or a group, replaces the approvers. With neither, any operator decides."""
    if member is None:
        return False
    groups = {GROUP + group for group in member.groups}
    if assignee:
        return assignee in {member.user.uid, *groups}
    return bool({member.user.username, *groups} & {*approvers}) if approvers else member.role != Role.REVIEWER


def may_decide(workspace: Workspace, actor_id: str, tool: Tool, assignee: str) -> bool:
    """The command line may: whoever has it can rewrite the agent, and the record names it."""
    approvers = tool.approval.approvers if tool.approval else ()
    return actor_id == COMMAND_LINE or is_owner(find_member(workspace, actor_id), approvers, assignee)
