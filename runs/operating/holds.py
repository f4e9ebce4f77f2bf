"""The switch that holds a tool, an agent or a workspace at the gate."""

from django.db.models import QuerySet

from access import audit
from access.actors import Actor
from access.errors import BadInput, NotFound
from access.models import Role, Workspace
from access.secrets.screening import screen_of
from access.transactions import write_transaction
from runs.agents.tables import NAME
from runs.agents.versions import agents, definition_of, find_version
from runs.agents.wording import did_you_mean
from runs.models import AgentVersion, Hold, Run
from runs.record.state import FINAL


def holds(actor: Actor) -> QuerySet[Hold]:
    return Hold.objects.filter(workspace=actor.workspace).order_by("pk")


def place(actor: Actor, reason: str, *, agent: str = "", tool: str = "") -> Hold:
    """A tool with no agent is held for every agent; neither holds the workspace. Calls in flight end as usual."""
    actor.require(Role.OPERATOR if agent or tool else Role.ADMIN, f"hold {scope(agent, tool)}")
    if not (reason := screen_of(actor.workspace).text(audit.checked_reason(reason))):
        raise BadInput("Give a reason: it is shown on every run that the hold stops.")
    if agent:
        find_version(actor.workspace, agent)
    if tool and tool not in (known := _tools_in_use(actor, agent)):
        owner = f"Agent {agent} has no" if agent else "No agent has a"
        raise NotFound(f"{owner} tool {tool!r:.80}.{did_you_mean(tool, known)}")
    with write_transaction():
        hold, created = Hold.objects.get_or_create(
            workspace=actor.workspace, agent=agent, tool=tool, defaults={"reason": reason, "placed_by": actor.id}
        )
        if created:
            audit.record(actor, "hold.placed", scope(agent, tool), reason)
    return hold


def lift(actor: Actor, reason: str = "", *, agent: str = "", tool: str = "") -> bool:
    """Says whether there was such a hold. The sweeper then lets its runs go on, a few each second."""
    actor.require(Role.OPERATOR if agent or tool else Role.ADMIN, f"lift the hold on {scope(agent, tool)}")
    reason = audit.checked_reason(reason)
    if not agent.isprintable() or (tool and not NAME.fullmatch(tool)):
        return False
    with write_transaction():
        lifted, _ = holds(actor).filter(agent=agent, tool=tool).delete()
        if lifted:
            audit.record(actor, "hold.lifted", scope(agent, tool), reason)
    return bool(lifted)


def hold_on(workspace: Workspace, agent: str, tool: str = "") -> Hold | None:
    """What holds that agent, or that call of it."""
    return Hold.objects.filter(workspace=workspace, agent__in=["", agent], tool__in=["", tool]).order_by("pk").first()


def scope(agent: str, tool: str) -> str:
    if tool:
        return f"the tool {tool}" + (f" of {agent}" if agent else "")
    return f"the agent {agent}" if agent else "the workspace"


def _tools_in_use(actor: Actor, agent: str) -> set[str]:
    """An unfinished run may be on a version whose tool the current one lacks."""
    workspace = actor.workspace
    unfinished = Run.objects.filter(workspace=workspace).exclude(status__in=FINAL)
    in_use = set(unfinished.values_list("agent_name", "agent_version").distinct())
    versions: list[AgentVersion] = [a.current for a in agents(actor) if a.current and agent in ("", a.name)]
    versions += [find_version(workspace, name, number) for name, number in in_use if agent in ("", name)]
    return {name for version in versions for name in definition_of(workspace, version).tools}
