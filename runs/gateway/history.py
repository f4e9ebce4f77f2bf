"""Bringing a run's prompt to where the client's request has it: by adding to it, or by an epoch if it was rewritten."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from django.db import connections
from msgspec.structs import replace

from access.secrets.screening import Screened
from compaction.messages import MESSAGE_TOKENS, Kind, Message, Span, as_text, total_tokens
from compaction.policy import Fate
from compaction.wire import Reply, overhead_tokens
from evidence.writing import JSON, Draft
from runs.engine.completions import Completion, Fault
from runs.engine.counting import token_counter
from runs.engine.screened_replies import screened_reply
from runs.gateway.models import Conversation, SeenMessage
from runs.gateway.requests import Asked, Said, encoded
from runs.record import events as e
from runs.record.journal import Journal
from runs.record.prompts import Prompt, message_of
from runs.record.reading import decoded, stored

_KINDS: dict[str, Kind] = {
    "system": "instructions",
    "developer": "instructions",
    "assistant": "reply",
    "tool": "result",
}
_BATCH = 500


class History:
    """Use it inside a commit."""

    def __init__(self, journal: Journal, conversation: Conversation, asked: Asked) -> None:
        self.journal, self.count = journal, token_counter()
        self._conversation, self._asked = conversation, asked
        self._seen: list[tuple[int, int, int, str]] = []

    def catch_up(self) -> None:
        known, asked, state = self._conversation, self._asked, self.journal.state
        carries_on = asked.histories[known.length : known.length + 1] == [bytes.fromhex(known.tip)]
        settings = self.journal.run.workspace.digest(asked.settings).hex()
        if not state.epoch:
            self._give_settings()
            self.journal.append(e.EpochStarted("start", state.settings, (), state.overhead_tokens))
        if carries_on and known.settings in ("", settings):
            for at in range(known.length, len(asked.messages)):
                self._add(at)
        else:
            self._rewrite(carries_on, settings != known.settings)
        known.length, known.tip, known.settings = len(asked.messages), asked.histories[-1].hex(), settings
        known.unanswered, known.opening = known.tip, asked.opening

    def add_reply(self, said: Said, bill: dict[str, Any]) -> None:
        known = self._conversation
        known.length, known.tip, known.unanswered = known.length + 1, self._asked.history_with(said).hex(), None
        self._note(self._reply(said.reply, bill), said, self._asked.talk(len(self._asked.messages), said))

    def add_fault(self, fault: Fault, completion: Completion, bill: dict[str, Any]) -> None:
        received = completion.reply()
        text = fault.message + ("" if received.is_empty else f"\n\nReceived:\n{received.encode().decode()}")
        self.journal.append(e.ModelFaulted(fault.cause, fault.http_status, **bill), self.journal.prepare(text))

    def save(self, is_new: bool) -> None:
        with connections["default"].cursor() as cursor:
            cursor.executemany(
                "INSERT INTO runs_seenmessage (run_id, seq, digest, history) VALUES (%s, %s, %s, %s)", self._seen
            )
        self._conversation.save(force_insert=is_new, force_update=not is_new)

    def _give_settings(self) -> None:
        tools = msgspec.json.decode(self._asked.settings).get("tools")
        overhead = overhead_tokens(tools if isinstance(tools, list) else (), self.count)
        self.journal.append(e.RequestSettings(overhead), self.journal.prepare(self._asked.settings, JSON))

    def _add(self, at: int) -> e.Event:
        """The message at that place, as the next thing that happened."""
        said, journal = self._asked.messages[at], self.journal
        if said.role == "assistant":
            # It never passed through here, so nothing is known of its cost.
            return self._note(self._reply(said.reply, {}), said)
        call, tool = self._call_answered(at)
        evidence, tokens = self._text(said, tool)
        payload: e.Payload
        if said.role == "tool":
            failed = said.raw.get("status") == "error" or said.text.startswith("Error:")
            payload = e.ToolResult(call, tool, len(evidence.content), tokens, "failed" if failed else "ok")
        else:
            whole = (Span(evidence.ref, 0, len(evidence.content)),)
            payload = e.MessageAdded(
                "instructions" if _KINDS.get(said.role) == "instructions" else "user", whole, tokens
            )
        event = self._note(journal.append(payload, evidence), said)
        if said.has_more:
            journal.append(e.SourceFile("gateway"), journal.prepare(encoded(said.raw), JSON))
        return event

    def _text(self, said: Said, tool: str) -> tuple[Draft, int]:
        evidence = self.journal.prepare(said.text, tool=tool)
        return evidence, MESSAGE_TOKENS + self.count(as_text(evidence.content))

    def _reply(self, reply: Reply, bill: dict[str, Any]) -> e.Event:
        journal, state = self.journal, self.journal.state
        reply, screened = screened_reply(journal, reply)
        replied = e.ModelReplied(state.epoch, reply.tokens(self.count), len(reply.tool_calls), state.faults, **bill)
        event = journal.append(replied, journal.prepare(screened, JSON))
        for position, call in enumerate(reply.tool_calls):
            arguments = journal.prepare(Screened(call.function.arguments.encode()), JSON)
            journal.append(e.CallStarted(position, e.as_name(call.function.name), len(arguments.content)), arguments)
        return event

    def _note(self, event: e.Event, said: Said, history: str = "") -> e.Event:
        self._seen.append((self.journal.run.pk, event.seq, said.key, history))
        return event

    def _call_answered(self, at: int) -> tuple[int | None, str]:
        """Its place among the calls of the reply before it, and its tool."""
        messages, before = self._asked.messages, at
        while before >= 0 and messages[before].role == "tool":
            before -= 1
        calls = messages[before].reply.tool_calls if 0 <= before < at else ()
        found = (
            (place, e.as_name(call.function.name))
            for place, call in enumerate(calls)
            if call.id == messages[at].call_id
        )
        return next(found, (None, ""))

    def _rewrite(self, carries_on: bool, new_settings: bool) -> None:
        """What follows the run's latest reply is news. Any other message that the run lacks, the client has made."""
        journal, state, saids = self.journal, self.journal.state, self._asked.messages
        old = Prompt.load(journal.run, journal.texts, state.epoch, state.seq).messages
        known, tokens_before = self._known(), state.gauge.calibrated
        news = self._conversation.length if carries_on else self._first_news(known)
        messages: list[Message] = []
        for at, said in enumerate(saids[:news]):
            earlier = known.get(said.key, [])
            message = earlier.pop() if len(earlier) > 1 else earlier[0] if earlier else self._made_by_client(at)
            step = message.step if message.kind == "reply" or not messages else messages[-1].step
            messages.append(replace(message, step=step, call=self._call_answered(at)[0]))
        if new_settings:
            self._give_settings()
        fates = tuple(_fates(old, messages))
        kept_history = all(fate.treatment == "verbatim" for fate in fates if fate.kind != "instructions")
        started = e.EpochStarted(
            cause="settings" if carries_on else "instructions" if kept_history else "client",
            settings=state.settings,
            messages=tuple(messages),
            tokens=state.overhead_tokens + total_tokens(messages),
            tokens_before=tokens_before,
            ratio=state.gauge.ratio,
            fates=fates,
        )
        journal.append(started)
        for at in range(news, len(saids)):
            self._add(at)

    def _known(self) -> dict[int, list[Message]]:
        """Of the request's messages, those that the run holds; equal ones newest first, and only as many as it has."""
        run, wanted = self.journal.run, Counter(said.key for said in self._asked.messages)
        keys, found = list(wanted), dict[int, list[Message]]()
        for start in range(0, len(keys), _BATCH):
            rows = SeenMessage.objects.filter(run=run, digest__in=keys[start : start + _BATCH])
            digests = dict(rows.values_list("seq", "digest"))
            for event in decoded(stored(run).filter(seq__in=rows.values("seq")).order_by("-seq")):
                same = found.setdefault(digests[event.seq], [])
                if len(same) < wanted[digests[event.seq]] and (message := _message_of(event)):
                    same.append(message)
        return found

    def _first_news(self, known: dict[int, list[Message]]) -> int:
        saids, latest = self._asked.messages, self.journal.state.reply_seq
        for at in reversed(range(len(saids))):
            if any(message.seq == latest for message in known.get(saids[at].key, ())):
                # After a request that failed, what followed the reply is known too.
                while at + 1 < len(saids) and any(one.seq > latest for one in known.get(saids[at + 1].key, ())):
                    at += 1
                return at + 1
        # Without the latest reply, only a closing message from the user can be told from a rewriting.
        return len(saids) - (saids[-1].role == "user" and saids[-1].key not in known)

    def _made_by_client(self, at: int) -> Message:
        said, (call, tool) = self._asked.messages[at], self._call_answered(at)
        if said.role == "assistant":
            reply, screened = screened_reply(self.journal, said.reply)
            evidence, tokens = self.journal.prepare(screened, JSON), reply.tokens(self.count)
        else:
            evidence, tokens = self._text(said, tool)
        rewritten = e.Rewritten(_KINDS.get(said.role, "user"), len(evidence.content), tokens, call, tool)
        message = _message_of(self._note(self.journal.append(rewritten, evidence), said))
        assert message is not None
        return message


def _message_of(event: e.Event) -> Message | None:
    if not isinstance(it := event.payload, e.Rewritten):
        return message_of(event)
    parts = () if it.kind == "reply" else (event.span(it.size),)
    return Message(it.kind, it.tokens, parts, event.seq, event.evidence, event.step, it.call, it.tool)


def _fates(old: Sequence[Message], new: Sequence[Message]) -> Iterator[Fate]:
    kept = {message.seq for message in new}
    results = {(message.step, message.call): message.tokens for message in new if message.kind == "result"}
    for message in old:
        tokens = message.tokens
        if message.seq in kept:
            yield Fate(message.seq, message.kind, "verbatim", "kept by the client", tokens, tokens)
        elif message.kind == "result" and (left := results.get((message.step, message.call))) is not None:
            yield Fate(message.seq, message.kind, "referenced", "rewritten by the client", tokens, left)
        else:
            yield Fate(message.seq, message.kind, "removed", "dropped by the client", tokens, 0)
