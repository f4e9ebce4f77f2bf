"""An event in one line, from its payload alone."""

from decimal import Decimal

from access.labels import Label
from runs.record import events as e
from runs.record.task import VERDICTS
from runs.situation import describe_cause


def dollars(cost: Decimal | None) -> str:
    if cost is None:
        return "unpriced"
    if 0 < cost < Decimal("0.0001"):
        return "<$0.0001"
    return f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe(event: e.Event) -> str:
    match event.payload:
        case e.RunCreated(subtask=subtask, parent=parent) if subtask:
            return f"Started the subtask {subtask} of {parent}"
        case e.RunCreated() as created:
            return f"Started {created.agent} v{created.agent_version}" if created.agent else "Began elsewhere"
        case e.DriverStarted() as driver:
            return "A new worker took over" if driver.took_over else "A worker picked it up"
        case e.EpochStarted(cause="start") as epoch:
            return f"First prompt, about {epoch.tokens:,} tokens"
        case e.EpochStarted() as epoch if not epoch.is_compaction:
            return f"Prompt rebuilt{_REBUILT_FOR.get(epoch.cause, '')}, about {epoch.tokens_after:,} tokens"
        case e.EpochStarted() as epoch:
            return f"Compacted from about {epoch.tokens_before:,} to {epoch.tokens_after:,} tokens"
        case e.MessageAdded(delivered=True):
            return "Told the agent"
        case e.MessageAdded(kind=kind):
            return {"instructions": "Instructions", "user": "User message", "notice": "Notice to the agent"}[kind]
        case e.ModelReplied() as reply:
            return f"Reply with {counted(reply.calls, 'call')}" if reply.calls else "Reply"
        case e.ModelFaulted() as fault:
            return describe_cause(fault.cause) + ("; trying again" if fault.retry_at_ms else "")
        case e.SummaryMade() as summary:
            steps = f"steps {summary.first_step} to {summary.last_step}"
            return (
                f"No summary of {steps}: {describe_cause(summary.failure)}"
                if summary.failure
                else f"Summary of {steps}"
            )
        case e.ApprovalRequested() as request:
            return f"{request.tool} needs approval{_AGAIN[request.again]}"
        case e.ApprovalDecided() as decided:
            return f"{'Approved' if decided.approved else 'Rejected'} {decided.tool}"
        case e.CallStarted() as start:
            return f"{start.tool or 'A call'} started"
        case e.CallInterrupted() as interrupted:
            return f"{interrupted.tool} interrupted: {interrupted.cause.replace('_', ' ')}"
        case e.CallSettled() as settled:
            return f"Settled: {settled.tool} {VERDICTS[settled.verdict]}"
        case e.LateResult() as late:
            return f"Late result of {late.tool}"
        case e.ToolResult() as result:
            return _result(result)
        case e.RunStopped(status="waiting", cause="subtasks" | "open_items" | "off_peak" as cause):
            return describe_cause(cause)
        case e.RunStopped() as stop:
            return stop.status.capitalize() + (f": {describe_cause(stop.cause)}" if stop.cause and not stop.by else "")
        case e.OffPeakSet(on=on):
            return "Told to work off-peak only" if on else "Told to work at any hour"
        case e.WaitEnded(cause=cause):
            return "Off-peak hours began" if cause == "off_peak" else "The workspace's budget has room again"
        case e.NoteMade(kind=kind):
            return f"Noted a {kind.replace('_', '-')}"
        case e.MilestoneReached(phase=phase):
            return f"Milestone, in phase {phase}" if phase else "Milestone"
        case e.Drifted(tool=tool):
            return f"Drift: {tool} redid finished work"
        case e.Pinned() as pinned:
            return f"{'Restored' if pinned.restored_from else 'Pinned'} {pinned.span.ref}"
        case e.Unpinned(ref=ref):
            return f"Unpinned {ref}"
        case e.SummaryCorrected() as fix:
            return f"Corrected the summary of steps {fix.first_step} to {fix.last_step}"
        case e.Moved() as moved:
            return f"Moved to v{moved.agent_version}, {moved.model}, {moved.policy}, endpoint {moved.endpoint}"
        case e.RolledBack() as back:
            return f"Rolled back to step {back.to_step}"
        case e.Forked() as fork:
            return f"Forked from {fork.origin}" + ", with effects stubbed" * fork.stubbed
        case e.HandedOver(origin=origin):
            return f"Handoff from {origin}"
        case e.UndoOrdered(tool=tool, deed=deed):
            return f"Ordered {tool}, to undo {deed.tool} of step {deed.step}"
        case e.RepeatAllowed(deed=deed):
            return f"Allowed {deed.tool} of step {deed.step} once more"
        case e.QuestionAsked(kind=kind):
            return "Asked a question" if kind == "question" else "Raised an exception"
        case e.SentBack(missing=missing):
            return f"Sent back: no {missing} yet"
        case e.SubtaskStarted(subtask=subtask):
            return f"Delegated {subtask}"
        case e.SubtaskEnded() as end:
            return f"Subtask {end.subtask} {'is run again' if end.again else end.status}"
        case e.RunResumed(limits=limits, budget_tokens=budget) if limits or budget:
            return "Resumed with new limits"
        case e.SubtaskImported(run=run):
            return f"Sub-agent imported as {run}"
        case e.ImportAdvanced(parts=parts, total=total):
            return f"Stored {parts:,} of the import's {total:,} parts"
        case e.SubtaskBilled(run=run):
            return f"A further cost of the subtask {run}"
        case e.EvidenceAged(refs=refs):
            return f"{counted(len(refs), 'result')} out of date"
        case e.SourceFile(format=format_name):
            return f"Source file ({format_name})"
        case e.Annotated(event=seq):
            return f"Note on event {seq:,}"
        case e.Redacted(event=seq, found=found):
            return f"Redacted {counted(sum(found.values()), 'secret')} in event {seq:,}: {', '.join(found)}"
        case e.BundleImported():
            return "Imported from an audit bundle"
        case e.Connected(through=through):
            return "Comes through the gateway" if through == "gateway" else "Comes from traces"
        case e.Relabelled(label=label, refs=refs):
            return f"{'Lowered the deliverable' if refs else 'Raised the run'} to {Label(label).label}"
        case e.Erased(gone=gone, masked=masked, policy=policy):
            what = f"Erased {counted(len(gone), 'text')}" if gone else f"Erased part of {counted(len(masked), 'text')}"
            return what + f" under the policy {policy}" * bool(policy)
    return _reviewing(event.payload) or _PLAIN.get(type(event.payload), event.kind)


