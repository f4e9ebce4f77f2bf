"""Keeps the inbox's table equal to the items of each run's state."""

from collections.abc import Sequence

from runs.models import InboxItem, Run
from runs.record.events import Item


def mirror(run: Run, before: Sequence[Item], after: Sequence[Item]) -> None:
    if run.evaluation:
        return
    was, now = set(before), set(after)
    if gone := was - now:
        InboxItem.objects.filter(run=run, seq__in=[item.seq for item in gone]).delete()
    InboxItem.objects.bulk_create(
        InboxItem(
            run=run,
            seq=item.seq,
            kind=item.kind,
            step=item.step,
            tool=item.tool,
            text_ref=item.text.ref if item.text else "",
            reply_ref=item.reply,
            asked_again=item.asked_again,
            requested_ms=item.at_ms,
            due_ms=item.due_ms,
            assignee=item.assignee,
        )
        for item in now - was
    )
