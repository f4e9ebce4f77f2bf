"""What one open run page has yet to be told, read from the record by event number."""

from typing import Any

from django.template.loader import render_to_string

from access.actors import Actor
from evidence.clearance import Reader, reading_for
from runs.finding import find_run
from runs.models import Run
from runs.record.events import Annotated
from runs.record.reading import decoded, stored
from runs.views.browsing import PAGE_EVENTS, events_in
from runs.views.entries import Entry, entries_of
from runs.views.kin import MOST_OFFSPRING
from runs.views.listing import has_ended, shown_status
from runs.views.overview import header, overview

# A page that is further behind than it could hold starts again from the tail.
MAX_EVENTS_BEHIND = 4 * PAGE_EVENTS
_REGIONS = ("status", "controls", "situation", "totals")


class Feed:
    def __init__(self, run_id: str, after: int | None) -> None:
        """`after` is the page's last event; None for a page that shows earlier events and wants only the header."""
        self._run_id = run_id
        self._after = after
        self._told: tuple[int, str] | None = None
        self._regions: dict[str, str] = {}
        self._backing_off = False
        self._reader = Reader()

    def news(self, actor: Actor) -> dict[str, Any] | None:
        with reading_for(actor, f"the live page of {self._run_id}", self._reader):
            return self._news(actor)

    def _news(self, actor: Actor) -> dict[str, Any] | None:
        run = find_run(actor, self._run_id)
        # A subtask can stop, or a fork be made, without an event in this run.
        kin = list(run.offspring.order_by("-pk").values_list("pk", "status")[:MOST_OFFSPRING])
        standing = (
            run.head_seq,
            f"{shown_status(run)} {bool(run.lease_process)} {actor.role} {self._reader.clearance} {kin}",
        )
        if standing == self._told and not self._backing_off:
            return None
        head = header(actor, run)
        # The page puts its own CSRF token into each form that arrives.
        context = {"run": run, "header": head, "actor": actor, "csrf_token": "pending"}
        regions = {name: render_to_string(f"runs/parts/{name}.html", context) for name in _REGIONS}
        if self._told is None or self._told[1] != standing[1] or run.through:
            context["overview"] = overview(run, head.state)
            regions["overview"] = render_to_string("runs/inspector/overview.html", context)
        changed = [html for name, html in regions.items() if self._regions.get(name) != html]
        ended = has_ended(run)
        news: dict[str, Any] = {"head": run.head_seq, "regions": changed, "ended": ended}
        if head.state.abandoned:
            news.update(abandoned=head.state.abandoned, dropped=head.state.dropped)
        self._told, self._backing_off = standing, head.state.retry_at_ms > 0
        self._regions.update(regions)
        if self._after is not None and self._after < run.head_seq:
            near = run.head_seq - self._after <= MAX_EVENTS_BEHIND
            first = self._after + 1 if near else run.head_seq - PAGE_EVENTS + 1
            context["entries"] = _changed_since(run, first)
            news.update(first=first, rows=render_to_string("runs/parts/rows.html", context))
            self._after = run.head_seq
        return news if changed or ended or "rows" in news else None


def _changed_since(run: Run, first: int) -> list[Entry]:
    """New rows, and earlier ones whose call has gone on or that have been given a note."""
    events = events_in(run, first, run.head_seq)
    noted = [event.payload.event for event in events if isinstance(event.payload, Annotated)]
    return entries_of(run, [*decoded(stored(run).filter(seq__in=noted)), *events])
