"""A workspace's rules on who reads what, and on secrets. They are stored as JSON, so a later field needs a default."""

from typing import Literal

import msgspec
from django.db.models import F
from msgspec import Struct

from access.labels import Label
from access.models import Role, Workspace

# Replace it everywhere; keep the original for admins, and replace it everywhere else; leave it alone.
Action = Literal["redact", "hide", "allow"]


class SecretRule(Struct, frozen=True):
    name: str
    action: Action = "redact"
    # Empty for a built-in detector.
    pattern: str = ""


class LabelRule(Struct, frozen=True):
    """It labels the text that meets all that it names."""

    name: str
    label: int
    agent: str = ""
    tool: str = ""
    pattern: str = ""


class Exemption(Struct, frozen=True):
    """A JSON field of a tool's results and arguments whose value only looks like a secret."""

    tool: str
    field: str


class Safeguards(Struct, frozen=True):
    # The highest label that each reads. Admins read all.
    reviewers_read: int = Label.INTERNAL.value
    operators_read: int = Label.CONFIDENTIAL.value
    agents_read: int = Label.RESTRICTED.value
    agent_reads: tuple[tuple[str, int], ...] = ()
    label_rules: tuple[LabelRule, ...] = ()
    # The workspace's own patterns, and the built-in detectors whose action has been changed.
    secret_rules: tuple[SecretRule, ...] = ()
    exemptions: tuple[Exemption, ...] = ()
    # Whether every approval needs a second person, whatever the agents say.
    second_person: bool = False
    # How long an accepted deliverable, and what it cites, outlasts every retention policy.
    review_days: int = 365

    def clearance(self, role: Role) -> Label:
        if role == Role.ADMIN:
            return Label.SECRET
        return Label(self.operators_read if role == Role.OPERATOR else self.reviewers_read)

    def agent_clearance(self, agent: str) -> Label:
        return Label(dict(self.agent_reads).get(agent, self.agents_read))


def safeguards_of(workspace: Workspace) -> Safeguards:
    return msgspec.convert(workspace.safeguards, Safeguards)


def touch(workspace: Workspace) -> None:
    """Call inside the transaction that changes a rule or a membership, so that runs under way take notice."""
    Workspace.objects.filter(pk=workspace.pk).update(revision=F("revision") + 1)
