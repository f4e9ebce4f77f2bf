"""The parent's next step: findings first, then the report, then publishing once it is accepted."""

import re
from dataclasses import replace

from agentops.demo.standin.answers import Answer, Call, Json
from agentops.demo.standin.brains.conversation import Conversation, one_line
from agentops.demo.standin.brains.review import measures, report
from agentops.demo.standin.brains.review.case import read_case
from agentops.demo.standin.brains.review.desk import Desk, Wanted
from agentops.demo.standin.brains.review.passages import TITLES
from agentops.demo.standin.brains.review.theories import THEORIES

_UNFOLLOWED = " This follows the first definition, as a script cannot read a corrected one."
_ROUTINE = ("[Notice]", "[Current state]", "[Warning]")
_FREE_TEXT = re.compile(r"(?!\[)|\[New (goal|rule)\]")


def next_step(conversation: Conversation) -> Answer:
    desk = Desk(conversation, read_case(conversation))
    try:
        answer = _plan(desk)
    except Wanted as wanted:
        answer = Answer("", wanted.why, wanted.calls)
    if obstacle := _obstacle(conversation, answer):
        return Answer(f"I stop here. {obstacle}", "Going on would only take me round in a circle.")
    if any(_FREE_TEXT.match(said) for said in conversation.unanswered if said != conversation.turns[0]):
        return replace(answer, content=f"{report.CANNOT_FOLLOW} I go on with my script. {answer.content}".strip())
    return answer


def _obstacle(conversation: Conversation, planned: Answer) -> str:
    if not conversation.steps or any(not said.startswith(_ROUTINE) for said in conversation.unanswered):
        return ""
    latest = conversation.steps[-1]
    for outcome in latest:
        if outcome.error and Call(outcome.tool, outcome.arguments) in planned.calls:
            return f"`{outcome.tool}` said: {one_line(outcome.error, 300)}"
    redone = any(one.tool == "delegate" and one.text.startswith("[Not run again") for one in conversation.outcomes)
    if redone and latest[0].tool == "record_finding" and "read_ledger" not in conversation.tools:
        return "I have been redoing work that left my context, and this policy gives me no way to look it up."
    return ""


def _plan(desk: Desk) -> Answer:
    case = desk.case
    if case.unlisted and desk.offers("read_ledger"):
        calls = [Call("read_ledger", {"topic": topic}) for topic in sorted(case.unlisted)]
        return Answer("", "My state is shown in part, so I look up the rest.", calls)
    if case.accepted:
        return _publish(desk)
    if answer := _find(desk):
        return answer
    if not case.is_fresh and (call := report.next_version(desk)):
        return Answer("", "The findings are on record, so the report can rest on them.", [call])
    last = desk.conversation.outcomes[-1:]
    if case.is_fresh and desk.offers("milestone") and last[0].tool == "write_deliverable":
        progress = {"done": [f"Wrote version {case.version}"], "remaining": ["Have the report accepted", "Publish it"]}
        return Answer("", "A version is a good point to come back to.", [Call("milestone", progress)])
    return Answer(f"Version {case.version} of the review for {desk.month} is ready for you.", "It is for people now.")


def _find(desk: Desk) -> Answer | None:
    """What can be recorded is, before more is fetched: a compaction could take its rows away."""
    ready, wanted = [], list[Wanted]()
    for metric in TITLES:
        try:
            if _is_due(desk, metric) and (arguments := _finding(desk, metric)):
                ready.append(arguments)
        except Wanted as more:
            wanted.append(more)
    if ready:
        return Answer("", "The rows in view support these.", [Call("record_finding", one) for one in ready])
    calls = list({repr(call): call for more in wanted for call in more.calls}.values())
    return Answer("", " ".join(dict.fromkeys(more.why for more in wanted)), calls) if calls else None


def _is_due(desk: Desk, metric: str) -> bool:
    case = desk.case
    if case.standing(metric):
        return False
    if metric != "account_health":
        return True
    is_outdated = any(one.metric == metric and one.status == "outdated" for one in case.findings.values())
    is_asked = any(map(report.asks_for_signs, case.comments.values()))
    return is_outdated or is_asked or bool(case.prior_period and "off MRR" in case.prior_accepted.get("nrr", ""))


def _finding(desk: Desk, metric: str) -> Json | None:
    """By the first theory that fits the rows and has not been refused."""
    case, theories = desk.case, [theory for theory in THEORIES if theory.metric == metric]
    refused = {claim: name for claim, name in case.refused.items() if any(one.mark in claim for one in theories)}
    for theory in theories:
        if any(theory.mark in claim for claim in refused) or (draft := theory.draft(desk)) is None:
            continue
        if not measures.is_followed(desk.conversation.instructions, metric):
            draft = replace(draft, claim=draft.claim + _UNFOLLOWED, confidence="low")
        arguments: Json = {"metric": metric, **{key: value for key, value in vars(draft).items() if value}}
        if refused or metric in case.contested:
            arguments["differs"] = theory.differs
        earlier = [
            *filter(None, refused.values()),
            *(one.name for one in case.findings.values() if one.metric == metric),
        ]
        return arguments | ({"replaces": max(earlier, key=lambda name: int(name[1:]))} if earlier else {})
    return None


def _publish(desk: Desk) -> Answer:
    case = desk.case
    accepted = f"Version {case.version} of the review for {desk.month} is accepted"
    if not case.publishing:
        retention = case.standing("nrr")
        headline = retention.claim.partition(":")[0].partition(". ")[0] if retention else "The review is out"
        arguments = {"month": desk.month, "version": case.version, "headline": one_line(headline, 200)}
        return Answer("", "A person has accepted the report, so it may be published.", [Call("publish", arguments)])
    if '"published"' in case.publishing and not case.publishing.startswith("Error"):
        return Answer(f"{accepted} and published. The next review starts from it.", "Nothing is left to do.")
    said = one_line(case.publishing.removeprefix("Error: "), 200)
    return Answer(f"{accepted}, and was not published: {said}", "Asking again is for a person to decide.")
