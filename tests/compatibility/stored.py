"""The files of a release, under tests/releases/VERSION, and how one is packed, unpacked and compared."""

import json
import lzma
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import psycopg

ROOT = Path(__file__).parents[2]
RELEASES = ROOT / "tests/releases"
DUMP = "postgresql.sql"
# These keys hold sentences for people, which a release may reword.
_WORDING = {"why", "next", "summary", "preview", "snippet"}


def releases():
    return sorted(folder for folder in RELEASES.iterdir() if folder.is_dir())


def save(path, value):
    path.write_bytes(lzma.compress(json.dumps(value, indent=1).encode()))


def load(path):
    return json.loads(lzma.decompress(path.read_bytes()))


def files_of(release, install):
    """The archive for this install's kind of database, and what it must read back as."""
    kind = "postgresql" if install.database.url else "sqlite"
    return release / f"{kind}.tar.xz", release / f"{kind}-expected.json.xz"


def run_module(name, install):
    """In a process of its own, as Django is set up once for one database."""
    own = {"PYTHONPATH": str(ROOT), "BANK_FILE": str(install.folder / "bank"), "AGENTOPS_WEBHOOK_NETWORKS": "127.0.0.1"}
    arguments = [sys.executable, "-m", f"tests.compatibility.{name}"]
    done = subprocess.run(arguments, env=install.env | own, cwd=install.folder, capture_output=True, timeout=180)
    assert done.returncode == 0, done.stderr.decode()


def pack(install, archive):
    if url := install.database.url:
        # Plain statements load into any later server, with no client program.
        flags = ["--no-owner", "--no-privileges", "--rows-per-insert=500", "--encoding=UTF8"]
        dump = subprocess.run(["pg_dump", *flags, url], stdout=subprocess.PIPE, check=True).stdout
        dump = re.sub(rb"(?m)^(\\(un)?restrict |SET transaction_timeout |-- Dumped ).*\n", b"", dump)
        (install.folder / DUMP).write_bytes(dump)

    def anonymous(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted(install.folder.iterdir()):
            tar.add(path, path.name, filter=anonymous)


def unpack(archive, install):
    with tarfile.open(archive) as tar:
        # Python 3.11 has had filters since 3.11.4.
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(install.folder)
    if url := install.database.url:
        with psycopg.connect(url) as database:
            database.execute((install.folder / DUMP).read_bytes())


def read_and_finish(install):
    run_module("opening", install)
    return json.loads((install.folder / "seen.json").read_text())


def differences(expected, seen):
    return [
        difference
        for part, exact in (("values", True), ("keys", False))
        for difference in _differences(expected[part], seen[part], "", exact)
    ]


def _kind(value):
    return float if type(value) is int else type(value)


def _differences(old, new, where, exact):
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                yield f"{where}{key} is gone"
            else:
                yield from _differences(value, new[key], f"{where}{key} > ", exact and key not in _WORDING)
    elif isinstance(old, list) and isinstance(new, list):
        if exact and len(old) != len(new):
            yield f"{where}had {len(old)} items, and has {len(new)}"
        else:
            for number, pair in enumerate(zip(old if exact else old[:1], new, strict=False)):
                yield from _differences(*pair, f"{where}{number} > ", exact)
    elif old != new if exact else None not in (old, new) and _kind(old) is not _kind(new):
        yield f"{where}was {old!r:.200}, and is {new!r:.200}"
