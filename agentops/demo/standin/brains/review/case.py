"""Where the review stands, as far as the request tells. Later words overrule earlier ones."""

import json
import re
from dataclasses import dataclass, field
from decimal import Decimal

from agentops.demo.standin.brains.conversation import Conversation, Outcome, leading_object

_STRING = r'"(?:[^"\\]|\\.)*"'
_VERDICT = re.compile(rf"[Aa] person (rejected|corrected|accepted)(?:, [a-z ]+,)? (F\d+)[^\"]*({_STRING})? ?(.*)")
_FIGURE = re.compile(r"(\w+)=(-?)\$?(-?[\d,]*\d(?:\.\d+)?)")


@dataclass
class Finding:
    name: str
    metric: str
    status: str
    claim: str
    figures: dict[str, Decimal]

    @property
    def stands(self) -> bool:
        return self.status in ("proposed", "accepted", "corrected")


@dataclass(frozen=True)
class Comment:
    anchor: str
    text: str


@dataclass
class Case:
    findings: dict[str, Finding] = field(default_factory=dict)
    # Claims that people rejected or the gate refused, each with its finding's name if it had one.
    refused: dict[str, str] = field(default_factory=dict)
    # The metrics on which a new finding must say how it differs.
    contested: set[str] = field(default_factory=set)
    # The source references of each subtask that has ended.
    results: dict[str, list[str]] = field(default_factory=dict)
    comments: dict[str, Comment] = field(default_factory=dict)
    version: int = 0
    version_ref: str = ""
    # Nothing that bears on the report has happened since the agent wrote it.
    is_fresh: bool = False
    was_sent_back: bool = False
    accepted: bool = False
    # What came of asking to publish.
    publishing: str = ""
    # The topics of which the state shows only a part.
    unlisted: set[str] = field(default_factory=set)
    # From the last accepted review.
    prior_period: str = ""
    prior_accepted: dict[str, str] = field(default_factory=dict)
    prior_rejected: list[str] = field(default_factory=list)

    def standing(self, metric: str) -> Finding | None:
        return next((one for one in reversed(self.findings.values()) if one.metric == metric and one.stands), None)


def read_case(conversation: Conversation) -> Case:
    case = Case()
    for turn in conversation.turns:
        if isinstance(turn, Outcome):
            _read_outcome(case, turn)
        elif turn is conversation.turns[0]:
            _read_prior(case, turn)
        else:
            _read_notice(case, turn)
    return case


def _read_prior(case: Case, goal: str) -> None:
    if found := re.search(r"\[Last accepted deliverable\] For (\S+);", goal):
        case.prior_period = found[1]
        case.prior_accepted = dict(re.findall(r"^- Accepted, (\w+): (.*)", goal, re.MULTILINE))
        for metric, claim in re.findall(r"^- Rejected, (\w+): (.*?) Reason: ", goal, re.MULTILINE):
            case.contested.add(metric)
            case.prior_rejected.append(claim)


def _read_notice(case: Case, text: str) -> None:
    kind = text[1:].partition("]")[0] if text.startswith("[") else ""
    if kind == "Current state":
        case.findings, case.comments = {}, {}
        case.unlisted = set(re.findall(r'listed by read_ledger\("(decisions|subtasks|findings|deliverable)"\)', text))
    if kind in ("Current state", "Rolled back"):
        for line in re.findall(r"^- (.*)", text, re.MULTILINE):
            _read_entry(case, line)
    elif kind == "Decision":
        _read_verdict(case, text)
    elif kind == "Review":
        for name, anchor, said in re.findall(r'^- (C\d+)(?: on "(.*?)")?: (.*)', text, re.MULTILINE):
            case.comments[name] = Comment(anchor, said)
    elif kind == "Edit" and (found := re.search(r"Version (\d+) is (ev_\w+)", text)):
        case.version, case.version_ref = int(found[1]), found[2]
    elif kind == "Accepted" and (found := re.search(r"version (\d+)", text)):
        case.version, case.accepted = int(found[1]), True
    elif kind == "Definition":
        for subtask in re.findall(r"\w+", text.partition(": subtasks ")[2].partition(";")[0]):
            case.results.pop(subtask, None)
        _outdate(case, text)
    if kind == "Rolled back":
        _outdate(case, text.partition("A definition has changed since")[2])
    if kind in ("Decision", "Review", "Definition", "Rolled back", "Not finished"):
        case.is_fresh, case.was_sent_back = False, kind == "Not finished"


