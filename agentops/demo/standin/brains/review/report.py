"""The next version of the report. Only the lines that must change do, so that a reviewer's edits stay."""

import re
from collections.abc import Sequence

from agentops.demo.standin.answers import Call, Json
from agentops.demo.standin.brains.review.case import Case, Comment, Finding
from agentops.demo.standin.brains.review.desk import Desk
from agentops.demo.standin.brains.review.passages import KEY_FIGURES, SUMMARY, TITLES, passages, statement
from agentops.demo.standin.brains.review.theories import ACCOUNTS
from runs.review.sections import CAVEATS, cited_in, sections_of

# The story's number with no source: the one thing in a first draft that no tool returned.
BENCHMARK = "Companies of our size usually answer within 75 minutes."
CANNOT_FOLLOW = "A scripted stand-in cannot follow free text."
_NOTHING = "No finding on this stands."
_TABLE_HEAD = "| Metric | This month | The month before | Source |\n|---|--:|--:|---|"
_LABEL = "- Drafted by the scripted stand-in model, not by a real one, from generated data."
_UNIT = re.compile(r"^```chart\n.*?^```$|^[^\n]+", re.MULTILINE | re.DOTALL)
_ASKS_FOR_SOURCE = re.compile(r"\b(source|where is (this|that) from)", re.IGNORECASE)
_ASKS_FOR_SIGNS = re.compile(r"\b(warning signs?|seen? (it|this) coming)", re.IGNORECASE)
_MOST_PAGES = 3


def asks_for_signs(comment: Comment) -> bool:
    return bool(_ASKS_FOR_SIGNS.search(comment.text))


def next_version(desk: Desk) -> Call | None:
    case = desk.case
    current = _current(desk)
    sections = dict(current or _outline(case))
    standing = [finding for metric in TITLES if (finding := case.standing(metric))]
    text = "\n".join(sections.values())
    sound = {
        one.name
        for one in case.findings.values()
        if one.stands and (one.status != "corrected" or statement(one) in text)
    }
    cited = cited_in(text)
    newest = max((int(name[1:]) for name in cited), default=0)
    # An older finding that is not cited was taken out by a person.
    fresh = [one for one in standing if (one.name not in sound if one.name in cited else int(one.name[1:]) > newest)]
    for title in dict.fromkeys([*sections, *(title for finding in fresh for title in passages(finding))]):
        sections[title] = _revised(title, sections.get(title, ""), {*cited} - sound, fresh)
    responses = [{"comment": name, **_respond(case, sections, comment)} for name, comment in case.comments.items()]
    changed = [{"title": title, "text": body} for title, body in sections.items() if body != current.get(title)]
    if not (changed or responses or case.was_sent_back):
        return None
    return Call("write_deliverable", {"base": case.version, "sections": changed, "responses": responses})


def _current(desk: Desk) -> dict[str, str]:
    """Empty if there is no version, or no way to read it whole: then the script's own sections are written afresh."""
    if not (desk.case.version_ref and desk.offers("read_evidence")):
        return {}
    text, place = "", dict[str, int]()
    for _ in range(_MOST_PAGES):
        call = Call("read_evidence", {"ref": desk.case.version_ref, **place})
        (page,) = desk.answers("People may have edited the report, so I read it before I change it.", call)
        header, _, body = page.text.partition("\n")
        text += body
        if (more := re.search(r"next offset (\d+)", header)) is None:
            return {section.title: section.body for section in sections_of(text) if section.title}
        place = {"offset": int(more[1])}
    return {}


def _outline(case: Case) -> dict[str, str]:
    has_accounts = any(one.metric == ACCOUNTS.metric for one in case.findings.values())
    has_accounts = has_accounts or any(ACCOUNTS.mark in claim for claim in case.refused)
    own = [title for metric, title in TITLES.items() if metric != ACCOUNTS.metric or has_accounts]
    sections = dict.fromkeys([SUMMARY, KEY_FIGURES, *own], "") | {CAVEATS: _LABEL}
    return sections if case.version or case.prior_period else sections | {TITLES["first_response"]: BENCHMARK}


def _revised(title: str, body: str, stale: set[str], fresh: Sequence[Finding]) -> str:
    """New passages take the place of the first line or chart that cites a stale finding."""
    gap = "\n" if title in (SUMMARY, KEY_FIGURES) else "\n\n"
    new = [said[title] for finding in fresh if title in (said := passages(finding))]
    gone = [unit for unit in _UNIT.finditer(body) if stale & {*cited_in(unit[0])} or (new and unit[0] == _NOTHING)]
    if body and not (new or gone):
        return body
    for unit in reversed(gone):
        put = gap.join(new) if unit is gone[0] else ""
        body = body[: unit.start()] + put + body[unit.end() + (not put) :]
    if not gone:
        body = body or _TABLE_HEAD * (title == KEY_FIGURES)
        body = gap.join([body, *new] if gap == "\n" else [*new, body])
    return re.sub(r"\n{3,}", "\n\n", body).strip() or _NOTHING


def _respond(case: Case, sections: dict[str, str], comment: Comment) -> Json:
    """Two requests are understood: for the source of a line that has none, and for a loss's warning signs."""
    if asks_for_signs(comment) and (finding := case.standing(ACCOUNTS.metric)):
        return {"outcome": "done", "note": f"Accounts gives each customer's usage and tickets, from {finding.name}."}
    if comment.anchor and _ASKS_FOR_SOURCE.search(comment.text):
        for title, body in sections.items():
            if BENCHMARK in body and (comment.anchor in BENCHMARK or BENCHMARK in comment.anchor):
                sections[title] = body.replace(BENCHMARK, "").strip() or _NOTHING
                return {"outcome": "done", "note": "No tool returned that number, so I took the sentence out."}
    return {"outcome": "declined", "note": f"{CANNOT_FOLLOW} Nothing was changed for this; you can edit the report."}
