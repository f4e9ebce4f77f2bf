"""Rewriting a run's prompt by hand, for a rollback, a fork or a move. No driver may be at work on it meanwhile."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from access.errors import Conflict
from compaction import epochs
from compaction.messages import MESSAGE_TOKENS, Message, Part, Parts, total_tokens
from compaction.policy import Fate
from runs.engine import leases
from runs.engine.compacting import context_of
from runs.engine.session import Session
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.prompts import Prompt
from runs.record.state import ACTIVE, State
from runs.situation import call_in_doubt

NOT_RUN = "[No result: the run was taken up again from before this call. Ask again if you still need it.]"


def why_not_at_rest(run: Run, state: State) -> str | None:
    if state.superseded:
        return "A new version has taken this run's place."
    if state.status in ACTIVE and leases.holder(run) not in ("dead", "lapsed"):
        return f"The run is {state.status}. Pause it first."
    if leases.holder(run) == "alive":
        return "A call is still in flight. Wait until it has ended."
    if doubt := call_in_doubt(run, state, even_if_active=True):
        return f"Whether {doubt.tool} took effect is not known. Settle that first."
    return None


def take_over(journal: Journal) -> None:
    """Call inside a commit. A worker that has stalled is shut out, as if another had taken the run."""
    run = Run.objects.get(pk=journal.run.pk)
    if why := why_not_at_rest(run, journal.state):
        raise Conflict(why)
    journal.set_columns(**leases.RELEASED, fence=run.fence + 1, wake_ms=0)


def reopen(session: Session, cause: str, prompt: Prompt, unanswered: Sequence[int] = (), notice: Parts = ()) -> None:
    """Call inside a commit. The new epoch is `prompt`, with the run's instructions, rules and goal as they are now."""
    state, before = session.state, list(session.prompt.messages)
    context = replace(context_of(session), messages=tuple(prompt.messages))
    messages = [*epochs.opening(context), *(m for m in prompt.messages if m.kind not in epochs.FIXED)]
    step = max((message.step for message in messages), default=0)
    tokens = MESSAGE_TOKENS + session.count(NOT_RUN)
    messages += [Message("result", tokens, (NOT_RUN,), step=step, call=call) for call in unanswered if call >= 0]
    if notice:
        messages.append(Message("notice", MESSAGE_TOKENS + context.tokens(notice), notice, state.seq, step=state.step))
    started = e.EpochStarted(
        cause=cause,
        settings=state.settings,
        messages=tuple(messages),
        tokens=state.overhead_tokens + total_tokens(messages),
        tokens_before=state.gauge.calibrated,
        ratio=state.gauge.ratio,
        fates=tuple(_fates(before, messages)),
        summaries=prompt.epoch.summaries if prompt.epoch else (),
    )
    session.journal.append(started)
    session.journal.checkpoint(cause)


def _fates(before: Sequence[Message], after: Sequence[Message]) -> Iterable[Fate]:
    kept = {(message.seq, message.kind): message.tokens for message in after}
    for message in before:
        if (tokens := kept.get((message.seq, message.kind))) is None:
            yield Fate(message.seq, message.kind, "removed", "rolled back", message.tokens, 0)
        else:
            yield Fate(message.seq, message.kind, "verbatim", "as it was", message.tokens, tokens)


def section(session: Session, title: str, entries: Iterable[Parts], total: int, topic: str) -> list[Part]:
    """The newest of `entries` that fit a tenth of the budget, oldest first, and a count of the rest."""
    room, shown = session.state.budget // 10, list[Parts]()
    context = context_of(session)
    for entry in entries:
        room -= context.tokens(entry)
        if shown and room < 0:
            break
        shown.append(entry)
    more = [f'\n- {total - len(shown):,} more, listed by read_ledger("{topic}")'] if total > len(shown) else []
    return [f"\n\n{title}:", *more, *(part for entry in reversed(shown) for part in ("\n- ", *entry))] if total else []
