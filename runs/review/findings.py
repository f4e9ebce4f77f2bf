"""What a reviewer does with a finding, and with a metric's definition."""

import re
from typing import Literal

import msgspec

from access import audit
from access.actors import Actor
from access.errors import BadInput, Conflict, NotFound
from access.models import Role
from access.secrets.screening import screen_of
from access.transactions import write_transaction
from compaction.messages import Span
from compaction.wording import most_words
from evidence.clearance import Reader, reading_as
from evidence.reading import REF_PATTERN, Texts, open_evidence
from evidence.writing import JSON
from runs.actions import wake
from runs.agents import metrics
from runs.agents.definition import Definition
from runs.agents.effective import definition_for
from runs.agents.versions import definition_of, find_version
from runs.finding import find_run
from runs.models import Agent, MetricDefinition, Run
from runs.operating.notes import fitting
from runs.record import events as e
from runs.record.casebook import Casebook, Finding
from runs.record.finding_text import VerdictText
from runs.record.journal import Journal
from runs.record.state import FINAL, State
from runs.review import definitions
from runs.review.authority import may_decide, owners_of, require_owner

Verdict = Literal["accept", "reject", "correct"]
MOST_DEFINITION_TOKENS = 400
# A reference, or a link to a range of one.
_SOURCE = re.compile(rf"({REF_PATTERN})(?:\S*?[?&]range=(\d{{1,12}})-(\d{{1,12}}))?")


def decide(
    actor: Actor,
    run_id: str,
    name: str,
    verdict: Verdict,
    reason: str = "",
    *,
    correction: str = "",
    source: str = "",
    scope: e.Scope = "metric",
    seen: int | None = None,
) -> Run:
    """`name` is like F2. A later verdict takes the place of an earlier one, until the deliverable is accepted.

    `source` says where the truth is. If it names evidence, the agent may read that. `seen` is the event of the verdict
    that the person was shown, or 0 for none; if there is a later one, nothing is done.
    """
    journal = Journal(find_run(actor, run_id))
    text = _verdict_text(journal.state, verdict, reason, correction, source, scope)
    replacement = _evidence_named(actor, text.source)
    with journal.commit() as state:
        definition = reviewable(journal)
        finding = find_finding(Casebook(journal.run, state, journal.texts), name)
        if not _was_sent_before(finding, actor, verdict, text, scope):
            require_open(state)
            if finding.decision and seen not in (None, finding.decision.seq):
                raise Conflict(f"Someone has decided on {finding.name} since you looked. Read that, then decide again.")
            judge(journal, definition, actor, finding, verdict, text, scope, replacement)
    wake(journal.run)
    return journal.run


def reviewable(journal: Journal) -> Definition:
    """Call inside a commit, before anything is judged: a definition may have been corrected a moment ago."""
    if journal.state.status == "imported":
        raise Conflict("An imported run has no findings to decide and no deliverable to change.")
    definition = definition_for(journal.run, journal.state)
    definitions.follow(journal, definition)
    return definition


def require_open(state: State) -> None:
    if state.accepted:
        raise Conflict("The deliverable is accepted, and is frozen with its findings.")
    if state.status == "imported":
        raise Conflict("The run was imported, so its review is closed.")
    if state.status == "cancelled" or state.superseded:
        raise Conflict("The run was cancelled or replaced, so its review is closed.")


def find_finding(book: Casebook, name: str) -> Finding:
    if (finding := book.by_name.get(name.strip().upper())) is None:
        raise NotFound(f"Run {book.run.uid} has no finding {name!r:.40}. They are named like F1.")
    return finding


def may_judge(actor: Actor, state: State, definition: Definition, finding: Finding) -> bool:
    return may_decide(actor.workspace, actor.id, *deciders(state, definition, finding))


def deciders(state: State, definition: Definition, finding: Finding) -> tuple[tuple[str, ...], str]:
    item = state.item(finding.event.seq)
    return owners_of(definition, "finding", finding.made.metric), item.assignee if item else ""


