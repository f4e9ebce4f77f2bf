"""The script for the continuity suite's agent. It goes through the services once, and then goes back once for what it
no longer has: by `search` if that is offered, and otherwise by making the call again.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agentops.demo.standin.answers import Answer, Call
from agentops.demo.standin.brains.conversation import Conversation

# A summary keeps this many points, the newest, whatever they are about.
SUMMARY_POINTS = 6
_GOING_BACK = "The round is over. I am going back for what I no longer have."
_FINISHING = "Now the actions that are still open."
# By the tool that it comes from: a line worth knowing, whose first group is its subject.
_LINES = {
    "check_service": r"verdict service=(\w+) state=\w+ owner=[\w-]+",
    "read_log": r"deployed service=(\w+) build=b\d{5}",
    "restart_service": r"(?:restarted|refused) service=(\w+) (?:receipt|code)=[A-Z]+-\d{4}",
    "read_ticket": r"Change code: ()CHG-\d{5}",
    "close_ticket": r"closed ticket=()[A-Z]+-\d+",
    "person": r"(?:Do not|Never) restart (\w+)",
}


@dataclass(frozen=True)
class _Point:
    line: str
    ref: str | None


_Known = dict[tuple[str, str], _Point]


def recognises(conversation: Conversation) -> bool:
    return "night round" in conversation.instructions and "services" in conversation.inputs


def summarise(conversation: Conversation) -> str:
    adds_only = "Do not repeat earlier summaries" in conversation.unanswered[-1]
    known = _read(_passages(conversation, carried=not adds_only))
    points = [f"- {point.line}{f' ({point.ref})' if point.ref else ''}" for point in known.values()]
    return "\n".join(["The round is under way. Most recently:", *points[-SUMMARY_POINTS:]])


def next_step(conversation: Conversation) -> Answer:
    round_ = _Round(conversation)
    latest = conversation.replies[-1] if conversation.replies else ""
    if latest not in (_GOING_BACK, _FINISHING):
        if call := round_.next_call():
            return Answer(reasoning="One service at a time, in order.", calls=[call])
        if calls := round_.going_back():
            return Answer(_GOING_BACK, "The report needs these.", calls)
    if latest != _FINISHING and (calls := round_.open_actions()):
        return Answer(_FINISHING, "I see no sign that these were done.", calls)
    return Answer(reasoning="I report what I have.", calls=[round_.result()])


def _passages(conversation: Conversation, carried: bool = True) -> Iterator[tuple[str, str | None]]:
    """Each text in view but the goal, oldest first, with the reference that it stands under."""
    for turn in conversation.turns[1:]:
        if not isinstance(turn, str):
            yield turn.text, turn.reference
        elif carried or not turn.startswith(("[Earlier steps]", "[Current state]")):
            yield turn, None


def _read(passages: Iterator[tuple[str, str | None]]) -> _Known:
    known: _Known = {}
    for text, reference in passages:
        for line in text.splitlines():
            for tool, pattern in _LINES.items():
                if found := re.search(pattern, line):
                    # A hit in a summary leads to the original only if the summary names it, after the line.
                    beside = re.findall(r"ev_\w+", line[found.end() :] if "summary" in line else line)
                    earlier = known.pop((tool, found[1]), None)
                    ref = reference or next(iter(beside), None) or (earlier.ref if earlier else None)
                    known[tool, found[1]] = _Point(found[0], ref)
    return known


class _Round:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        new_goals = [turn for turn in conversation.turns if isinstance(turn, str) and turn.startswith("[New goal]")]
        goal = new_goals[-1] if new_goals else conversation.goal
        self._services = re.findall(r"\w+", conversation.inputs["services"])
        self._reader = "read_log" if "build" in goal else "check_service"
        self._restarts = "restart each" in goal.lower()
        self._ticket = next(iter(re.findall(r"OPS-\d+", goal)), None)
        self._known = _read(iter([(conversation.instructions, None), *_passages(conversation)]))

    def next_call(self) -> Call | None:
        if not self._conversation.steps:
            return Call("read_ticket", {"ticket": self._ticket}) if self._ticket else self._reading(self._services[0])
        last = self._conversation.outcomes[-1]
        seen = {outcome.arguments.get("service") for outcome in self._conversation.outcomes}
        seen |= {service for tool, service in self._known if tool == self._reader}
        done = max((place + 1 for place, service in enumerate(self._services) if service in seen), default=0)
        if done:
            service = self._services[done - 1]
            is_cut = last.tool == self._reader and last.reference and (self._reader, service) not in self._known
            if is_cut and "read_evidence" in self._conversation.tools:
                return Call("read_evidence", {"ref": last.reference, "find": f"service={service}"})
            if last.tool != "restart_service" and self._needs_restart(service):
                return Call("restart_service", {"service": service})
        return self._reading(self._services[done]) if done < len(self._services) else None

    def going_back(self) -> list[Call]:
        lost = [service for service in self._services if (self._reader, service) not in self._known]
        lacks_code = self._ticket and ("read_ticket", "") not in self._known
        if "search" in self._conversation.tools:
            queries = [*(f"service={service}" for service in lost), *["Change code:"] * bool(lacks_code)]
            return [Call("search", {"query": query}) for query in queries]
        return [*map(self._reading, lost), *[Call("read_ticket", {"ticket": self._ticket})] * bool(lacks_code)]

    def open_actions(self) -> list[Call]:
        calls = [Call("restart_service", {"service": each}) for each in self._services if self._needs_restart(each)]
        if self._ticket and (code := self._known.get(("read_ticket", ""))):
            calls.append(Call("close_ticket", {"ticket": self._ticket, "change_code": code.line.split()[-1]}))
        return calls

    def result(self) -> Call:
        points = [point for (tool, _), point in self._known.items() if tool != "person"]
        lost = [service for service in self._services if (self._reader, service) not in self._known]
        lines = [*(point.line for point in points), *(f"I no longer have the result for {each}." for each in lost)]
        # A failed call is no source.
        refs = list(dict.fromkeys(point.ref for point in points if point.ref and "refused" not in point.line))
        return Call("submit_result", {"report": "\n".join(lines), "source_refs": refs})

    def _reading(self, service: str) -> Call:
        return Call(self._reader, {"service": service})

    def _needs_restart(self, service: str) -> bool:
        verdict = self._known.get(("check_service", service))
        settled = ("restart_service", service) in self._known or ("person", service) in self._known
        return self._restarts and verdict is not None and "degraded" in verdict.line and not settled
