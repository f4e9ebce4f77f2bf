"""What people do to a run's context: speak to the agent, pin, correct a compaction, preview or ask for one.

Each is an event. The agent is told at its next step, as the prompt only grows; no past request changes.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal

from access.actors import Actor
from access.errors import BadInput, Conflict, NotFound
from access.models import Role
from compaction.fitting import MAX_BYTES_A_TOKEN, fitting_head
from compaction.messages import Span, as_text, render, total_tokens
from compaction.policies import load_policy
from compaction.policy import Fate, OverBudget, Summary
from compaction.prices import Usage
from compaction.rules import require_room_for
from compaction.structured import pin_tokens
from compaction.summaries import SUMMARY_TOKENS
from compaction.wording import most_words
from evidence.reading import open_evidence
from runs.actions import wake
from runs.clock import now
from runs.engine.compacting import context_of
from runs.engine.counting import token_counter
from runs.engine.relatives import subtasks_of
from runs.engine.session import Conduct, Session
from runs.finding import find_run
from runs.models import SUBTASK, Run
from runs.money.prices import price_for
from runs.operating.notes import checked_note, fitting, was_just_said
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.reading import decoded, event_at, stored
from runs.record.sources import may_read
from runs.record.state import FINAL, State

# The state keeps what the agent has yet to be told, and the state is bounded.
MOST_UNREAD = 50
_PLACEHOLDER = "ev_summary"


def say(actor: Actor, run_id: str, text: str) -> Run:
    """The words stay in every later prompt, for as long as the state's share of it holds them.

    A completed run goes on, to answer them.
    """
    journal = _open(actor, run_id, Role.OPERATOR, "send a message")
    evidence = journal.prepare(fitting(text, "message", most_words(journal.state.budget)))
    with journal.commit() as state:
        if was_just_said(journal, actor, evidence.content):
            return journal.run
        if state.status != "completed" or state.superseded or journal.run.relation == SUBTASK:
            _require_listening(state)
        _require_room_for_a_letter(journal, evidence.content)
        journal.append(e.UserSaid(actor.id, len(evidence.content)), evidence)
    wake(journal.run)
    return journal.run


def add_rule(actor: Actor, run_id: str, text: str, note_seq: int | None = None) -> Run:
    """A rule that the run already has is not added again."""
    journal = _open(actor, run_id, Role.OPERATOR, "add a rule")
    text = fitting(text, "rule", journal.state.rules_tokens)
    evidence = journal.prepare(text)
    with journal.commit() as state:
        _require_listening(state)
        rules = [render([rule], journal.texts) for rule in state.rules]
        if text not in rules:
            try:
                require_room_for([*rules, text], state.rules_tokens, token_counter())
            except ValueError as error:
                raise BadInput(f"The rule was not added: {error}.") from None
            _require_room_for_a_letter(journal, evidence.content)
            journal.append(e.RuleAdded(len(evidence.content), actor.id, note_seq), evidence)
    for child in subtasks_of(journal.run):
        with suppress(Conflict):
            add_rule(actor, child.uid, text)
    wake(journal.run)
    return journal.run


def retire_rule(actor: Actor, run_id: str, ref: str, reason: str = "") -> Run:
    """`ref` is the rule's evidence. One of the agent's definition takes an admin, as deploying does."""
    journal = _open(actor, run_id, Role.OPERATOR, "retire a rule")
    note = journal.prepare(checked_note(reason))
    with journal.commit() as state:
        if (rule := next((rule for rule in state.rules if rule.ref == ref), None)) is None:
            retired = [event.payload for event in decoded(stored(journal.run, e.RuleRetired))]
            if not any(isinstance(one, e.RuleRetired) and one.rule.ref == ref for one in retired):
                raise NotFound(f"Run {run_id} has no rule {ref!r:.40}.")
            return journal.run
        _require_listening(state)
        if ref in state.defined_rules:
            actor.require(Role.ADMIN, "retire a rule of the agent's definition")
        _require_room_for_a_letter(journal, journal.texts(ref) or b"")
        journal.append(e.RuleRetired(rule, actor.id, len(note.content)), note)
    for child in map(Journal, subtasks_of(journal.run)):
        with child.commit() as state:
            for same in [own for own in state.rules if child.texts(own.ref) == journal.texts(ref)]:
                child.append(e.RuleRetired(same, actor.id, len(note.content)), child.prepare(note.content))
    wake(journal.run)
    return journal.run


def promote_note(actor: Actor, run_id: str, seq: int) -> Run:
    """Makes a rule of what the agent noted at that event."""
    event = event_at(find_run(actor, run_id), seq)
    if not isinstance(event.payload, e.NoteMade) or not event.evidence:
        raise BadInput(f"Event {seq} is not a note.")
    return add_rule(actor, run_id, open_evidence(actor, event.evidence).read().decode(errors="replace"), seq)


def pin(actor: Actor, run_id: str, ref: str, start: int = 0, end: int | None = None) -> Run:
    """Keeps that range in later epochs. Without an end, as much of it as a pin holds."""
    journal = _open(actor, run_id, Role.OPERATOR, "pin evidence")
    if not load_policy(journal.state.policy).offers_memory:
        raise Conflict(f"The {journal.state.policy} policy keeps no pins.")
    span = pinnable(actor, journal, ref, start, end)
    with journal.commit() as state:
        _require_listening(state)
        if span not in state.pins:
            journal.append(e.Pinned(span, actor.id))
    return journal.run


def unpin(actor: Actor, run_id: str, ref: str) -> Run:
    journal = _open(actor, run_id, Role.OPERATOR, "unpin evidence")
    with journal.commit() as state:
        if any(span.ref == ref for span in state.pins):
            journal.append(e.Unpinned(ref, actor.id))
    return journal.run


def restore(actor: Actor, run_id: str, epoch_seq: int, item_seq: int) -> Run:
    """Corrects a compaction: an item that it dropped goes back into the prompt, and is pinned."""
    journal = _open(actor, run_id, Role.REVIEWER, "correct a compaction")
    epoch = event_at(journal.run, epoch_seq).payload
    fates = epoch.fates if isinstance(epoch, e.EpochStarted) else ()
    if not any(fate.seq == item_seq and fate.kind in ("reply", "result") for fate in fates):
        raise BadInput(f"Event {epoch_seq} is not a compaction that had the reply or result of event {item_seq}.")
    span = pinnable(actor, journal, event_at(journal.run, item_seq).evidence or "", 0, None)
    with journal.commit() as state:
        _require_room_for_a_letter(journal, journal.texts(span.ref, span.start, span.end) or b"")
        restored = e.Pinned(span, actor.id, restored_from=epoch_seq)
        since = decoded(stored(journal.run, e.Pinned).filter(seq__gt=epoch_seq))
        if span not in state.pins or restored not in (event.payload for event in since):
            journal.append(restored)
    return journal.run


def correct_summary(actor: Actor, run_id: str, summary_seq: int, text: str) -> Run:
    """Later epochs show this text in the summary's place. A summary that failed can be written this way too."""
    journal = _open(actor, run_id, Role.REVIEWER, "correct a compaction")
    event = event_at(journal.run, summary_seq)
    if not isinstance(made := event.payload, e.SummaryMade):
        raise BadInput(f"Event {summary_seq} is not a summary.")
    most = min(2 * SUMMARY_TOKENS, journal.state.budget // 8)
    evidence = journal.prepare(fitting(text, "summary", most), sources=(event.evidence or "",))
    with journal.commit():
        _require_room_for_a_letter(journal, evidence.content)
        fix = e.SummaryCorrected(actor.id, summary_seq, made.first_step, made.last_step, len(evidence.content))
        journal.append(fix, evidence)
    return journal.run


@dataclass(frozen=True)
class Preview:
    """Estimates, with each summary taken to be as long as it may be."""

    fates: tuple[Fate, ...]
    tokens_before: int
    tokens_after: int
    summaries: int
    # The summaries, and sending the new prompt at the fresh price. None when the model is unpriced.
    cost_usd: Decimal | None
    saving_a_step_usd: Decimal | None


def preview_compaction(actor: Actor, run_id: str) -> Preview:
    """What a compaction would do now. Nothing is stored, and no model is asked."""
    session = Session(_open(actor, run_id, Role.OPERATOR, "compact a run"), Conduct())
    state = session.state
    _require_listening(state)
    context = context_of(session)
    context = replace(context, moment=replace(context.moment, forced=True))
    session.prompt.preload(context.messages)
    filler = b"word " * min(SUMMARY_TOKENS, state.budget // 16)
    session.texts.remember(_PLACEHOLDER, filler)
    try:
        with session.asking_policy() as policy:
            plan = policy.plan(context)
            if plan is None or not any(message.kind == "reply" for message in context.messages[: plan.cut]):
                raise Conflict(f"There is nothing for the {state.policy} policy to compact now.")
            stand_ins = [Summary(Span(_PLACEHOLDER, 0, len(filler)), r.first_step, r.last_step) for r in plan.summaries]
            epoch = policy.rebuild(context, plan, stand_ins)
    except OverBudget as error:
        raise Conflict(str(error)) from None
    before, after = state.gauge.calibrated, round((context.overhead + total_tokens(epoch.messages)) * state.gauge.ratio)
    price = price_for(session.run.workspace, state.model, now())
    asked = before if plan.summaries else 0
    spent = Usage(asked + after, asked, SUMMARY_TOKENS * len(plan.summaries))
    saved = Usage(max(before - after, 0), max(before - after, 0))
    cost, saving = (price.cost(usage) if price else None for usage in (spent, saved))
    return Preview(tuple(epoch.fates), before, after, len(plan.summaries), cost, saving)


def request_compaction(actor: Actor, run_id: str) -> Preview:
    """It happens before the run's next request. Returns what it is expected to do."""
    expected = preview_compaction(actor, run_id)
    journal = Journal(find_run(actor, run_id))
    with journal.commit() as state:
        _require_listening(state)
        if not state.compaction_requested:
            journal.append(e.CompactionRequested(actor.id))
    return expected


def _open(actor: Actor, run_id: str, role: Role, action: str) -> Journal:
    actor.require(role, action)
    journal = Journal(find_run(actor, run_id))
    if journal.state.status == "imported":
        raise Conflict(f"Run {run_id} was imported, so it has no context to change.")
    return journal


def _require_listening(state: State) -> None:
    if state.status in FINAL:
        raise Conflict(f"The run is {state.status}, so its agent will make no further request.")


def _require_room_for_a_letter(journal: Journal, new: bytes) -> None:
    """All that the agent has yet to read must fit in one request, beside the latest step."""
    letters = journal.state.letters
    unread = "".join(render(letter.parts, journal.texts) for letter in letters) + as_text(new)
    if len(letters) >= MOST_UNREAD or (letters and token_counter()(unread) > journal.state.budget // 5):
        raise Conflict("The agent has as much waiting to be read as one request can hold. Let it take a step first.")


def pinnable(actor: Actor, journal: Journal, ref: str, start: int, end: int | None) -> Span:
    original = open_evidence(actor, ref)
    if not may_read(journal.run, original.evidence):
        raise NotFound(f"Evidence {ref} does not belong to run {journal.run.uid}.")
    if not 0 <= start < (original.size if end is None else end) <= original.size:
        raise BadInput(f"That range is empty or outside {ref}, which has {original.size:,} bytes.")
    most = pin_tokens(journal.state.budget)
    content = original.read(start, min(end or original.size, start + most * MAX_BYTES_A_TOKEN + 4))
    fits_to = start + fitting_head(content, most, token_counter())
    if end is not None and fits_to < end:
        raise BadInput(f"A pin in this run holds {most:,} tokens: from byte {start:,}, that is up to byte {fits_to:,}.")
    return Span(ref, start, fits_to)