def _reviewing(payload: e.Payload) -> str:
    match payload:
        case e.DefinitionGiven(metric=metric, version=version):
            return f"Definition of {metric}, version {version}"
        case e.Invalidated(findings=findings):
            return f"A corrected definition put {counted(len(findings), 'finding')} out of date"
        case e.PriorGiven(period=period):
            return f"The accepted deliverable of {period or 'the last period'}"
        case e.FindingMade(number=number, metric=metric):
            return f"Finding F{number}" + (f" on {metric}" if metric else "")
        case e.FindingAccepted(number=number):
            return f"Accepted F{number}"
        case e.FindingRejected(number=number, corrected=corrected):
            return f"{'Corrected' if corrected else 'Rejected'} F{number}"
        case e.DeliverableWritten(version=version, by=by):
            return f"{'Edited' if by else 'Wrote'} the deliverable: version {version}"
        case e.Commented(number=number, version=version):
            return f"Comment C{number} on version {version}"
        case e.ReviewSent(version=version, comments=comments):
            return f"Sent version {version} back with {counted(comments, 'comment')}"
        case e.CommentAnswered(outcome=outcome, version=version):
            return f"{'Dealt with' if outcome == 'done' else 'Declined'} a comment in version {version}"
        case e.DeliverableAccepted(version=version):
            return f"Accepted the deliverable: version {version}"
    return ""


_REBUILT_FOR = {
    "erasure": " without erased text",
    "settings": " with other tools or settings",
    "instructions": " with other instructions",
    "definition": " for a corrected definition",
    "revision": " without earlier drafts",
}
_AGAIN: dict[e.AskedAgain, str] = {
    "": "",
    "second_person": " from a second person",
    "expired": " again: the last one expired",
    "authority_lost": " again: its giver may no longer approve it",
}
_PLAIN: dict[type[e.Payload], str] = {
    e.InputsGiven: "Inputs",
    e.InstructionsGiven: "Instructions",
    e.RuleAdded: "Rule",
    e.RequestSettings: "Model settings and tools",
    e.UserSaid: "Message from a person",
    e.GoalReplaced: "New goal",
    e.CompactionRequested: "Compaction requested",
    e.PreviewMade: "Preview written",
    e.Reassigned: "Reassigned",
    e.Answered: "Answered",
    e.RuleRetired: "Rule retired",
    e.HoldLifted: "The hold was lifted",
    e.ResultSubmitted: "Result submitted",
    e.Superseded: "Replaced by a new version",
    e.ArgumentsEdited: "Arguments edited",
    e.RunResumed: "Resumed",
    e.ToolAttached: "Attached by the tool, for people",
    e.Rewritten: "Written into the history by the client",
    e.SourceNamed: "Name",
    e.ImportFinished: "Import finished",
}


def _result(result: e.ToolResult) -> str:
    tool = result.tool or "A call"
    if result.stubbed:
        return f"{tool} stubbed, and not really called"
    if result.earlier:
        return f"{tool} not run again; answered from the ledger"
    if result.outcome == "ok":
        return f"{tool} returned {counted(result.size, 'byte')}"
    return f"{tool} {'was refused' if result.outcome == 'refused' else 'failed'}"
