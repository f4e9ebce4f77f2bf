"""The evidence viewer, and the download of the original bytes."""

import re
from itertools import chain, islice
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.http import urlencode
from django.views.decorators.http import require_safe

from access import audit
from access.errors import BadInput, Conflict
from agentops.web.requests import Request, query_number
from agentops.web.streaming import attachment
from evidence.reading import Damaged, Original, open_evidence
from evidence.writing import JSON, TEXT
from runs.views import windows
from runs.views.viewer.marking import Range
from runs.views.viewer.showing import VIEWS, Wanted, show

MAX_FIND_CHARACTERS = 500
_MAX_SOURCES = 40
_EXTENSIONS = {JSON: "json", TEXT: "txt", "text/csv": "csv", "text/tab-separated-values": "tsv"}


@require_safe
def evidence_page(request: Request, ref: str) -> HttpResponse:
    original = open_evidence(request.actor, ref)
    evidence, sources = original.evidence, original.evidence.sources.split()
    view, needle = request.GET.get("view", ""), request.GET.get("find", "")
    if view and view not in VIEWS:
        raise BadInput(f"The view is one of {', '.join(VIEWS)}.")
    context: dict[str, Any] = {
        "evidence": evidence,
        "origin": windows.origin_of(request.actor, evidence),
        "sources": sources[:_MAX_SOURCES],
        "more_sources": max(len(sources) - _MAX_SOURCES, 0),
        "needle": needle,
        "marked": None,
    }
    try:
        marked = context["marked"] = _marked(request, original)
        if needle and (marked is None or "after" in request.GET):
            if found := _find(original, needle, query_number(request, "after") or 0):
                kept = {"view": view} if view else {}
                query = urlencode({"find": needle, "range": f"{found[0]}-{found[1]}", **kept})
                return redirect(f"{request.path}?{query}")
            context["not_found"] = True
        wanted = Wanted(view, marked, query_number(request, "at"), query_number(request, "before"))
        context["shown"] = show(original, wanted) if original.size else None
    except Damaged as damage:
        context["damage"] = str(damage)
    return render(request, "evidence/evidence.html", context, status=409 if "damage" in context else 200)


@require_safe
def download(request: Request, ref: str) -> HttpResponseBase:
    original = open_evidence(request.actor, ref)
    if original.evidence.erased:
        raise Conflict(f"Evidence {ref} has been erased, so there is nothing to download.")
    chunks = original.chunks()
    # Read now, so that a missing file is an error page and not a broken download.
    first = list(islice(chunks, 1))
    name = f"{ref}.{_EXTENSIONS.get(original.evidence.media_type, 'bin')}"
    audit.record_export(request.actor, "evidence", ref)
    return attachment(request, chain(first, chunks), original.size, name)


def _marked(request: Request, original: Original) -> Range | None:
    if (line := query_number(request, "line")) is not None:
        last = original.line_at(max(original.size - 1, 0))
        if not 1 <= line <= last:
            raise BadInput(f"There is no line {line:,}; the last is {last:,}.")
        return original.offset_of_line(line), original.offset_of_line(line + 1)
    if not (text := request.GET.get("range")):
        return None
    found = re.fullmatch("([0-9]{1,9})-([0-9]{1,9})", text)
    if not found or not int(found[1]) <= int(found[2]) <= original.evidence.size:
        raise BadInput(f"A range is START-END in bytes, from 0 up to this evidence's {original.evidence.size:,}.")
    return int(found[1]), int(found[2])


def _find(original: Original, needle: str, after: int) -> Range | None:
    """Goes round to the start when nothing follows."""
    if len(needle) > MAX_FIND_CHARACTERS:
        raise BadInput(f"Find takes at most {MAX_FIND_CHARACTERS} characters.")
    wanted = needle.encode()
    found = original.find(wanted, after)
    if found is None and after:
        found = original.find(wanted)
    return None if found is None else (found, found + len(wanted))
