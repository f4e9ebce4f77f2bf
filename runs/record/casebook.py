"""A run's findings, versions and comments as they stand, read from its live events through their index by kind."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

from compaction.messages import render
from evidence.reading import Texts
from runs.models import Run
from runs.record import events as e
from runs.record.finding_text import FindingText, VerdictText, read_finding, read_verdict
from runs.record.reading import decoded, live
from runs.record.state import State

Status = Literal["proposed", "accepted", "corrected", "rejected", "replaced", "outdated"]
STANDING: tuple[Status, ...] = ("proposed", "accepted", "corrected")


@dataclass
class Finding:
    event: e.Event
    made: e.FindingMade
    texts: Texts = field(repr=False)
    # The metrics whose definition has been corrected since it was made.
    outdated_by: list[str]
    # The latest verdict on it.
    decision: e.Event | None = None
    replaced_by: "Finding | None" = None

    @property
    def name(self) -> str:
        return f"F{self.made.number}"

    @cached_property
    def text(self) -> FindingText:
        return read_finding(self.texts, self.event.evidence or "")

    @property
    def verdict(self) -> VerdictText | None:
        return read_verdict(self.texts, self.decision.evidence or "") if self.decision else None

    @property
    def objection(self) -> e.FindingRejected | None:
        return self.decision.payload if self.decision and isinstance(self.decision.payload, e.FindingRejected) else None

    @property
    def claim(self) -> str:
        """A person's correction takes the place of the agent's words."""
        return (self.verdict and self.verdict.correction) or self.text.claim

    @property
    def status(self) -> Status:
        if self.objection and not self.objection.corrected:
            return "rejected"
        if self.replaced_by:
            return "replaced"
        if self.outdated_by:
            return "outdated"
        return "corrected" if self.objection else "accepted" if self.decision else "proposed"

    @property
    def stands(self) -> bool:
        return self.status in STANDING


@dataclass(frozen=True)
class Version:
    event: e.Event
    written: e.DeliverableWritten
    texts: Texts = field(repr=False)

    @property
    def number(self) -> int:
        return self.written.version

    @cached_property
    def text(self) -> str:
        return render([self.event.span(self.written.size)], self.texts)


@dataclass
class Comment:
    event: e.Event
    made: e.Commented
    texts: Texts = field(repr=False)
    answer: e.Event | None = None

    @property
    def name(self) -> str:
        return f"C{self.made.number}"

    @property
    def text(self) -> str:
        return render([self.event.span(self.made.size)], self.texts)

    @property
    def quote(self) -> str:
        return render([self.made.anchor], self.texts) if self.made.anchor else ""

    @property
    def answer_text(self) -> str:
        return (self.texts(self.answer.evidence or "") or b"").decode(errors="replace") if self.answer else ""


class Casebook:
    """Everything is oldest first."""

    def __init__(self, run: Run, state: State, texts: Texts) -> None:
        self.run, self.state, self.texts = run, state, texts

    def _events(self, exist: int, *kinds: type[e.Payload]) -> list[e.Event]:
        # Sorted here: ordering by number in the query would lure the planner into walking the whole run.
        found = decoded(live(self.run, self.state, *kinds)) if exist else []
        return sorted((event for event in found if event.seq <= self.state.seq), key=lambda event: event.seq)

    def outdated_by(self, definitions: dict[str, int]) -> list[str]:
        current = self.state.definition_versions
        return [metric for metric, version in definitions.items() if current.get(metric, version) != version]

    @cached_property
    def findings(self) -> list[Finding]:
        events = self._events(self.state.findings_made, e.FindingMade, e.FindingAccepted, e.FindingRejected)
        self.texts.preload(event.evidence or "" for event in events)
        found: dict[int, Finding] = {}
        for event in events:
            match event.payload:
                case e.FindingMade() as made:
                    found[event.seq] = Finding(event, made, self.texts, self.outdated_by(made.definitions))
                    if made.replaces in found:
                        found[made.replaces].replaced_by = found[event.seq]
                case e.FindingJudged(finding=seq) if seq in found:
                    found[seq].decision = event
        return list(found.values())

    @cached_property
    def by_name(self) -> dict[str, Finding]:
        return {finding.name: finding for finding in self.findings}

    @cached_property
    def versions(self) -> list[Version]:
        events = self._events(self.state.versions_made, e.DeliverableWritten)
        return [Version(ev, ev.payload, self.texts) for ev in events if isinstance(ev.payload, e.DeliverableWritten)]

    @property
    def current(self) -> Version | None:
        return self.versions[-1] if self.versions else None

    @cached_property
    def comments(self) -> list[Comment]:
        found: dict[int, Comment] = {}
        for event in self._events(self.state.comments_made, e.Commented, e.CommentAnswered):
            match event.payload:
                case e.Commented() as made:
                    found[event.seq] = Comment(event, made, self.texts)
                case e.CommentAnswered(comment=seq) if seq in found:
                    found[seq].answer = event
        return list(found.values())

    @property
    def open_comments(self) -> list[Comment]:
        return [comment for comment in self.comments if comment.answer is None]

    @cached_property
    def subtask_results(self) -> list[tuple[e.Event, e.SubtaskEnded]]:
        events = self._events(self.state.has_subtask_results, e.SubtaskEnded)
        ends = [(event, event.payload) for event in events if isinstance(event.payload, e.SubtaskEnded)]
        return [(event, ended) for event, ended in ends if ended.status == "completed" and not ended.again]

    def cited(self, version: Version) -> list[Finding]:
        return [finding for finding in self.findings if finding.event.seq in version.written.findings]

    def overwritten(self, version: Version) -> list[str]:
        """The lines that people wrote in earlier versions, and that the agent has since changed or removed."""
        theirs: dict[str, None] = {}
        for before, after in pairwise(one for one in self.versions if one.number <= version.number):
            if after.written.by:
                was, now = _lines(before), _lines(after)
                # What a person took out, or saw gone and left so, is no loss.
                theirs = {line: None for line in now if line in theirs or line not in was}
        kept = _lines(version) if theirs else {}
        return [line for line in theirs if line not in kept]

    def unsound(self, version: Version) -> list[Finding]:
        """Those that it cites and that no longer stand, or that a person has corrected since it was written."""
        return [
            finding
            for finding in self.cited(version)
            if not finding.stands
            or (finding.objection and finding.decision and finding.decision.seq > version.event.seq)
        ]


def _lines(version: Version) -> dict[str, None]:
    return dict.fromkeys(filter(None, map(str.strip, version.text.splitlines())))


def names(things: Iterable[Finding | Comment]) -> str:
    return ", ".join(thing.name for thing in things)
