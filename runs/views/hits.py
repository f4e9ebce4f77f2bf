"""A search's matches as people read them: where each is, and the words around it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from access.actors import Actor
from compaction.messages import Span
from evidence.reading import Damaged, Original
from evidence.search.terms import unescaped
from evidence.writing import JSON
from runs.finding import list_runs
from runs.models import Run, StoredEvent
from runs.record import events as e
from runs.record.reading import decoded
from runs.views.excerpts import Shelf, visible
from runs.views.viewer.marking import whole_characters

_BEFORE_BYTES = 80
_AFTER_BYTES = 140
_MATCH_CHARACTERS = 300
_TITLE_ROOM = 80
_KINDS = {
    e.RunCreated.KIND: "Goal",
    e.ModelReplied.KIND: "Reply",
    e.CallStarted.KIND: "Arguments",
    e.ToolResult.KIND: "Result",
    e.UserSaid.KIND: "Person's message",
    e.EpochStarted.KIND: "Prompt text",
    e.SourceFile.KIND: "Imported file",
    e.SourceNamed.KIND: "Name",
}


@dataclass(frozen=True)
class Match:
    original: Original
    start: int
    end: int


@dataclass(frozen=True)
class Hit:
    # The run that was searched, or else the one that recorded the event.
    run: Run
    title: str
    event: e.Event
    span: Span
    before: str
    matched: str
    after: str

    @property
    def tool(self) -> str:
        return str(getattr(self.event.payload, "tool", ""))

    @property
    def label(self) -> str:
        match self.event.payload:
            case e.ToolResult(outcome=outcome) if outcome != "ok":
                return "Error"
            case e.MessageAdded(kind=kind):
                return {"user": "User message"}.get(kind, kind.capitalize())
        return _KINDS.get(self.event.kind, self.event.kind.replace("_", " ").capitalize())

    @property
    def inherited(self) -> bool:
        return self.event.seq <= self.run.inherited_seq


def hits_of(actor: Actor, searched: Run | None, matches: Sequence[Match]) -> list[Hit]:
    places = [(match.original.evidence.run_key or 0, match.original.evidence.seq or 0) for match in matches]
    keys = {key for key, _ in places}
    rows = StoredEvent.objects.filter(run_id__in=keys, seq__in={seq for _, seq in places})
    refs = [match.original.evidence.ref for match in matches]
    events = {event.evidence: event for event in decoded(rows.filter(evidence_ref__in=refs))}
    runs = dict.fromkeys(keys, searched) if searched else list_runs(actor).in_bulk(keys)
    shelf = Shelf(actor.workspace, [] if searched else [run.title_ref for run in runs.values()])
    titles = {key: "" if searched else shelf.line(run.title_ref or None, _TITLE_ROOM) for key, run in runs.items()}
    return [
        Hit(runs[key], titles[key], events[ref], Span(ref, match.start, match.end), *_snippet(match))
        for match, ref, (key, _) in zip(matches, refs, places, strict=True)
    ]


def _snippet(match: Match) -> tuple[str, str, str]:
    original, base = match.original, max(match.start - _BEFORE_BYTES - 4, 0)
    try:
        content = original.read(base, match.end + _AFTER_BYTES + 4)
    except Damaged:
        return "", "[damaged]", ""
    start, end = match.start - base, match.end - base
    low, high = whole_characters(content, start - _BEFORE_BYTES, end + _AFTER_BYTES)
    is_json = original.evidence.media_type == JSON or b"\\u" in content

    def flat(part: bytes) -> str:
        text = part.decode(errors="surrogateescape")
        return visible(re.sub(r"\s+", " ", unescaped(text) if is_json or "\x1b" in text else text))

    return (
        "…" * (base + low > 0) + flat(content[low:start]).lstrip(),
        flat(content[start:end])[:_MATCH_CHARACTERS],
        flat(content[end:high]).rstrip() + "…" * (base + high < original.size),
    )
