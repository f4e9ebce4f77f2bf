"""Making a run at most once, however often it is asked for."""

import json
from collections.abc import Callable, Sequence

from django.db import IntegrityError

from access.models import Workspace
from runs.models import Run


def created_once(workspace: Workspace, request: Sequence[object], create: Callable[[str], Run]) -> Run:
    """`create` is given the run's `request_digest`. The database picks the winner of a race."""
    digest = workspace.digest(json.dumps(request, default=str).encode()).hex()
    existing = Run.objects.filter(workspace=workspace, request_digest=digest).select_related("workspace")
    try:
        return existing.first() or create(digest)
    except IntegrityError:
        if run := existing.first():
            return run
        raise
