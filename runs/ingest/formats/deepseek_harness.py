"""Session logs of DeepSeek's harness: a header, then events, some of which put a message on the prompt's surface."""

from dataclasses import replace

from compaction.prices import Usage
from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, as_written, dig, model_name
from runs.ingest.formats.chat_fields import read_content, read_reasoning
from runs.ingest.formats.figures import counted, whole
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.transcript import Call, Compacted, Reply, Said, Transcript

FORMAT = "deepseek-harness"
# Families of events that repeat a message, or that the model never sees.
BOOKKEEPING = {"session", "turn", "step", "command", "permission", "sandbox", "approval", "request", "agent", "goal"}
REPEATS = {"assistant/chunk", "tool/call", "compaction/start", "compaction/end"}
# Each of these lines stands for as many events as it has chunks.
PACKED = {"text-chunks": "texts", "reasoning-chunks": "texts", "tool-call-chunks": "args"}


def read(document: Document, notes: Notes) -> list[Transcript]:
    if not any(dig(one, "type") in ("user/message", "assistant/message") for one in document.head):
        return []
    session, seq = _Session(notes), 0
    for record in document.records():
        kind, data = record.text("type"), record.inner("data")
        seq = whole(record.get("seq")) or seq
        if kind in PACKED:
            seq += len(data.items(PACKED[kind]))
        elif kind != "session":
            session.add(kind, record, data, seq)
            seq += 1
    return [session.turns.transcript(FORMAT)]


class _Session:
    def __init__(self, notes: Notes) -> None:
        self._notes, self.turns = notes, Turns(notes)
        # The event of each message in the prompt.
        self._surface: list[int] = []
        self._system = ""
        self._summarised = Compacted()

    def add(self, kind: str, record: Fields, data: Fields, seq: int) -> None:
        if kind == "compaction/summary":
            self._summarised = Compacted(usage=_usage(data.get("usage")), model=model_name(data.get("model")))
        elif dig(record.values, "surfaceOp", "op") == "replace":
            self._replace(record.inner("surfaceOp"), data, seq)
        elif kind == "user/message":
            from_user = dig(data.values, "source", "kind") != "plugin"
            self.turns.add_said(Said("user", read_content(data, self._notes)), may_be_goal=from_user)
            self._surface.append(seq)
        elif kind == "assistant/message":
            self.turns.add_reply(self._reply(data))
            self._surface.append(seq)
        elif kind == "tool/result":
            for block in data.inner("message").each("content"):
                text, call_id = read_content(block, self._notes), block.identifier("toolCallId")
                self.turns.add_result(text, record.place, call_id=call_id, failed=bool(block.get("isError")))
                self._surface.append(seq)
        elif kind == "request/header":
            if (system := data.inner("header").text("system")) not in ("", self._system):
                self._system = system
                self.turns.add_said(Said("system", system))
                self._surface.append(-1)
        elif kind not in REPEATS and kind.partition("/")[0] not in BOOKKEEPING:
            self._notes.add_unknown(record.place, kind)

    def _reply(self, data: Fields) -> Reply:
        message = data.inner("message")
        blocks = message.each("content")
        calls = tuple(
            Call(block.identifier("id"), block.text("name"), as_written(block.get("arguments") or {}))
            for block in blocks
            if block.get("type") == "tool-call"
        )
        rest = replace(message, values={"content": [one.values for one in blocks if one.get("type") != "tool-call"]})
        model = model_name(dig(message.values, "source", "model"))
        return Reply(read_content(rest, self._notes), read_reasoning(rest), calls, _usage(data.get("usage")), model)

    def _replace(self, operation: Fields, data: Fields, seq: int) -> None:
        blocks = data.inner("message").each("content") if data.get("message") else [data]
        text = "".join(read_content(block, self._notes) for block in blocks if block.get("content"))
        first, last = whole(operation.get("start")), whole(operation.get("end"))
        if first in self._surface and last in self._surface:
            start, stop = self._surface.index(first), self._surface.index(last) + 1
            self.turns.add_compaction(replace(self._summarised, summary=text, dropped=(start, stop)))
            self._surface[start:stop] = [seq] * bool(text)
        else:
            self._notes.add(data.place, "a compaction names events that the file lacks, and is taken to drop all")
            self.turns.add_compaction(replace(self._summarised, summary=text))
            self._surface = [one for one in self._surface if one < 0] + [seq] * bool(text)
        self._summarised = Compacted()


def _usage(usage: object) -> Usage | None:
    """Its `inputTokens` leaves out the cached ones."""
    parts = [whole(dig(usage, key)) for key in ("inputTokens", "cacheWriteTokens", "cacheReadTokens")]
    return counted(sum(parts), dig(usage, "outputTokens"), parts[-1], dig(usage, "reasoningTokens"))
