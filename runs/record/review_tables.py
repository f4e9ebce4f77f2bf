"""The projections that reach across runs: rulings, acceptances, and what rests on each piece of evidence."""

from collections.abc import Iterable

from runs.models import Acceptance, Reliance, Ruling, Run
from runs.record import events as e
from runs.record.state import State


def project(run: Run, before: State, event: e.Event) -> None:
    match event.payload:
        case e.FindingJudged() as judged:
            # Only the latest verdict on a finding counts.
            Ruling.objects.filter(run=run, finding=judged.finding).delete()
            if isinstance(judged, e.FindingRejected):
                Ruling.objects.create(
                    run=run,
                    seq=event.seq,
                    finding=judged.finding,
                    finding_ref=judged.claim.ref,
                    metric=judged.metric,
                    period=judged.period,
                    whole_report=judged.scope == "report",
                    at_ms=event.at_ms,
                )
        case e.RolledBack(bearings=bearings):
            Ruling.objects.filter(run=run, seq__in=bearings.dropped).delete()
        case e.DeliverableAccepted():
            Acceptance.objects.create(
                run=run, seq=event.seq, period=before.period, endpoint=before.endpoint, at_ms=event.at_ms
            )
    if refs := {*_rested_on(event.payload)}:
        Reliance.objects.bulk_create(Reliance(run=run, seq=event.seq, ref=ref, kind=event.kind) for ref in refs)


def _rested_on(payload: e.Payload) -> Iterable[str]:
    match payload:
        case e.FindingMade(cited=cited):
            return (span.ref for span in cited)
        case e.FindingRejected(source=span) | e.Pinned(span=span) if span:
            return [span.ref]
        case e.NoteMade(source=str(ref)):
            return [ref]
        case e.ResultSubmitted(refs=refs) | e.PriorGiven(refs=refs) | e.DeliverableAccepted(refs=refs):
            return refs
    return ()
