"""What a rule would have matched in the newest stored evidence. Nothing is changed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from access.actors import Actor
from access.safeguards import LabelRule, Safeguards, SecretRule
from access.secrets.detectors import DETECTORS
from access.secrets.patterns import Range, ranges_as_read
from access.secrets.screening import Screen
from evidence.reading import Damaged, Original, originals
from runs.finding import list_runs
from runs.models import Run
from runs.record import events as e
from runs.record.reading import decoded, stored
from runs.safeguards.changing import current
from runs.views.excerpts import one_line

# A preview reads no more than this, which takes a few seconds.
MOST_TEXTS = 10_000
MOST_BYTES = 128 * 1024 * 1024
_SAMPLES = 20
_MARGIN_BYTES = 40
_PAGE = 200


@dataclass(frozen=True)
class Sample:
    run: str
    seq: int
    ref: str
    start: int
    end: int
    before: str
    match: str
    after: str


@dataclass
class Preview:
    texts: int = 0
    matching: int = 0
    matches: int = 0
    # Whether older evidence was left unread.
    partial: bool = False
    samples: list[Sample] = field(default_factory=list)


def preview(actor: Actor, rule: SecretRule | LabelRule) -> Preview:
    found, read, screen = Preview(), 0, _screen_for(actor, rule)
    for run, event, original in _newest(actor, rule.agent if isinstance(rule, LabelRule) else ""):
        if found.texts >= MOST_TEXTS or read >= MOST_BYTES:
            found.partial = True
            break
        tool = event.payload.tool if isinstance(event.payload, e.ToolResult | e.CallStarted) else ""
        with suppress(Damaged):
            content = original.read()
            found.texts, read = found.texts + 1, read + len(content)
            if spans := _matches(screen, rule, content, tool):
                found.matching, found.matches = found.matching + 1, found.matches + len(spans)
                if len(found.samples) < _SAMPLES:
                    found.samples.append(_sample(run, event, content, spans[0]))
    return found


def _screen_for(actor: Actor, rule: SecretRule | LabelRule) -> Screen:
    """With that rule alone, and the workspace's exemptions."""
    rules = [SecretRule(name, "allow") for name in DETECTORS if name != rule.name]
    rules += [replace(rule, action="redact")] if isinstance(rule, SecretRule) else []
    return Screen(Safeguards(secret_rules=tuple(rules), exemptions=current(actor).exemptions), b"", ())


def _matches(screen: Screen, rule: SecretRule | LabelRule, content: bytes, tool: str) -> list[Range]:
    if isinstance(rule, SecretRule):
        return [(hit.start, hit.end) for hit in screen.hits(content, tool)]
    if rule.tool not in ("", tool):
        return []
    return ranges_as_read(rule.pattern, content) if rule.pattern else [(0, 0)]


def _newest(actor: Actor, agent: str) -> Iterator[tuple[Run, e.Event, Original]]:
    runs = list_runs(actor)
    for run in (runs.filter(agent_name=agent) if agent else runs)[:MOST_TEXTS]:
        own, before = stored(run).filter(run=run, evidence_ref__isnull=False).order_by("-seq"), run.head_seq + 1
        while before > 1 and (page := decoded(own.filter(seq__lt=before)[:_PAGE])):
            found = originals(run.workspace, [event.evidence or "" for event in page])
            yield from ((run, event, found[event.evidence]) for event in page if event.evidence in found)
            before = page[-1].seq


def _sample(run: Run, event: e.Event, content: bytes, span: Range) -> Sample:
    start, end = span
    pieces = content[max(start - _MARGIN_BYTES, 0) : start], content[start:end], content[end : end + _MARGIN_BYTES]
    return Sample(run.uid, event.seq, event.evidence or "", start, end, *(one_line(piece, 80) for piece in pieces))
