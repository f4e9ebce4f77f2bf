"""Every page that links lead to, and every byte that an install holds."""

import io
import os
import re
import subprocess
import zlib
from collections import Counter
from contextlib import suppress
from html import unescape
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import zstandard
from django.urls import Resolver404, resolve

_ZSTD = b"\x28\xb5\x2f\xfd"


def crawl(client, *starts, each=2):
    """By address, the responses of up to `each` pages of every route besides the starts. Downloads are read."""
    waiting, pages, met = list(starts), {}, Counter()
    while waiting:
        if (path := waiting.pop(0)) in pages:
            continue
        with suppress(Resolver404):
            name = resolve(urlsplit(path).path).url_name
            met[name] += path not in starts
            if path in starts or (met[name] <= each and not name.startswith(("sign-", "sso"))):
                pages[path] = response = client.get(path)
                response.body = b"".join(response) if response.streaming else response.content
                assert response.status_code < 500, path
                links = re.findall(r'href="([/?][^"#]*)', response.body.decode(errors="replace"))
                waiting += [urljoin(path, unescape(link)) for link in (*links, response.get("Location", ""))]
    return pages


def pages_of(run, events):
    """Those that no link need lead to."""
    at = f"/runs/{run.uid}/"
    return [
        *("/", "/runs/", "/inbox/", "/reports/", "/effects/", "/effects/?format=csv", "/effects/?format=json"),
        *(at + page for page in ("", "?view=phases", "context/", "memory/", "resume/", "review/", "report/")),
        *(at + page for page in ("report/download/", "checkpoint/download/", "revise/", "compact/", "drill/?start=1")),
        *(at + page for page in ("rollback/?step=1", "fork/?step=1", f"why/?step={run.steps}&fact=row")),
        *(f"{at}steps/{run.steps}/prompt/{end}" for end in ("", "download/")),
        *(f"{at}events/{event.seq}/" for event in {event.kind: event for event in events}.values()),
    ]


def _unpacked(content):
    yield content
    for found in re.finditer(re.escape(_ZSTD), content):
        with suppress(zstandard.ZstdError):
            yield zstandard.ZstdDecompressor().stream_reader(io.BytesIO(content[found.start() :])).read(1 << 20)
    for found in re.finditer(rb"\x78[\x01\x9c\xda]", content):
        with suppress(zlib.error):
            yield zlib.decompressobj().decompress(content[found.start() : found.start() + (1 << 20)], 1 << 22)


def places_with(install, marker):
    """The files of the home, and PostgreSQL's dump, in which it stands as it is or compressed."""
    contents = {path.name: path.read_bytes() for path in install.home.rglob("*") if path.is_file()}
    if url := install.env["DATABASE_URL"]:
        program = max(Path("/usr/lib/postgresql").glob("*/bin/pg_dump"), default="pg_dump")
        dump = subprocess.run([program, url], capture_output=True, check=True, env=os.environ).stdout
        columns = (bytes.fromhex(digits.decode()) for digits in re.findall(rb"\\\\x((?:[0-9a-f]{2})+)", dump))
        contents["dump"] = b"\n".join([dump, *columns])
    wanted = marker.lower().encode()
    return sorted(
        name for name, content in contents.items() if any(wanted in one.lower() for one in _unpacked(content))
    )
