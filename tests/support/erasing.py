"""Erasure as the product records it, without the checks that a person's request goes through."""

from evidence import writing
from evidence.erasing import delete_released
from evidence.models import Evidence
from runs.models import Run
from runs.record.journal import Journal
from runs.retention.erasing import erase_in, new_erasure


def erase(ref, successor=None):
    """With `successor`, those bytes take the original's place."""
    run = Run.objects.select_related("workspace").get(pk=Evidence.objects.get(ref=ref).run_key)
    successors = {} if successor is None else {ref: writing.prepare(run.workspace, successor)}
    journal = Journal(run)
    with journal.commit():
        erase_in(journal, new_erasure(run.workspace, "cli"), [] if successors else [ref], successors)
    while delete_released():
        pass