def _outdate(case: Case, text: str) -> None:
    for name in case.findings.keys() & re.findall(r"\bF\d+", text):
        case.findings[name].status = "outdated"


def _read_verdict(case: Case, text: str) -> None:
    if (found := _VERDICT.search(text)) is None:
        return
    verdict, name, claim, said = found.groups()
    if verdict == "rejected" and claim:
        case.refused[json.loads(claim)] = name
    if finding := case.findings.get(name):
        finding.status = verdict
        finding.claim = leading_object(said).get("correction") or finding.claim


def _read_entry(case: Case, line: str) -> None:
    """One line of the state, of the ledger or of a rollback's notice."""
    if found := re.match(r"(F\d+) (\w+), (\w+), ev_\w+: (.*?)(?: \((\w+=.*)\))?$", line):
        figures = {name: Decimal(sign + n.replace(",", "")) for name, sign, n in _FIGURE.findall(found[5] or "")}
        case.findings[found[1]] = Finding(found[1], found[2], found[3], found[4], figures)
    elif re.match(r"step \d+: a person rejected publish", line):
        case.publishing = "Error: a person rejected it."
    elif re.match(r"step \d+: a person", line):
        _read_verdict(case, line)
    elif found := re.match(r"step \d+ publish .* -> (.*)", line):
        case.publishing = case.publishing or found[1]
    elif found := re.match(r"step \d+ (\w+): (\{.*|out of date)", line):
        case.results[found[1]] = leading_object(found[2]).get("source_refs", [])
        if found[2] == "out of date":
            del case.results[found[1]]
    elif found := re.match(r'open comment (C\d+)(?: on "(.*?)")?: (.*)', line):
        case.comments[found[1]] = Comment(found[2] or "", found[3])
    elif found := re.match(r"version (\d+)(, accepted)?, is (ev_\w+)", line):
        case.version, case.accepted, case.version_ref = int(found[1]), bool(found[2]), found[3]


def _read_outcome(case: Case, outcome: Outcome) -> None:
    match outcome.tool:
        case "delegate":
            result = leading_object(outcome.text[outcome.text.find("{") :])
            case.results[outcome.arguments.get("subtask", "")] = result.get("source_refs", [])
        case "record_finding":
            _read_recording(case, outcome)
        case "write_deliverable":
            _read_writing(case, outcome.text)
        case "publish":
            case.publishing = outcome.text
        case "read_ledger":
            case.unlisted.discard(outcome.arguments.get("topic", ""))
            for line in reversed(outcome.text.split("\n")):
                _read_entry(case, line)
    if outcome.error and "The deliverable is accepted" in outcome.error:
        case.accepted = True


def _read_recording(case: Case, outcome: Outcome) -> None:
    asked, text = outcome.arguments, outcome.text
    if "claim" not in asked:
        case.unlisted.add("findings")
    elif found := re.match(r"(?:Recorded as|Error: That is) (F\d+)", text):
        figures = {figure["name"]: Decimal(str(figure["value"])) for figure in asked.get("figures", ())}
        case.findings[found[1]] = Finding(found[1], asked["metric"], "proposed", asked["claim"], figures)
        case.findings.pop(asked.get("replaces", ""), None)
        case.is_fresh = False
    elif "Give differs" in text:
        case.contested.add(asked["metric"])
        case.prior_rejected += re.findall(r"^- \S+: (.*?) Reason: ", text, re.MULTILINE)
    elif found := re.search(r"came from the subtask (\w+)", text):
        case.results.pop(found[1], None)
    elif "replaces" in asked and re.search("to replace|take that back", text):
        case.findings.pop(asked["replaces"], None)
        case.refused = {claim: "" if name == asked["replaces"] else name for claim, name in case.refused.items()}
    else:
        case.refused.setdefault(asked["claim"], "")


def _read_writing(case: Case, text: str) -> None:
    if found := re.search(r"(?:Saved as version|the current version is) (\d+)(?:(?::|, in) (ev_\w+))?", text):
        case.version, case.version_ref = int(found[1]), found[2] or ""
    if text.startswith("Saved"):
        case.comments, case.is_fresh, case.was_sent_back = {}, True, False
    elif "what became of" in text:
        for name in re.findall(r"\bC\d+", text):
            case.comments.setdefault(name, Comment("", ""))
    elif found := re.search(r"(F\d+) (?:is (\w+)|does not exist), so it cannot be cited", text):
        finding = case.findings.pop(found[1], None)
        if finding and found[2] == "rejected":
            case.refused[finding.claim] = finding.name
