"""New epochs that no policy writes: after a rollback, a fork, a move, a changed definition or an erasure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from compaction import epochs
from compaction.messages import MESSAGE_TOKENS, Message, Part, Parts, total_tokens
from compaction.policy import Context, Fate, Treatment
from compaction.shrinking import without_arguments
from compaction.wire import shown_reply
from runs.engine.compacting import context_of
from runs.engine.session import Session
from runs.record import events as e
from runs.record.casebook import Casebook
from runs.record.prompts import Prompt

NOT_RUN = "[No result: the run was taken up again from before this call. Ask again if you still need it.]"


def reopen(session: Session, cause: str, prompt: Prompt, unanswered: Sequence[int] = (), notice: Parts = ()) -> None:
    """Call inside a commit. The new epoch is `prompt`, with the run's instructions, rules and goal as they are now."""
    state, before = session.state, list(session.prompt.messages)
    context = replace(context_of(session), messages=tuple(prompt.messages))
    prompt.preload(prompt.messages)
    messages = [*epochs.opening(context), *_without_orphans(_without_old_drafts(session, context), context)]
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
        fates=tuple(fates_of(before, messages, "its call was erased" if cause == "erasure" else "rolled back")),
        summaries=prompt.epoch.summaries if prompt.epoch else (),
    )
    session.journal.append(started)
    session.journal.checkpoint(cause)


def refresh_prompt(session: Session) -> bool:
    """Starts the epoch that a changed definition or a new version of the deliverable calls for, and says so."""
    if not session.state.outdated_by:
        return False
    with session.journal.commit() as state:
        if state.outdated_by:
            reopen(session, state.outdated_by, session.prompt)
    return True


def _without_old_drafts(session: Session, context: Context) -> Iterator[Message]:
    """Drafts stand in the calls that wrote them and in the look-ups that read them. The latest call stays."""
    versions = Casebook(session.run, session.state, session.texts).versions
    old = tuple(f"[{version.event.evidence}".encode() for version in versions[:-1])
    latest_step = versions[-1].event.step if versions and not versions[-1].written.by else None
    for message in context.messages:
        if message.kind in epochs.FIXED:
            continue
        if old and message.kind == "reply" and message.step != latest_step:
            if any(call.function.name == "write_deliverable" for call in shown_reply(message, context.read).tool_calls):
                message = without_arguments(message, context)
        elif (
            old and message.tool == "read_evidence" and (context.read(message.ref or "", 0, 20) or b"").startswith(old)
        ):
            words = "[An earlier version of the deliverable, left out.]"
            message = structs.replace(message, parts=(words,), tokens=MESSAGE_TOKENS + context.count(words))
        yield message


def _without_orphans(messages: Iterable[Message], context: Context) -> Iterator[Message]:
    """An erased reply has lost its calls, and no request may hold a result without its call."""
    calls = 0
    for message in messages:
        if message.kind == "reply":
            calls = len(shown_reply(message, context.read).tool_calls)
        if message.kind != "result" or (message.call or 0) < calls:
            yield message


def fates_of(
    before: Sequence[Message], after: Sequence[Message], why_removed: str, why_shorter: str = "an earlier draft"
) -> Iterable[Fate]:
    kept = {(message.seq, message.kind): message.tokens for message in after}
    for message in before:
        if (tokens := kept.get((message.seq, message.kind))) is None:
            yield Fate(message.seq, message.kind, "removed", why_removed, message.tokens, 0)
        else:
            smaller = tokens < message.tokens and message.kind not in epochs.FIXED
            fate: tuple[Treatment, str] = ("referenced", why_shorter) if smaller else ("verbatim", "as it was")
            yield Fate(message.seq, message.kind, *fate, message.tokens, tokens)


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
