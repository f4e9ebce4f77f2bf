"""A run's evidence: walking it, which of it an agent may read, and which of it is a source."""

from collections.abc import Iterator

from django.db.models import Max

from access.labels import Label
from evidence.models import Evidence
from evidence.reading import Original, Texts, originals
from runs.agents.definition import BUILTIN_TOOL_NAMES
from runs.models import Reliance, Run, StoredEvent
from runs.record import events as e
from runs.record.reading import decoded, live, stored
from runs.record.state import State

# What people gave the run.
PEOPLES_WORDS = (
    e.RunCreated,
    e.InputsGiven,
    e.InstructionsGiven,
    e.RuleAdded,
    e.UserSaid,
    e.GoalReplaced,
    e.ApprovalDecided,
    e.ArgumentsEdited,
    e.Answered,
    e.HandedOver,
    e.FindingRejected,
    e.Commented,
)
_PAGE = 100


def newest_first(
    run: Run, state: State, kinds: tuple[type[e.Payload], ...], before_seq: int
) -> Iterator[tuple[e.Event, Original]]:
    while page := decoded(live(run, state, *kinds).filter(seq__lt=before_seq).order_by("-seq")[:_PAGE]):
        found = originals(run.workspace, [event.evidence for event in page if event.evidence])
        yield from ((event, found[event.evidence]) for event in page if event.evidence in found)
        before_seq = page[-1].seq


def may_read(run: Run, evidence: Evidence) -> bool:
    """An agent reads the evidence of its run's family and what that was handed; a subtask, only its own."""
    if evidence.label == Label.SECRET:
        return False
    if evidence.run_key in (run.pk, *(key for key, _, _ in run.ancestry)):
        return True
    if run.subtask:
        return False
    given = Reliance.objects.filter(ref=evidence.ref, run__family=run.family)
    return Run.objects.filter(pk=evidence.run_key or 0, family=run.family).exists() or given.exists()


def origin_of(evidence: Evidence) -> e.Event | None:
    """The event that brought it in."""
    return next(iter(decoded(StoredEvent.objects.filter(run_id=evidence.run_key or 0, seq=evidence.seq or 0))), None)


def arguments_behind(evidence: Evidence, texts: Texts) -> bytes:
    """Those of the call that returned it; empty unless a tool did."""
    event = origin_of(evidence)
    if event is None or not isinstance(result := event.payload, e.ToolResult):
        return b""
    starts = StoredEvent.objects.filter(run_id=evidence.run_key or 0, kind=e.CallStarted.KIND, step=event.step)
    own = [one for one in decoded(starts) if isinstance(one.payload, e.CallStarted) and one.payload.call == result.call]
    return (texts(own[-1].evidence or "") or b"") if own else b""


def is_source(event: e.Event | None) -> bool:
    match event and event.payload:
        case e.ToolResult(outcome="ok", stubbed=False, tool=tool):
            return tool not in BUILTIN_TOOL_NAMES or tool == "load_guide"
        # A subtask's goal is its parent's model speaking.
        case e.RunCreated(subtask=subtask):
            return not subtask
        case payload:
            return isinstance(payload, PEOPLES_WORDS)


def label_at(run: Run, seq: int) -> int:
    """The run's label as it was at that event. Anything above its present one was never shown to its agent."""
    if not run.label:
        return 0
    seen = stored(run).filter(seq__lte=seq).values("evidence_ref")
    labels = Evidence.objects.filter(ref__in=seen, label__lte=run.label).aggregate(highest=Max("label"))
    return int(labels["highest"] or 0)
