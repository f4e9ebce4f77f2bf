"""The evidence viewer, and the download of the original bytes."""

import re
from itertools import chain, islice
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.http import urlencode
from django.views.decorators.http import require_safe

from access.errors import BadInput, Conflict
from agentops.web.requests import Request, query_number
from agentops.web.streaming import attachment
from evidence.reading import Damaged, Original, open_evidence
from evidence.writing import BINARY, JSON, TEXT
from runs.views import windows
from runs.views.excerpts import is_binary
from runs.views.windows import HEX_ROW_BYTES, HEX_WINDOW_BYTES, Range, Window

MAX_FIND_CHARACTERS = 500
_MAX_SOURCES = 40
_EXTENSIONS = {JSON: "json", TEXT: "txt"}
# Any of these asks for a place among the original's own bytes, which indented JSON does not have.
_PLACES = ("range", "at", "before", "line", "find")


@require_safe
def evidence_page(request: Request, ref: str) -> HttpResponse:
    original = open_evidence(request.actor, ref)
    evidence, sources = original.evidence, original.evidence.sources.split()
    needle = request.GET.get("find", "")
    context: dict[str, Any] = {
        "evidence": evidence,
        "origin": windows.origin_of(request.actor, evidence),
        "sources": sources[:_MAX_SOURCES],
        "more_sources": max(len(sources) - _MAX_SOURCES, 0),
        "needle": needle,
    }
    try:
        marked = _marked(request, original)
        if needle and (marked is None or "after" in request.GET):
            if found := _find(original, needle, query_number(request, "after") or 0):
                kept = {"view": "hex"} if request.GET.get("view") == "hex" else {}
                query = urlencode({"find": needle, "range": f"{found[0]}-{found[1]}", **kept})
                return redirect(f"{request.path}?{query}")
            context["not_found"] = True
        view, window, has_json = _window(request, original, marked)
    except Damaged as damage:
        return render(request, "evidence/evidence.html", {**context, "damage": str(damage)}, status=409)
    context.update(view=view, window=window, has_json=has_json, marked=marked)
    return render(request, "evidence/evidence.html", context)


@require_safe
def download(request: Request, ref: str) -> HttpResponseBase:
    original = open_evidence(request.actor, ref)
    if original.evidence.erased:
        raise Conflict(f"Evidence {ref} has been erased, so there is nothing to download.")
    chunks = original.chunks()
    # Read now, so that a missing file is an error page and not a broken download.
    first = list(islice(chunks, 1))
    name = f"{ref}.{_EXTENSIONS.get(original.evidence.media_type, 'bin')}"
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


def _window(request: Request, original: Original, marked: Range | None) -> tuple[str, Window, bool]:
    """The view chosen, its window, and whether there is a JSON view."""
    view, at, before = request.GET.get("view", ""), query_number(request, "at"), query_number(request, "before")
    if view not in ("", "text", "json", "hex"):
        raise BadInput("The view is one of text, json and hex.")
    as_json = windows.json_window(original)
    if as_json and (view == "json" or not (view or any(request.GET.get(place) for place in _PLACES))):
        return "json", as_json, True
    if view == "hex" or (not view and (original.evidence.media_type == BINARY or is_binary(original.read(0, 1024)))):
        if before is not None:
            at = -(-min(before, original.size) // HEX_ROW_BYTES) * HEX_ROW_BYTES - HEX_WINDOW_BYTES
        elif at is None:
            at = marked[0] - 4 * HEX_ROW_BYTES if marked else 0
        return "hex", windows.hex_window(original, max(at, 0), marked), bool(as_json)
    if before:
        return "text", windows.text_window_before(original, before, marked), bool(as_json)
    if at is None:
        at = windows.start_for(original, marked[0]) if marked else 0
    return "text", windows.text_window(original, at, marked), bool(as_json)
