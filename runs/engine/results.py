"""Turning what a tool gave into evidence and into the part of it that the prompt shows, and appending it."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as with_fields
from typing import Any

from msgspec.structs import replace

from access.labels import label_named
from access.secrets.screening import ANY_TOOL
from compaction.identifiers import argument_text
from compaction.memory import LOOKUPS
from compaction.messages import MESSAGE_TOKENS, Parts, Span, as_text, erased_mark, joined, render
from compaction.policy import Output, Policy
from compaction.tokens import TokenCounter
from compaction.wire import Call
from evidence.writing import TEXT, Draft
from runs.agents.definition import BUILTIN_TOOL_NAMES, Definition
from runs.engine.copies import CopiedText
from runs.engine.drift import listed_as_done
from runs.engine.session import Session
from runs.record import events as e
from runs.record import sightings
from runs.record.journal import Entry


@dataclass(frozen=True)
class Result:
    payload: e.ToolResult
    evidence: Draft
    # Events that go into the same commit, just before it.
    before: Sequence[Entry] = ()


def prepare_output(
    session: Session, tool: str, content: bytes, media_type: str = TEXT, sources: tuple[str, ...] = ()
) -> Draft:
    """Of anything that a tool gave: a result, an error, an attachment or the answer of its check."""
    evidence = session.journal.prepare(content, media_type, sources, tool=ANY_TOOL if tool in LOOKUPS else tool)
    if (declared := session.tools.get(tool)) and declared.label:
        evidence.label = max(evidence.label, label_named(declared.label))
    return evidence


def make_result(
    session: Session,
    call: int,
    tool: str,
    outcome: e.Outcome,
    content: bytes,
    *,
    media_type: str = TEXT,
    trace: str = "",
    sources: tuple[str, ...] = (),
    preface: str = "",
    before: Sequence[Entry] = (),
    **details: Any,
) -> Result:
    """`preface` is our own wording, shown before the content; `details` are further fields of the event."""
    whole = content + f"\n\n{trace}".encode(errors="replace") if trace else content
    evidence = prepare_output(session, tool, whole, media_type, sources)
    if evidence.redacted:
        content = session.journal.screen(content, tool=tool).content if trace else evidence.content
    if evidence.label > session.journal.agent_reads:
        told = f"[Withheld] The call {'succeeded' if outcome == 'ok' else 'failed'}, and you may not read its result."
        tokens = MESSAGE_TOKENS + session.count(told)
        return Result(e.ToolResult(call, tool, len(content), tokens, outcome, (told,), **details), evidence, before)
    session.texts.remember(evidence.ref, evidence.content)
    output = Output(evidence.ref, content, session.estimated_budget, session.state.reply_calls, media_type)
    preface = preface if outcome == "ok" else f"Error: {preface}"
    result = e.ToolResult(call, tool, len(content), 0, outcome, preface=len(preface), **details)
    with session.asking_policy() as policy:
        shown, trimmed = shown_of(session.definition, policy, result, output, preface, session.count)
    tokens = MESSAGE_TOKENS + session.count(as_text(content) if shown is None else render(shown, session.texts))
    if shown and (copied := CopiedText(session.journal, shown, (evidence.ref,))).evidence:
        shown, before = copied.as_ranges(shown), [*before, (e.PreviewMade(), copied.evidence)]
    return Result(replace(result, tokens=tokens, shown=shown, trimmed=trimmed), evidence, before)


def shown_of(
    definition: Definition, policy: Policy, result: e.ToolResult, output: Output, preface: str, count: TokenCounter
) -> tuple[Parts | None, bool]:
    """What the prompt shows of a result, or None for the output as it is; and whether the policy trimmed it."""
    tool, trimmed = result.tool, None
    # A look-up's answer is already cut to size, and trimming it again would hide what was asked for.
    if tool not in BUILTIN_TOOL_NAMES or tool in ("delegate", "ask") or result.outcome != "ok":
        declared = definition.tools.get(tool)
        trimmed = policy.admit(
            with_fields(output, fields=declared.show) if declared and declared.show else output, count
        )
    if result.outcome == "ok" and not result.stubbed and _lacks_reference(definition, tool, output.ref, trimmed):
        preface += f"[{output.ref}]\n"
    if trimmed is None:
        return (preface, Span(output.ref, 0, len(output.content))) if preface else None, False
    return joined([preface, *trimmed]), True


def _lacks_reference(definition: Definition, tool: str, ref: str, trimmed: Parts | None) -> bool:
    """An agent that cites its results must see their references. Any other is spared the tokens."""
    if tool in BUILTIN_TOOL_NAMES or not (definition.metrics or definition.result or definition.inbox.ask):
        return False
    return not any(isinstance(part, str) and ref in part for part in trimmed or ())


def from_evidence(
    session: Session, call: int, tool: str, outcome: e.Outcome, text: Span, preface: str, **details: Any
) -> Result:
    """A result that repeats what the record already holds."""
    if (content := session.texts(text.ref, text.start, text.end)) is None:
        content = erased_mark(text.ref, session.texts).encode()
    return make_result(session, call, tool, outcome, content, sources=(text.ref,), preface=preface, **details)


def append_result(session: Session, result: Result, asked: Call, key: str = "") -> None:
    """Call inside a commit. `key` is the ledger's, for a call that was well formed."""
    journal, payload, workspace = session.journal, result.payload, session.run.workspace
    tool = session.tools.get(payload.tool)
    if not (tool and tool.polls) and (payload.call or 0) >= 0:
        content = result.evidence.content[: payload.size]
        # A listing of the run's own past grows with each asking, which must not pass for something new.
        output = b"" if payload.tool in LOOKUPS else content
        mark = sightings.fingerprint(workspace, key or f"{asked.function.name} {asked.function.arguments}", output)
        payload = replace(payload, fingerprint=mark, repeats=sightings.first_seen(session.run, mark))
        if payload.outcome != "ok":
            values = [asked.function.name, *argument_text(asked).split("\n")]
            payload = replace(payload, error_kind=sightings.error_kind(workspace, payload.tool, content, values))
    for entry in result.before:
        journal.append(*entry)
    event = journal.append(payload, result.evidence)
    if milestone := listed_as_done(session, payload, asked):
        journal.append(e.Drifted(payload.tool, event.seq, milestone))