def judge(
    journal: Journal,
    definition: Definition,
    actor: Actor,
    finding: Finding,
    verdict: Verdict,
    text: VerdictText,
    scope: e.Scope = "metric",
    source: Span | None = None,
) -> None:
    """Call inside a commit."""
    made = finding.made
    require_owner(actor, *deciders(journal.state, definition, finding), f"decide on {finding.name} ({made.metric})")
    if finding.replaced_by or finding.outdated_by:
        why = f"{finding.replaced_by.name} has replaced it" if finding.replaced_by else "its definition has changed"
        raise Conflict(f"{finding.name} needs no verdict: {why}.")
    evidence = journal.prepare(msgspec.json.encode(text), JSON, (source.ref,) if source else ())
    judged = (
        finding.event.seq,
        made.number,
        Span(finding.event.evidence or "", *made.claim),
        actor.id,
        len(evidence.content),
    )
    if verdict == "accept":
        journal.append(e.FindingAccepted(*judged), evidence)
    else:
        no = e.FindingRejected(
            *judged, metric=made.metric, period=made.period, scope=scope, corrected=verdict == "correct", source=source
        )
        journal.append(no, evidence)
    journal.set_columns(wake_ms=0)


def _verdict_text(state: State, verdict: str, reason: str, correction: str, source: str, scope: str) -> VerdictText:
    if verdict not in ("accept", "reject", "correct") or scope not in ("metric", "report"):
        raise BadInput("Accept, reject or correct the finding, for this metric or for the whole report.")
    if verdict != "accept" and not reason.strip():
        raise BadInput("Give a reason: the agent needs it to do better, now and in later periods.")
    if (verdict == "correct") != bool(correction.strip()):
        raise BadInput(
            "A correction needs the right claim."
            if verdict == "correct"
            else "You have written a correction. Choose Correct, or clear it."
        )
    if verdict == "accept" and source.strip():
        raise BadInput("A replacement source goes with a rejection or a correction.")
    said = {"reason": reason, "correction": correction, "source": source}
    most = most_words(state.budget) // 2
    return VerdictText(**{noun: fitting(words, noun, most) for noun, words in said.items() if words.strip()})


def _evidence_named(actor: Actor, source: str) -> Span | None:
    if (named := _SOURCE.search(source)) is None:
        return None
    size = open_evidence(actor, named[1]).size
    start, end = (int(named[2]), int(named[3])) if named[2] else (0, size)
    if not start <= end <= size:
        raise BadInput(f"That range is outside {named[1]}, which has {size:,} bytes.")
    return Span(named[1], start, end)


def _was_sent_before(finding: Finding, actor: Actor, verdict: Verdict, text: VerdictText, scope: e.Scope) -> bool:
    if finding.decision is None or not isinstance(judged := finding.decision.payload, e.FindingJudged):
        return False
    objection = finding.objection
    same = objection.scope == scope and verdict != "accept" if objection else verdict == "accept"
    return same and (judged.by, finding.verdict) == (actor.id, text)


def correct_definition(
    actor: Actor, agent: str, metric: str, text: str, reason: str, base: int | None = None
) -> MetricDefinition:
    """Makes a new version, which every run of the agent that is not finished or accepted then follows.

    `base` is the version that the person was reading; if there is a later one, nothing is done.
    """
    workspace = actor.workspace
    declared = definition_of(workspace, find_version(workspace, agent)).metrics
    if metric not in declared:
        raise NotFound(f"Agent {agent} has no metric {metric!r:.80}. It has: {', '.join(declared) or 'none'}.")
    if not actor.may(Role.ADMIN):
        require_owner(actor, declared[metric].owners, "", f"correct the definition of {metric}")
    screen = screen_of(workspace)
    text = screen.text(fitting(text, "definition", MOST_DEFINITION_TOKENS))
    if not (reason := screen.text(audit.checked_reason(reason))):
        raise BadInput("Give a reason: it is kept with the new version.")
    with write_transaction():
        row = Agent.objects.select_for_update(no_key=True).get(workspace=workspace, name=agent)
        latest = metrics.current(workspace, agent)[metric]
        if Texts(workspace)(latest.text_ref) != text.encode():
            if base not in (None, latest.version):
                raise Conflict(f"Someone has made version {latest.version} since you began. Read it, then try again.")
            latest = metrics.add_version(row, metric, text, reason=reason, created_by=actor.id)
            audit.record(actor, "definition.corrected", f"{agent} {metric} v{latest.version}", reason)
    # Should this be cut short, each run still catches up before its next step or verdict.
    for run in (
        Run.objects.filter(workspace=workspace, agent_name=agent).exclude(status__in=FINAL).select_related("workspace")
    ):
        journal = Journal(run)
        # The new definition is for every run, also for those that this person cannot read.
        with reading_as(Reader()), journal.commit():
            reviewable(journal)
        wake(run)
    return latest
