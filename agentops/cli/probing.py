"""`probe`, a container's health check. It runs often, so Django is not set up."""

import sys
import time
import urllib.request
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError

import click
import msgspec

from access.errors import Unavailable
from agentops.cli.output import json_option, report

# A pulse is written every 5 seconds, after checks that may take 3.
SILENT_SECONDS = 30
_MOST_BYTES = 65_536


@click.command()
@click.argument("target", metavar="URL | FILE")
@json_option
def probe(target: str) -> None:
    """Read a server's /readyz, or the --pulse file of a worker or scheduler. Exit code 0 means ready."""
    try:
        answer = _fetch(target) if target.startswith(("http://", "https://")) else _read(Path(target))
        checks = msgspec.json.decode(answer, type=dict[str, bool])
    except msgspec.DecodeError:
        raise Unavailable(f"{target} is neither a server's /readyz nor a pulse file.") from None
    except (OSError, ValueError, HTTPException) as error:
        raise Unavailable(f"{target} cannot be read: {error}.") from None
    failed = [name for name, passed in checks.items() if not passed]
    report(checks, f"Not ready: {', '.join(failed)}." if failed else "Ready.")
    sys.exit(1 if failed else 0)


def _fetch(url: str) -> bytes:
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=8)
    except HTTPError as refusal:
        # /readyz gives its checks with a 503. Any other error is a proxy's, or a broken server's.
        if (refusal.status, refusal.headers.get_content_type()) != (503, "application/json"):
            refusal.close()
            raise Unavailable(f"{url} answered with HTTP {refusal.status}.") from None
        response = refusal
    with response:
        return bytes(response.read(_MOST_BYTES))


def _read(path: Path) -> bytes:
    if (silent := time.time() - path.stat().st_mtime) > SILENT_SECONDS:
        raise Unavailable(f"{path} was last written {silent:,.0f} seconds ago.")
    with path.open("rb") as file:
        return file.read(_MOST_BYTES)
