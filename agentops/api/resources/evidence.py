"""Original bytes, and searching them."""

import re
from datetime import datetime
from itertools import chain, islice
from typing import Annotated, TypedDict

from django.http import HttpRequest, HttpResponseBase
from msgspec import Meta

from access.actors import Actor, actor_names
from access.errors import Conflict
from access.labels import LABEL_NAMES
from access.models import Role
from agentops.api.endpoints import endpoint
from agentops.api.errors import problem
from agentops.api.shapes import Cursor, Input, Page
from agentops.presenting.searching import HitJson, hit_json
from agentops.web.streaming import attachment
from evidence.reading import open_evidence
from runs.clock import as_datetime
from runs.models import Run
from runs.searching import PAGE_HITS, search


class Tombstone(TypedDict):
    id: str
    at: datetime
    by: str | None
    policy: str | None
    whole: bool


class About(TypedDict):
    ref: str
    size: int
    media_type: str
    label: str
    sources: list[str]
    run: str | None
    event: int | None
    erasure: Tombstone | None


class Words(Input):
    q: str
    run: str = ""
    inside_words: bool = False
    cursor: Cursor = ""
    limit: Annotated[int, Meta(ge=1, le=200)] = PAGE_HITS


@endpoint("GET evidence/{ref}/", Role.REVIEWER, gives=("application/octet-stream",))
def get_evidence(actor: Actor, ref: str, request: HttpRequest) -> HttpResponseBase:
    """The original bytes.

    It takes one range, as in `Range: bytes=0-99`, `bytes=100-` or `bytes=-100`, and reads no more than that needs.
    """
    original = open_evidence(actor, ref)
    if original.evidence.erased:
        raise Conflict(f"Evidence {ref} has been erased. Its tombstone is at evidence/{ref}/about/.")
    # An erasure can change the bytes behind a reference, and gives it a new salt when it does.
    tag, size = f'"{actor.workspace.digest(bytes(original.evidence.salt or b"")).hex()}"', original.size
    wanted = _range(request.headers.get("Range", ""), size) if request.headers.get("If-Range", tag) == tag else None
    start, end = wanted or (0, size)
    if wanted and start >= end:
        return problem(416, f"Evidence {ref} has {size:,} bytes.", Content_Range=f"bytes */{size}")
    chunks = original.chunks(start, end)
    response = attachment(request, chain(list(islice(chunks, 1)), chunks), end - start, ref)
    response["Accept-Ranges"], response["ETag"] = "bytes", tag
    if wanted:
        response.status_code, response["Content-Range"] = 206, f"bytes {start}-{end - 1}/{size}"
    return response


def _range(header: str, size: int) -> tuple[int, int] | None:
    """None for what HTTP lets a server pass over: several ranges, or a malformed one."""
    if not (found := re.fullmatch("bytes=([0-9]{0,18})-([0-9]{0,18})", header.strip(), re.I)) or not any(
        found.groups()
    ):
        return None
    first, last = (int(number) if number else None for number in found.groups())
    if first is None:
        return max(size - (last or 0), 0), size
    return None if last is not None and last < first else (first, size if last is None else min(last + 1, size))


@endpoint("GET evidence/{ref}/about/", Role.REVIEWER)
def describe_evidence(actor: Actor, ref: str) -> About:
    """Its size, label and origin, and its tombstone if it has one."""
    it, tombstone = open_evidence(actor, ref).evidence, None
    if erasure := it.erasure:
        by, at = actor_names([erasure.by]).get(erasure.by) if erasure.by else None, as_datetime(it.erased_ms or 0)
        tombstone = Tombstone(id=erasure.uid, at=at, by=by, policy=erasure.policy or None, whole=it.erased)
    return {
        "ref": it.ref,
        "size": it.size,
        "media_type": it.media_type,
        "label": LABEL_NAMES[it.label],
        "sources": it.sources.split(),
        "run": Run.objects.filter(pk=it.run_key or 0).values_list("uid", flat=True).first(),
        "event": it.seq,
        "erasure": tombstone,
    }


@endpoint("GET search/", Role.REVIEWER)
def search_record(actor: Actor, query: Words) -> Page[HitJson]:
    """Search whole outputs, in one run or all, newest first.

    One request reads only so much, so a page may be short or empty and still have a `next`.
    """
    found = search(actor, query.q, query.run, inside_words=query.inside_words, before=query.cursor, limit=query.limit)
    return Page([hit_json(hit) for hit in found.hits], found.more or None)
