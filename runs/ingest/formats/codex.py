"""Codex's rollout files: Responses API items, with events that repeat them for display and report usage."""

import re

from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, as_written, dig, model_name
from runs.ingest.formats.chat_fields import read_content, read_reasoning, read_result_content
from runs.ingest.formats.figures import counted
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.transcript import Call, Compacted, Reply, Said, Transcript

FORMAT = "codex"
# Each kind of call, and the field with its arguments.
CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "local_shell_call": "action",
    "web_search_call": "action",
}
# What Codex itself sends in the user's name.
PREAMBLES = ("# AGENTS.md instructions", "<environment_context>", "<user_instructions>")
FAILURE = re.compile(r"(?:.*\n){0,3}(?:Process exited with code|Exit code:) -?[1-9]")


def read(document: Document, notes: Notes) -> list[Transcript]:
    if not any(dig(one, "type") in ("session_meta", "response_item") and dig(one, "payload") for one in document.head):
        return []
    rollout = _Rollout(notes)
    for record in document.records():
        rollout.add(record)
    return [rollout.turns.transcript(FORMAT)]


class _Rollout:
    def __init__(self, notes: Notes) -> None:
        self._notes, self.turns = notes, Turns(notes)
        self._model: str | None = None
        self._total: object = None
        # A reply is an unbroken run of the model's items. Its usage may follow its results.
        self._replying = self._unbilled = False

    def add(self, record: Fields) -> None:
        match record.text("type"):
            case "response_item":
                self._add_item(record.inner("payload"))
            case "session_meta":
                if isinstance(text := dig(record.values, "payload", "base_instructions", "text"), str):
                    self.turns.add_said(Said("system", text))
            case "turn_context":
                self._model = model_name(dig(record.values, "payload", "model"))
            case "compacted":
                self._add_compaction(record.inner("payload"))
            case "event_msg":
                if dig(record.values, "payload", "type") == "token_count":
                    self._add_usage(dig(record.values, "payload", "info"))
            case unknown:
                self._notes.add_unknown(record.place, unknown)

    def _add_item(self, item: Fields) -> None:
        kind, role = item.text("type"), item.text("role")
        if kind == "reasoning":
            parts = {"reasoning": item.get("content") or item.get("summary")}
            self._add_piece(Reply("", read_reasoning(Fields(parts, item.place)), model=self._model))
        elif kind in CALLS:
            name, arguments = item.text("name") or kind.removesuffix("_call"), as_written(item.get(CALLS[kind]) or {})
            self._add_piece(Reply("", calls=(Call(item.identifier("call_id"), name, arguments),), model=self._model))
        elif kind == "message" and role == "assistant":
            self._add_piece(Reply(read_content(item, self._notes), model=self._model))
        elif kind == "message":
            text, self._replying = read_content(item, self._notes), False
            said = Said("user" if role == "user" else "system", text)
            self.turns.add_said(said, may_be_goal=not text.startswith(PREAMBLES))
        elif kind.endswith("_call_output"):
            text = read_result_content(Fields({"content": item.get("output")}, item.place), self._notes)
            self.turns.add_result(
                text, item.place, call_id=item.identifier("call_id"), failed=bool(FAILURE.match(text))
            )
            self._replying = False
        else:
            self._notes.add_unknown(item.place, kind)

    def _add_piece(self, piece: Reply) -> None:
        (self.turns.extend_reply if self._replying else self.turns.add_reply)(piece)
        self._replying = self._unbilled = True

    def _add_usage(self, info: object) -> None:
        """The same figures come again with each change in the rate limits."""
        total, last = dig(info, "total_token_usage"), dig(info, "last_token_usage")
        if last and self._unbilled and (total is None or total != self._total):
            keys = ("input_tokens", "output_tokens", "cached_input_tokens", "reasoning_output_tokens")
            self.turns.extend_reply(Reply("", usage=counted(*(dig(last, key) for key in keys))))
            self._unbilled = False
        self._total = total or self._total

    def _add_compaction(self, payload: Fields) -> None:
        kept = [item for item in payload.each("replacement_history") if item.get("type") == "message"]
        summary = "\n\n".join(read_content(item, self._notes) for item in kept) or payload.text("message")
        self.turns.add_compaction(Compacted(summary))
        self._replying = False
