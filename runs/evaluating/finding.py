"""Finding evaluations. Every member of a workspace may read its own."""

import re

from django.db.models import QuerySet

from access.actors import Actor
from access.errors import NotFound
from runs.evaluating.models import Evaluation


def list_evaluations(actor: Actor) -> QuerySet[Evaluation]:
    """Newest first."""
    evaluations = Evaluation.objects.filter(workspace=actor.workspace).defer("task_set")
    return evaluations.select_related("workspace", "version__agent").order_by("-pk")


def find_evaluation(actor: Actor, uid: str) -> Evaluation:
    found = list_evaluations(actor).filter(uid=uid).first() if re.fullmatch(r"\w{1,16}", uid, re.ASCII) else None
    if found is None:
        raise NotFound(f"There is no evaluation {uid!r:.40}. `agentops evaluations` shows the ones there are.")
    return found
