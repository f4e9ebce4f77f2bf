"""A notice board that stands in for an intranet: one file a month in a temporary folder. Nothing is sent anywhere."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from company import checked


def publish(
    month: str,
    version: int,
    headline: str,
    run_id: str,
    run_deliverable: str,
    idempotency_key: str,
    attach: Callable[..., None],
) -> dict[str, Any]:
    """Posts the accepted version of the review on the company's notice board, under a one-sentence headline."""
    notice = {"month": month, "version": version, "headline": headline, "run": run_id, "status": "published"}
    change = {"before": _posted(month).get("notice"), "after": notice, "revision": f"{month} version {version}"}
    attach(**change)
    draft = _file(month).with_suffix(f".{os.getpid()}")
    posted = {"key": idempotency_key, "notice": notice, "change": change, "report": run_deliverable}
    draft.write_text(json.dumps(posted))
    draft.replace(_file(month))
    return notice


def find_notice(month: str, idempotency_key: str, attach: Callable[..., None]) -> dict[str, Any] | None:
    posted = _posted(month)
    if posted.get("key") != idempotency_key:
        return None
    attach(**posted["change"])
    return dict(posted["notice"])


def withdraw(month: str, attach: Callable[..., None]) -> dict[str, Any]:
    """Takes a month's review off the notice board."""
    attach(before=_posted(month).get("notice"), after=None)
    _file(month).unlink(missing_ok=True)
    return {"month": month, "status": "withdrawn"}


def _posted(month: str) -> dict[str, Any]:
    return json.loads(_file(month).read_text()) if _file(month).exists() else {}


def _file(month: str) -> Path:
    folder = Path(tempfile.gettempdir(), f"agentops-demo-board-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / f"{checked(month)}.json"
