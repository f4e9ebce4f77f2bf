"""Stores a transcript as a run, with the same events as one that ran here. All of it is stored, or none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePath

from django.db import IntegrityError

from access.actors import Actor
from access.models import Role
from compaction.messages import MESSAGE_TOKENS, Span, as_text
from compaction.prices import Usage
from compaction.wire import make_reply
from evidence.writing import JSON, TEXT, Draft
from runs.engine.counting import token_counter
from runs.ingest.reading import read_transcript
from runs.ingest.transcript import Reply, Result, Said, Transcript
from runs.models import Run
from runs.record import events as e
from runs.record.journal import Entry, Journal


@dataclass(frozen=True)
class Imported:
    run: Run
    created: bool
    warnings: list[str]


def import_transcript(
    actor: Actor, name: str, data: bytes, on_progress: Callable[[int, int], None] | None = None
) -> Imported:
    """The same bytes again give the existing run. `on_progress` gets the messages done and their total."""
    actor.require(Role.OPERATOR, "import a transcript")
    workspace = actor.workspace
    digest = workspace.digest(data).hex()
    existing = Run.objects.filter(workspace=workspace, request_digest=digest).select_related("workspace")
    if run := existing.first():
        return Imported(run, False, [])
    transcript = read_transcript(name, data)
    journal = Journal.for_new_run(workspace, request_digest=digest)
    # Hashing and compressing come first, so that the write lock is held only for the inserts.
    entries = list(_entries(journal, actor, name, data, transcript, on_progress))
    try:
        with journal.commit():
            for payload, evidence in entries:
                journal.append(payload, evidence)
    except IntegrityError:
        if run := existing.first():
            return Imported(run, False, [])
        raise
    return Imported(journal.run, True, transcript.warnings)


def _entries(
    journal: Journal,
    actor: Actor,
    name: str,
    data: bytes,
    transcript: Transcript,
    on_progress: Callable[[int, int], None] | None,
) -> Iterator[Entry]:
    goal = journal.prepare(transcript.goal)
    yield e.RunCreated(actor.id, len(goal.content), e.as_name(transcript.model)), goal
    yield e.SourceNamed(), journal.prepare(PurePath(name).name)
    yield e.SourceFile(transcript.format), journal.prepare(data, TEXT)
    converter = _Converter(journal)
    for done, turn in enumerate(transcript.turns, 1):
        if isinstance(turn, Said):
            yield converter.said(turn)
        elif isinstance(turn, Reply):
            yield from converter.reply(turn)
        else:
            yield converter.result(turn)
        if on_progress:
            on_progress(done, len(transcript.turns))
    report = journal.prepare("\n".join(transcript.warnings)) if transcript.warnings else None
    yield e.ImportFinished(transcript.total_usage, transcript.total_cost_usd), report


class _Converter:
    def __init__(self, journal: Journal) -> None:
        self._prepare = journal.prepare
        self._count = token_counter()
        self._prompt_tokens = 0
        self._tools: list[str] = []

    def _text(self, text: str) -> tuple[Draft, int]:
        evidence = self._prepare(text)
        tokens = MESSAGE_TOKENS + self._count(as_text(evidence.content))
        self._prompt_tokens += tokens
        return evidence, tokens

    def said(self, said: Said) -> Entry:
        evidence, tokens = self._text(said.text)
        parts = (Span(evidence.ref, 0, len(evidence.content)),)
        return e.MessageAdded("instructions" if said.role == "system" else "user", parts, tokens), evidence

    def reply(self, turn: Reply) -> Iterator[Entry]:
        reply = make_reply(turn.content, turn.reasoning, ((c.id, c.name, c.arguments) for c in turn.calls))
        tokens = reply.tokens(self._count)
        replied = e.ModelReplied(
            epoch=0,
            tokens=tokens,
            calls=len(turn.calls),
            model=e.as_name(turn.model),
            usage=turn.usage or Usage(self._prompt_tokens, 0, tokens),
            estimated=turn.usage is None,
        )
        self._prompt_tokens += tokens
        self._tools = [e.as_name(call.name) for call in turn.calls]
        yield replied, self._prepare(reply.encode(), JSON)
        for position, call in enumerate(turn.calls):
            arguments = self._prepare(call.arguments, JSON)
            yield e.CallStarted(position, self._tools[position], len(arguments.content)), arguments

    def result(self, turn: Result) -> Entry:
        evidence, tokens = self._text(turn.text)
        tool = "" if turn.call is None else self._tools[turn.call]
        return e.ToolResult(turn.call, tool, len(evidence.content), tokens, "failed" if turn.failed else "ok"), evidence
