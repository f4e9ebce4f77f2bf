"""What a run's events show of its health: corrections, repeated reads, failed resumes and stale decisions."""

from typing import Literal

from msgspec import Struct

from compaction.memory import LOOKUPS
from runs.insights.costs.accounting import Stored, is_restart
from runs.record import events as e

Sign = Literal["repeated_read", "correction", "resume", "failed_resume", "stale_decision", "reload", "acceptance"]
# Of a run's reloads, the latencies of this many are kept.
MOST_RELOADS = 200


class Seen(Struct, array_like=True):
    """Of one sign with one subject: its latest event, how often it came, and for reloads their milliseconds."""

    seq: int
    count: int = 0
    values: list[int] = []


Signs = dict[Sign, dict[str, Seen]]


class Incidents:
    def __init__(self, stored: Stored) -> None:
        self.signs: Signs = {}
        self._contents = stored.contents
        self._asked: dict[int | None, tuple[int | None, str | None]] = {}
        self._answers: set[tuple[str, int | None, int | None]] = set()
        self._resuming = self._restarted = False
        self._decisions = _Decisions()

    def follow(self, event: e.Event) -> None:
        match payload := event.payload:
            case e.CallStarted():
                self._asked[payload.call] = (self._contents.get(event.seq), payload.effect)
            case e.ToolResult(outcome="ok"):
                self._result(event, payload)
            case e.ModelReplied():
                self._resuming, self._asked = False, {}
            case e.SummaryCorrected():
                self._see("correction", "summary corrected", event)
            case e.Pinned(restored_from=int()):
                self._see("correction", "text restored", event)
            case e.DeliverableAccepted():
                self._see("acceptance", "", event)
            case e.RunStopped(status=status, cause=cause):
                if self._resuming and status in ("failed", "halted"):
                    self._see("failed_resume", cause, event)
                self._resuming = False
            case _ if is_restart(payload):
                self._restarted = True
                if not self._resuming and not isinstance(payload, e.Forked):
                    self._resuming = True
                    self._see("resume", "", event)
        if (stale := self._decisions.follow(event)) and self._restarted:
            self._see("stale_decision", stale, event)

    def _result(self, event: e.Event, result: e.ToolResult) -> None:
        self._resuming = False
        arguments, effect = self._asked.get(result.call, (None, "none"))
        if result.tool in LOOKUPS and result.latency_ms is not None:
            values = self._see("reload", result.tool, event).values
            values += [result.latency_ms] * (len(values) < MOST_RELOADS)
        if effect == "read" and result.repeats:
            self._see("repeated_read", result.tool, event)
        elif effect is None and arguments:
            # An import has no fingerprints, but equal texts are one blob.
            if (answer := (result.tool, arguments, self._contents.get(event.seq))) in self._answers:
                self._see("repeated_read", result.tool, event)
            self._answers.add(answer)

    def _see(self, sign: Sign, subject: str, event: e.Event) -> Seen:
        seen = self.signs.setdefault(sign, {}).setdefault(subject, Seen(event.seq))
        seen.seq, seen.count = event.seq, seen.count + 1
        return seen


class _Decisions:
    """Says when an event acts on an approval, a finding or a result that no longer stands."""

    def __init__(self) -> None:
        self._aged: set[str] = set()
        # By the event of each finding, and by the call of each approval that is unused: why it is stale, if it is.
        self._findings: dict[int, str] = {}
        self._cited: dict[int, set[str]] = {}
        self._approvals: dict[int, str] = {}

    def follow(self, event: e.Event) -> str:
        match payload := event.payload:
            case e.ModelReplied():
                self._approvals = {}
            case e.ApprovalRequested():
                self._approvals[payload.call] = ""
                return "expired" if payload.again in ("expired", "authority_lost") else ""
            case e.GoalReplaced():
                self._approvals = dict.fromkeys(self._approvals, "superseded")
            case e.EvidenceAged(refs=refs):
                self._aged.update(refs)
                self._approvals = {call: why or "outdated" for call, why in self._approvals.items()}
            case e.CallStarted():
                return self._approvals.pop(payload.call, "")
            case e.NoteMade():
                return "outdated" if payload.source in self._aged else ""
            case e.FindingMade():
                self._cited[event.seq] = {span.ref for span in payload.cited}
                self._findings[payload.replaces or 0] = "superseded"
                return "outdated" if self._cited[event.seq] & self._aged else ""
            case e.FindingRejected(corrected=False):
                self._findings[payload.finding] = "superseded"
            case e.Invalidated():
                self._findings |= dict.fromkeys(payload.findings, "superseded")
            case e.DeliverableWritten(by="", findings=cited):
                if any(seq in self._findings for seq in cited):
                    return "superseded"
                return "outdated" if any(self._cited.get(seq, set()) & self._aged for seq in cited) else ""
        return ""
