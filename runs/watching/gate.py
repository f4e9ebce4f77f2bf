"""Which versions a watch lets become current. Call each function with the agent's row locked."""

from django.db.models import Max, QuerySet

from access.actors import Actor
from runs.clock import now_ms
from runs.models import Agent, AgentVersion
from runs.watching.models import Occasion, Outcome, Watch, WatchCheck


def objection(version: AgentVersion) -> str:
    """Why the version may not become current; empty if it may, or if its agent has no watch."""
    if (watch := Watch.objects.filter(agent=version.agent_id).first()) is None:
        return ""
    judged = _comparable(watch).filter(version=version).exclude(outcome__in=[Outcome.OPEN, Outcome.UNFINISHED])
    if (latest := judged.order_by("-number").first()) is None:
        return "has not been checked by its watch"
    if latest.outcome == Outcome.PASSED or latest.accepted_ms:
        return ""
    verb = "regressed" if latest.outcome == Outcome.REGRESSED else "had no accepted result to be compared with"
    return f"{verb} in check {latest.number} of its watch"


def nominate(actor: Actor, version: AgentVersion) -> None:
    """It becomes current when a check of it passes."""
    watch = Watch.objects.get(agent=version.agent_id)
    watch.candidate, watch.candidate_by = version, actor.id
    watch.save(update_fields=["candidate", "candidate_by"])
    queue(watch, version, Occasion.DEPLOY)


def drop_candidate(agent: Agent) -> None:
    """A check that ends later must not undo a newer choice."""
    Watch.objects.filter(agent=agent).update(candidate=None, candidate_by="")


def queue(watch: Watch, version: AgentVersion, occasion: Occasion) -> WatchCheck:
    """The version's open check, or a new one. With nothing to compare with, the current version goes first."""
    if waiting := _comparable(watch).filter(version=version, outcome=Outcome.OPEN).first():
        return waiting
    if (current := watch.agent.current) and current != version and not accepted(watch).exists():
        queue(watch, current, Occasion.BASELINE)
    number = (watch.checks.aggregate(last=Max("number"))["last"] or 0) + 1
    return watch.checks.create(
        number=number, version=version, basis=watch.basis, occasion=occasion, created_ms=now_ms()
    )


def accepted(watch: Watch) -> QuerySet[WatchCheck]:
    """Those of its present tasks and endpoint, the last accepted first."""
    return _comparable(watch).exclude(accepted_ms=None).order_by("-accepted_ms", "-number")


def _comparable(watch: Watch) -> QuerySet[WatchCheck]:
    return watch.checks.filter(basis=watch.basis).defer("samples", "comparison")
