"""Finding watches and their checks. Every member of a workspace may read its own."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import QuerySet

from access.actors import Actor
from access.errors import NotFound
from access.transactions import write_transaction
from runs.agents.wording import shown
from runs.models import Agent
from runs.watching.models import Watch, WatchCheck

WATCHES = Watch.objects.select_related("agent__workspace", "agent__current", "candidate").defer("task_set")
CHECKS = WatchCheck.objects.select_related("watch__agent__workspace", "version", "evaluation").defer(
    "samples", "watch__task_set", "evaluation__task_set"
)


def watches(actor: Actor) -> QuerySet[Watch]:
    return WATCHES.filter(agent__workspace=actor.workspace).order_by("agent__name")


def find_watch(actor: Actor, agent: str) -> Watch:
    if watch := watches(actor).filter(agent__name=agent).first() if agent.isprintable() else None:
        return watch
    raise no_watch(agent)


def no_watch(agent: str) -> NotFound:
    return NotFound(f"There is no watch on {shown(agent)}. `agentops watch set FILE` adds one.")


def checks_of(watch: Watch) -> QuerySet[WatchCheck]:
    """Newest first."""
    return CHECKS.filter(watch=watch).order_by("-number")


def find_check(watch: Watch, number: int) -> WatchCheck:
    if check := checks_of(watch).filter(number=number).first():
        return check
    raise NotFound(f"The watch on {watch.agent.name} has no check {number}.")


@contextmanager
def locked(agent: Agent) -> Iterator[Watch | None]:
    """The agent's watch, under the lock that a change of its version takes."""
    with write_transaction():
        list(Agent.objects.select_for_update().filter(pk=agent.pk).values_list("pk"))
        yield WATCHES.filter(agent=agent).first()
