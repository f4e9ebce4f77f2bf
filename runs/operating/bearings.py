"""What a rollback sets: the agent's own doings as they were at the point, and people's as they are now."""

from collections.abc import Sequence

from access.errors import Conflict
from compaction.messages import Span
from runs.engine.session import Session
from runs.operating.points import Point
from runs.record import events as e
from runs.record.casebook import Casebook, Finding
from runs.record.fold_memory import MOST_PINS
from runs.record.reading import decoded, live, stored

# The state is bounded, and each look-up of a run's past carries both lists.
MOST_BRANCHES = 100
MOST_DROPPED = 500


def bearings_at(session: Session, point: Point, dropped: Sequence[e.Event]) -> e.Bearings:
    now, then = session.state, point.state
    gone = (*now.dropped, *(event.seq for event in dropped))
    if len(then.abandoned) >= MOST_BRANCHES or len(gone) > MOST_DROPPED:
        raise Conflict(
            f"A run can leave {MOST_BRANCHES} branches behind and drop {MOST_DROPPED} decisions. Start a new version."
        )
    goal, superseded_goal = _goals(session, dropped, gone)
    phases = session.definition.phases
    same_phases = then.phase in phases or not (then.phase or phases)
    return e.Bearings(
        goal=goal,
        superseded_goal=superseded_goal,
        rules=_rules(now.rules, dropped),
        pins=_pins(session, point),
        letters=list(then.letters),
        items=_items(session, point, gone),
        phase=then.phase if same_phases else next(iter(phases), ""),
        milestone=then.milestone,
        allowed_tools=then.allowed_tools if same_phases else None,
        result=then.result,
        deliverable=then.deliverable,
        abandoned=(*then.abandoned, (point.seq + 1, now.seq)),
        dropped=gone,
    )


def _goals(session: Session, dropped: Sequence[e.Event], gone: Sequence[int]) -> tuple[Span | None, Span | None]:
    if not any(isinstance(event.payload, e.GoalReplaced) for event in dropped):
        return session.state.goal, session.state.superseded_goal
    given = decoded(stored(session.run, e.RunCreated, e.GoalReplaced).exclude(seq__in=gone).order_by("-seq")[:2])
    spans = [
        event.span(event.payload.size) for event in given if isinstance(event.payload, e.RunCreated | e.GoalReplaced)
    ]
    return spans[0], spans[1] if spans[1:] else None


def _rules(now: Sequence[Span], dropped: Sequence[e.Event]) -> list[Span]:
    restored = [event.payload.rule for event in dropped if isinstance(event.payload, e.RuleRetired)]
    withdrawn = {event.evidence for event in dropped}
    return [rule for rule in (*now, *restored) if rule.ref not in withdrawn]


def _pins(session: Session, point: Point) -> list[Span]:
    pins = list(point.state.pins)
    for event in decoded(stored(session.run, e.Pinned, e.Unpinned).filter(seq__gt=point.seq).order_by("seq")):
        match event.payload:
            case e.Pinned(span=span, by=by) if by and span not in pins:
                pins.append(span)
            case e.Unpinned(ref=ref):
                pins = [pin for pin in pins if pin.ref != ref]
    return pins[-MOST_PINS:]


def _items(session: Session, point: Point, gone: Sequence[int]) -> tuple[e.Item, ...]:
    """Those that were open then, unless a decision that is kept has closed them."""
    kinds = (e.Answered, e.FindingAccepted, e.FindingRejected, e.Commented)
    since = decoded(live(session.run, session.state, *kinds).filter(seq__gt=point.seq).exclude(seq__in=gone))
    closed = {getattr(event.payload, "request", 0) or getattr(event.payload, "finding", 0) for event in since}
    if point.state.deliverable and any(isinstance(event.payload, e.Commented) for event in since):
        closed.add(point.state.deliverable.seq)
    closed.update(finding.event.seq for finding in outdated_since(session, point))
    lasting = [item for item in point.state.items if item.kind in ("exception", "finding", "deliverable")]
    return tuple(session.state.item(item.seq) or item for item in lasting if item.seq not in closed)


def outdated_since(session: Session, point: Point) -> list[Finding]:
    """The findings that stood at the point, and whose definitions have been corrected since."""
    now = Casebook(session.run, session.state, session.texts)
    stood = [finding for finding in Casebook(session.run, point.state, session.texts).findings if finding.stands]
    return [finding for finding in stood if now.outdated_by(finding.made.definitions)]
