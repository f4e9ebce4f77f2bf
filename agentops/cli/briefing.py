"""What `resume --preview` prints."""

from agentops.cli.approving import items_table
from agentops.cli.guidance import next_command
from agentops.cli.output import paragraphs, report, section, table
from agentops.presenting.operating import briefing_json
from runs.operating.briefing import Briefing
from runs.operating.freshness import Stale
from runs.situation import why_stopped
from runs.views.approvals import Entry

_CALL_STATUSES = {
    "pending": "yet to run",
    "awaiting": "waits for a person",
    "delegated": "with a subtask",
    "started": "started, with no result",
    "in_doubt": "in doubt",
    "settled": "settled",
}


def print_briefing(found: Briefing) -> None:
    following = next_command(found.run, found.state, found.situation)
    report(briefing_json(found) | {"next": following or None}, _as_text(found, following))


def _as_text(found: Briefing, following: str) -> str:
    run, state, standing = found.run, found.state, found.situation
    rows = [
        ["Run", run.uid],
        ["Status", run.status],
        ["Why", why_stopped(state, standing)],
        ["Agent", f"{run.agent_name} v{run.agent_version}, {state.model} at {state.endpoint}, policy {state.policy}"],
        ["Prompt", f"about {found.prompt_tokens:,} of {state.budget:,} tokens"],
        ["Next", following],
    ]
    needed = [
        f"{each.ref}  {each.what}" + (f", step {each.step}" if each.step else "") + (" (erased)" if each.erased else "")
        for each in found.needed
    ]
    changes = [*(change.words for change in found.changes), *map(_staleness, found.stale)]
    return paragraphs(
        table([row for row in rows if row[1]]),
        section("Objective", [found.objective]),
        section("Deliverable", [found.deliverable] if found.deliverable else []),
        section("What has changed, or would", changes or ["Nothing."]),
        section("Done", found.done),
        section("Pending", found.pending),
        section("Calls that come first", (f"{tool}: {_CALL_STATUSES[call.status]}" for call, tool in found.next_calls)),
        section("Waiting for people", [items_table([*map(Entry, found.items)])] if found.items else []),
        section("Latest decisions", found.decisions),
        section("Evidence that it needs", [*needed, f"and {found.more_needed:,} more" if found.more_needed else ""]),
        "This is a preview. Nothing was changed.",
    )


def _staleness(stale: Stale) -> str:
    resting = ", ".join(str(event.seq) for event in stale.resting)
    return (
        f"{stale.result.evidence}, from {stale.tool} at step {stale.result.step}, is older than the"
        f" {stale.fresh_minutes:g} min that it stays fresh."
        + (f" Events that rest on it: {resting}." if resting else "")
    )
