"""Results that are older than their tools say they stay fresh, and the decisions that rest on them."""

from collections.abc import Iterator
from dataclasses import dataclass

from compaction.identifiers import argument_text
from compaction.messages import as_text
from compaction.wire import Call, Function
from evidence.reading import Original, originals
from runs.clock import now_ms
from runs.engine.session import Session
from runs.record import events as e
from runs.record.reading import decoded, live

_EVENTS_SEARCHED = 2000
_MOST = 20
# A shorter value turns up in any text by chance.
_SHORTEST_VALUE = 3


@dataclass(frozen=True)
class Stale:
    result: e.Event
    tool: str
    fresh_minutes: float
    in_prompt: bool
    # Notes and findings that name it as their source, and requests for approval that took a value from it.
    resting: list[e.Event]


def stale_results(session: Session) -> list[Stale]:
    """The newest first. One that was fetched again, or that nothing uses, is left out."""
    minutes = {name: tool.fresh_minutes for name, tool in session.definition.tools.items() if tool.fresh_minutes}
    if not minutes:
        return []
    kinds = (e.CallStarted, e.ToolResult, e.NoteMade, e.FindingMade, e.ApprovalRequested)
    events = decoded(live(session.run, session.state, *kinds).order_by("-seq")[:_EVENTS_SEARCHED])[::-1]
    aged = [
        (event, tool)
        for event, tool in _latest_results(events, minutes)
        if now_ms() - event.at_ms > minutes[tool] * 60_000
    ]
    shown = {*(ref for m in session.prompt.messages for ref in m.refs()), *(pin.ref for pin in session.state.pins)}
    contents = originals(session.run.workspace, [event.evidence or "" for event, _ in aged[: 5 * _MOST]])
    users = [event for event in events if isinstance(event.payload, e.NoteMade | e.FindingMade | e.ApprovalRequested)][
        -5 * _MOST :
    ]
    found = []
    for event, tool in aged[: 5 * _MOST]:
        original = contents[event.evidence or ""]
        resting = [user for user in users if user.seq > event.seq and _rests_on(session, user, original)]
        if resting or event.evidence in shown:
            found.append(Stale(event, tool, minutes[tool], event.evidence in shown, resting))
    return found[:_MOST]


def _latest_results(events: list[e.Event], tools: dict[str, float]) -> Iterator[tuple[e.Event, str]]:
    keys: dict[tuple[int, int | None], str] = {}
    latest: dict[str, tuple[e.Event, str]] = {}
    for event in events:
        match event.payload:
            case e.CallStarted() as start:
                keys[event.step, start.call] = start.key
            case e.ToolResult(outcome="ok", tool=tool, call=call) if tool in tools:
                latest[keys.get((event.step, call), str(event.seq))] = (event, tool)
    return iter(sorted(latest.values(), key=lambda pair: -pair[0].seq))


def _rests_on(session: Session, user: e.Event, original: Original) -> bool:
    if isinstance(user.payload, e.NoteMade):
        return user.payload.source == original.evidence.ref
    if isinstance(user.payload, e.FindingMade):
        return any(span.ref == original.evidence.ref for span in user.payload.cited)
    values = argument_text(Call("", Function("", as_text(session.texts(user.evidence or "") or b"")))).split("\n")
    return any(
        original.find(value.encode(errors="replace")) is not None
        for value in values[:10]
        if len(value) >= _SHORTEST_VALUE
    )
