"""Claude Code's session logs: Anthropic messages among records of bookkeeping, in the order they were written."""

from dataclasses import replace

from compaction.prices import Usage
from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, dig
from runs.ingest.formats import anthropic
from runs.ingest.formats.chat_fields import read_content
from runs.ingest.formats.figures import whole
from runs.ingest.limits import MAX_RUNS, check_count
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.transcript import Compacted, Transcript

FORMAT = "claude-code"
BOOKKEEPING = {"file-history-snapshot", "progress", "queue-operation", "summary", "system", "custom-title", "tag"}
# Claude Code's own words, such as an API error, written as if they were a reply.
NO_MODEL = "<synthetic>"


def read(document: Document, notes: Notes) -> list[Transcript]:
    if not any(map(_is_own, document.head)):
        return []
    # By agent; the main one's key is empty.
    threads: dict[str, _Thread] = {}
    sidechain_of: dict[str, str] = {}
    # A resumed session writes its history again. Hashes take less room than the ids.
    seen: set[int] = set()
    for record in document.records():
        uuid, agent = record.identifier("uuid"), ""
        if uuid and hash(uuid) in seen:
            continue
        seen.add(hash(uuid))
        if dig(record.values, "data", "type") == "agent_progress":
            agent = record.inner("data").identifier("agentId") or record.identifier("parentToolUseID")
            record = record.inner("data").inner("message")
        elif record.get("isSidechain"):
            agent = record.identifier("agentId") or sidechain_of.get(record.identifier("parentUuid"), uuid)
            sidechain_of[uuid] = agent
        kind = record.text("type")
        if kind in ("user", "assistant") or record.get("subtype") == "compact_boundary":
            if agent not in threads:
                threads[agent] = _Thread(notes)
                check_count(len(threads), "runs", MAX_RUNS)
            threads[agent].add(record)
        elif kind not in BOOKKEEPING:
            notes.add_unknown(record.place, kind)
    agents = sorted(threads, key=bool)
    found = [replace(threads[agent].transcript(), name=agent) for agent in agents]
    return [replace(found[0], children=found[1:])] if found else []


def _is_own(record: object) -> bool:
    has_id = any(dig(record, key) for key in ("uuid", "sessionId", "session_id"))
    return has_id and dig(record, "type") in ("user", "assistant") and isinstance(dig(record, "message"), dict)


class _Thread:
    def __init__(self, notes: Notes) -> None:
        self._notes, self._turns = notes, Turns(notes)
        self._reply_id = ""
        # A boundary, whose summary is the next record.
        self._compacted: Compacted | None = None

    def add(self, record: Fields) -> None:
        message = record.inner("message")
        if record.get("isCompactSummary"):
            self._compacted = replace(self._compacted or Compacted(), summary=read_content(message, self._notes))
        self._end_compaction()
        if record.get("subtype") == "compact_boundary":
            self._compacted = Compacted(tokens_before=whole(dig(record.values, "compactMetadata", "preTokens")))
        elif record.get("type") == "assistant":
            self._add_reply(message)
        elif not record.get("isCompactSummary"):
            anthropic.add_message(self._turns, replace(message, values={**message.values, "role": "user"}), self._notes)

    def transcript(self) -> Transcript:
        self._end_compaction()
        return self._turns.transcript(FORMAT)

    def _add_reply(self, message: Fields) -> None:
        """Each block of a reply has a record of its own, and the results of early calls may come between them."""
        piece, reply_id = anthropic.read_reply(message, self._notes), message.identifier("id")
        if piece.model == NO_MODEL:
            piece = replace(piece, model=None, usage=Usage())
        if reply_id and reply_id == self._reply_id:
            self._turns.extend_reply(piece)
        else:
            self._turns.add_reply(piece)
        self._reply_id = reply_id
        anthropic.add_results(self._turns, message, self._notes)

    def _end_compaction(self) -> None:
        if self._compacted:
            self._turns.add_compaction(self._compacted)
            self._compacted = None
