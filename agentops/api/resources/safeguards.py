"""Who reads which label, and what is done with secrets."""

from typing import Any, Literal

from access.actors import Actor
from access.models import Role
from access.safeguards import Action
from agentops.api.endpoints import endpoint
from agentops.api.shapes import Input
from agentops.presenting.runs import RunJson, run_json
from agentops.presenting.safeguards import labels_json, secrets_json
from runs.safeguards import changing, previewing, relabelling

LabelName = Literal["internal", "confidential", "restricted", "secret"]


class Clearances(Input):
    reviewers: LabelName | None = None
    operators: LabelName | None = None
    agents: LabelName | None = None


class AgentClearance(Input):
    label: LabelName | None


class Labelling(Input):
    label: LabelName
    agent: str = ""
    tool: str = ""
    pattern: str = ""


class Switch(Input):
    always: bool


class Relabel(Input):
    label: LabelName
    reason: str


class Detecting(Input):
    action: Action = "redact"
    pattern: str = ""


@endpoint("GET labels/", Role.ADMIN)
def get_labels(actor: Actor) -> dict[str, Any]:
    """Who reads which label, and the rules that give labels."""
    return labels_json(actor)


@endpoint("PATCH labels/read/", Role.ADMIN)
def set_clearances(actor: Actor, body: Clearances) -> dict[str, Any]:
    """Set the highest label that a role, or agents in general, may read."""
    changing.set_clearances(actor, reviewers=body.reviewers, operators=body.operators, agents=body.agents)
    return labels_json(actor)


@endpoint("PUT labels/agents/{agent}/", Role.ADMIN)
def set_agent_clearance(actor: Actor, agent: str, body: AgentClearance) -> dict[str, Any]:
    """Set the highest label that one agent may read; null takes that back."""
    changing.set_agent_clearance(actor, agent, body.label)
    return labels_json(actor)


@endpoint("PUT labels/rules/{name}/", Role.ADMIN)
def save_label_rule(actor: Actor, name: str, body: Labelling) -> dict[str, Any]:
    """Add or replace a rule that labels text as it comes in."""
    changing.save_label_rule(actor, changing.label_rule(actor, name, body.label, body.agent, body.tool, body.pattern))
    return labels_json(actor)


@endpoint("DELETE labels/rules/{name}/", Role.ADMIN)
def remove_label_rule(actor: Actor, name: str) -> dict[str, Any]:
    """Remove a rule."""
    changing.remove_label_rule(actor, name)
    return labels_json(actor)


@endpoint("POST labels/rules/{name}/preview/", Role.ADMIN, scope="read")
def preview_label_rule(actor: Actor, name: str, body: Labelling) -> previewing.Preview:
    """What such a rule would match in stored evidence."""
    return previewing.preview(actor, changing.label_rule(actor, name, body.label, body.agent, body.tool, body.pattern))


@endpoint("PUT labels/second-person/", Role.ADMIN)
def set_second_person(actor: Actor, body: Switch) -> dict[str, Any]:
    """Have every approval need a second person, or leave that to each agent."""
    changing.set_second_person(actor, body.always)
    return labels_json(actor)


@endpoint("POST runs/{run}/raise-label/", Role.ADMIN)
def raise_label(actor: Actor, run: str, body: Relabel) -> RunJson:
    """Raise the label of all that a run and its family have recorded."""
    return run_json(relabelling.raise_run(actor, run, body.label, body.reason))


@endpoint("POST runs/{run}/deliverable/lower-label/", Role.ADMIN)
def lower_label(actor: Actor, run: str, body: Relabel) -> RunJson:
    """Lower the label of an accepted deliverable. Its sources keep theirs."""
    return run_json(relabelling.lower_deliverable(actor, run, body.label, body.reason))


@endpoint("GET secrets/", Role.ADMIN)
def get_secret_rules(actor: Actor) -> dict[str, Any]:
    """Each detector and pattern with its action, and the exempt fields."""
    return secrets_json(actor)


@endpoint("PUT secrets/rules/{name}/", Role.ADMIN)
def save_secret_rule(actor: Actor, name: str, body: Detecting) -> dict[str, Any]:
    """Add a pattern or, without one, change the action of a rule or detector."""
    changing.save_secret_rule(actor, changing.secret_rule(actor, name, body.action, body.pattern))
    return secrets_json(actor)


@endpoint("DELETE secrets/rules/{name}/", Role.ADMIN)
def remove_secret_rule(actor: Actor, name: str) -> dict[str, Any]:
    """Remove one of the workspace's own patterns."""
    changing.remove_secret_rule(actor, name)
    return secrets_json(actor)


@endpoint("POST secrets/rules/{name}/preview/", Role.ADMIN, scope="read")
def preview_secret_rule(actor: Actor, name: str, body: Detecting) -> previewing.Preview:
    """What such a rule would match in stored evidence."""
    return previewing.preview(actor, changing.secret_rule(actor, name, body.action, body.pattern))


@endpoint("PUT secrets/exemptions/{tool}/{field}/", Role.ADMIN)
def add_exemption(actor: Actor, tool: str, field: str) -> dict[str, Any]:
    """Leave a JSON field of a tool's results and arguments as it is."""
    changing.set_exemption(actor, tool, field)
    return secrets_json(actor)


@endpoint("DELETE secrets/exemptions/{tool}/{field}/", Role.ADMIN)
def remove_exemption(actor: Actor, tool: str, field: str) -> dict[str, Any]:
    """Screen it again."""
    changing.set_exemption(actor, tool, field, exempt=False)
    return secrets_json(actor)
