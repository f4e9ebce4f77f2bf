"""Whether a call needs approval, and who may decide an item. Asked again when a call starts."""

from collections.abc import Mapping, Sequence
from typing import Any

from access.actors import COMMAND_LINE, TOKEN_PREFIX, Actor, present_role
from access.errors import Denied
from access.models import Membership, Role, Workspace
from runs.agents.conditions import parse_condition
from runs.agents.definition import GROUP, Definition, Tool
from runs.clock import HOUR_MS, now_ms
from runs.record.events import AskedAgain
from runs.record.state import GivenApproval

REVIEWED = ("finding", "deliverable")
# Reviewing is what every role may do. A user's name cannot hold a space.
ANY_MEMBER = "any reviewer"


def needs_approval(tool: Tool, arguments: Mapping[str, Any]) -> bool:
    if tool.approval is None:
        return False
    return not tool.approval.when or any(
        parse_condition(text).holds({**tool.defaults, **arguments}) for text in tool.approval.when
    )


def owners_of(definition: Definition, kind: str, tool: str) -> tuple[str, ...]:
    """Of an item in the inbox, as the definition names them."""
    if kind == "finding" and (metric := definition.metrics.get(tool)) and metric.owners:
        return metric.owners
    if kind in REVIEWED:
        return (definition.deliverable and definition.deliverable.owners) or (ANY_MEMBER,)
    if kind != "approval":
        return definition.inbox.owners
    return definition.tools[tool].approvers


def require_owner(actor: Actor, owners: Sequence[str], assignee: str, action: str) -> None:
    actor.require_scope("write")
    # A member's token may have a lower role than the member.
    too_low = not (owners or assignee or actor.is_operator)
    if too_low or not may_decide(actor.workspace, actor.id, owners, assignee):
        named = "whom it was assigned to" if assignee else " or ".join(owners) or "an operator"
        raise Denied(f"Only {named} may {action}. An admin can reassign it.")


def find_member(workspace: Workspace, actor_id: str) -> Membership | None:
    return workspace.memberships.filter(user__uid=actor_id, user__is_active=True).select_related("user").first()


def is_owner(member: Membership | None, approvers: Sequence[str], assignee: str) -> bool:
    """An assignee, which is a user's id or a group, replaces the approvers. With neither, any operator decides."""
    if member is None:
        return False
    groups = {GROUP + group for group in member.groups}
    if assignee:
        return assignee in {member.user.uid, *groups}
    return (
        bool({member.user.username, ANY_MEMBER, *groups} & {*approvers}) if approvers else member.role != Role.REVIEWER
    )


def may_decide(workspace: Workspace, actor_id: str, owners: Sequence[str], assignee: str) -> bool:
    """The command line may: whoever has it can rewrite the agent, and the record names it."""
    if actor_id.startswith(TOKEN_PREFIX):
        # A service is nobody's name and in no group, so it decides only what names no one.
        role = None if assignee else present_role(workspace, actor_id)
        return role is not None and (ANY_MEMBER in owners if owners else role != Role.REVIEWER)
    return actor_id == COMMAND_LINE or is_owner(find_member(workspace, actor_id), owners, assignee)


def why_lapsed(workspace: Workspace, tool: Tool, given: GivenApproval, assignee: str) -> AskedAgain:
    """Empty while the approval counts."""
    if tool.approval and now_ms() > given.at_ms + tool.approval.valid_hours * HOUR_MS:
        return "expired"
    return "" if may_decide(workspace, given.by, tool.approvers, assignee) else "authority_lost"
