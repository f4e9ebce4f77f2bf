"""Event lists of the OpenHands 0.x application: actions, and the observations that they cause."""

from runs.ingest.decoding import Document
from runs.ingest.fields import Fields, as_json, dig, model_name
from runs.ingest.formats.chat_fields import read_calls, read_content, read_reasoning
from runs.ingest.formats.figures import reported_usage, whole
from runs.ingest.notes import Notes
from runs.ingest.pairing import Turns
from runs.ingest.transcript import Call, Compacted, Reply, Said, Transcript

FORMAT = "openhands"
BOOKKEEPING = {"null", "agent_state_changed", "change_agent_state", "initialize", "recall", "condensation_request"}


def read(document: Document, notes: Notes) -> list[Transcript]:
    if not any(
        dig(one, "source") and dig(one, "action") and isinstance(dig(one, "args"), dict) for one in document.head
    ):
        return []
    events = _Events(notes)
    for event in document.records():
        kind = event.text("action") or event.text("observation")
        if kind not in BOOKKEEPING:
            (events.add_action if event.get("action") else events.add_observation)(event, kind)
    return [events.turns.transcript(FORMAT)]


class _Events:
    def __init__(self, notes: Notes) -> None:
        self._notes, self.turns = notes, Turns(notes)
        # The event of each message in the prompt; -1 for a summary.
        self._prompt: list[int] = []
        self._response = ""

    def add_action(self, event: Fields, kind: str) -> None:
        args, by_agent = event.inner("args"), event.get("source") == "agent"
        if kind == "condensation":
            self._condense(args)
            return
        if event.get("tool_call_metadata"):
            if not self._add_response(event.inner("tool_call_metadata")):
                return
        elif kind == "system" or (kind == "message" and not by_agent):
            self.turns.add_said(Said("system" if kind == "system" else "user", args.text("content")))
        elif kind == "message":
            self.turns.add_reply(Reply(args.text("content")))
        elif by_agent:
            arguments = as_json({key: value for key, value in args.values.items() if key != "thought"})
            self.turns.add_reply(Reply(args.text("thought"), calls=(Call(event.identifier("id"), kind, arguments),)))
        else:
            self._notes.add_unknown(event.place, kind)
            return
        self._prompt.append(whole(event.get("id")))

    def add_observation(self, event: Fields, kind: str) -> None:
        call_id = event.inner("tool_call_metadata").identifier("tool_call_id") or event.identifier("cause")
        extras = event.get("extras")
        failed = kind == "error" or bool(whole(dig(extras, "metadata", "exit_code") or dig(extras, "exit_code")))
        if event.get("tool_call_metadata") or (call_id and self.turns.awaits(call_id)):
            self.turns.add_result(event.text("content"), event.place, call_id=call_id, failed=failed)
        elif kind == "error":
            self.turns.add_observation(event.text("content"), failed=True)
        else:
            self._notes.add_unknown(event.place, kind)
            return
        self._prompt.append(whole(event.get("id")))

    def _add_response(self, metadata: Fields) -> bool:
        """Each of a response's calls is an action that repeats the whole response. Says whether this one is new."""
        response = metadata.inner("model_response")
        message = next((choice.inner("message") for choice in response.each("choices")), response.inner("message"))
        calls = read_calls(message) or (
            Call(metadata.identifier("tool_call_id"), metadata.text("function_name"), "{}"),
        )
        previous, self._response = self._response, as_json([response.get("id"), [call.id for call in calls]])
        if previous == self._response and len(calls) > 1:
            return False
        usage = reported_usage(response.get("usage"), response.at("usage"), self._notes)
        text, model = read_content(message, self._notes), model_name(response.get("model"))
        self.turns.add_reply(Reply(text, read_reasoning(message), calls, usage, model))
        return True

    def _condense(self, args: Fields) -> None:
        ids = [whole(one) for one in args.items("forgotten_event_ids")]
        first = min(ids, default=whole(args.get("forgotten_events_start_id")))
        last = max(ids, default=whole(args.get("forgotten_events_end_id")))
        gone = [position for position, one in enumerate(self._prompt) if first <= one <= last or one < 0]
        start, stop = (gone[0], gone[-1] + 1) if gone else (len(self._prompt),) * 2
        self.turns.add_compaction(Compacted(args.text("summary"), (start, stop)))
        self._prompt[start:stop] = [-1] * bool(args.text("summary"))
