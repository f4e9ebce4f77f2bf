"""Reading and checking an audit bundle, with no database and no settings. docs/audit.md states the format."""

import hashlib
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from access.errors import BadInput
from runs.audit.problems import Verdict
from runs.audit.signatures import is_signed
from runs.record.chain import Row, first_link, next_link

FORMAT, VERSION = "agentops-bundle", 1
MANIFEST, SIGNATURE = "manifest.json", "manifest.sig"
# Of the manifest, and of one event.
MAX_JSON_BYTES = 64 * 1024 * 1024
_LAST_ENTRY_BYTES = 1000
_MEMBER = re.compile(r"manifest\.(json|sig)|runs/\w{1,16}\.jsonl|evidence/ev_[a-z2-7]{12}", re.ASCII)

Id = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_]{0,16}\Z")]
Hex = Annotated[str, Meta(pattern=r"\A([0-9a-f]{2}){0,32}\Z")]
Words = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
Large = Annotated[int, Meta(ge=0, lt=2**47)]
Level = Annotated[int, Meta(ge=0, le=3)]


class Tombstone(Struct):
    erasure: Id
    at_ms: Large
    by: Id
    policy: Annotated[Words, Meta(max_length=64)]


class Piece(Struct):
    """One piece of evidence. Its bytes are a member of their own, unless they are erased."""

    ref: Id
    # Of the bytes as they are now; both empty if those are erased.
    salt: Hex
    digest: Hex
    size: Large
    media_type: Annotated[Words, Meta(max_length=100)]
    label: Level
    sources: Words
    tombstone: Tombstone | None


class Line(Struct):
    seq: Count
    kind: str
    version: Count
    step: Count
    at_ms: Large
    payload: str
    # As the chain has it, from before any erasure.
    digest: Hex
    evidence: Piece | None
    hash: Hex

    @property
    def row(self) -> Row:
        ref, digest = self.evidence.ref if self.evidence else None, bytes.fromhex(self.digest) or None
        return Row(self.seq, self.kind, self.version, self.step, self.at_ms, self.payload.encode(), ref, digest)


class BundledRun(Struct):
    uid: Id
    created_ms: Large
    origin: Id
    relation: Literal["", "fork", "version", "subtask"]
    origin_seq: Count
    revision: Count
    # Each run whose events a fork shares, with the last of those.
    ancestry: list[tuple[Id, Count]]
    family: Id
    stub_ledger: Id
    label: Level
    head_seq: Count
    head_hash: Hex
    # Of its member, which also holds what the chain leaves out, such as labels.
    sha256: Hex


class BundledVersion(Struct):
    agent: str
    number: int
    definition: Piece
    files: dict[str, Piece]


class Manifest(Struct):
    format: str
    version: int
    run: Id
    workspace: Id
    at_ms: Large
    by: Id
    public_key: Hex
    people: dict[str, str]
    # An origin comes before what descends from it.
    runs: list[BundledRun]
    versions: list[BundledVersion]
    # What the events name and other runs brought in, such as the last period's report.
    cited: list[Piece]


class _Header(Struct):
    format: str
    version: int


class _Erased(Struct):
    gone: list[str] = []
    masked: dict[str, str] = {}


class _Bad(Exception):
    pass


_DAMAGE = (zipfile.BadZipFile, EOFError, OSError, ValueError, NotImplementedError, RecursionError, msgspec.DecodeError)


def is_bundle(path: Path) -> bool:
    return path.suffix == ".zip" or (path.is_file() and zipfile.is_zipfile(path))


def ends_as_bundle(file: IO[bytes]) -> bool:
    """Tells a bundle from a zip of transcripts without reading its directory: the signature is its last member."""
    file.seek(max(file.seek(0, 2) - _LAST_ENTRY_BYTES, 0))
    return re.search(rb"PK\x01\x02.{42}" + re.escape(SIGNATURE.encode()), file.read(), re.DOTALL) is not None


@contextmanager
def open_bundle(source: Path | IO[bytes]) -> Iterator["Bundle"]:
    try:
        archive = zipfile.ZipFile(source)
    except _DAMAGE as error:
        raise BadInput(f"The bundle cannot be opened: {getattr(error, 'strerror', None) or error}.") from None
    with archive:
        yield Bundle(archive, source.stat().st_size if isinstance(source, Path) else source.seek(0, 2))


class Bundle:
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive, members = archive, archive.infolist()
        for member in members:
            if not _MEMBER.fullmatch(member.filename):
                raise BadInput(f"This is no audit bundle: it holds {member.filename!r:.80}.")
            if member.compress_type != zipfile.ZIP_STORED or member.flag_bits & 1:
                raise BadInput("A bundle's members are neither compressed nor encrypted; this one has been repacked.")
        if sum(m.file_size for m in members) > size or len(set(archive.namelist())) < len(members):
            raise BadInput("The bundle's members overlap or repeat.")
        try:
            self._signed, self._signature = self._small(MANIFEST), self._small(SIGNATURE)
            header = msgspec.json.decode(self._signed, type=_Header)
            if (header.format, header.version) != (FORMAT, VERSION):
                raise BadInput(f"This release reads version {VERSION} of {FORMAT}, and this is another. Upgrade.")
            self.manifest = msgspec.json.decode(self._signed, type=Manifest)
        except (KeyError, *_DAMAGE) as error:
            raise BadInput(f"The bundle's manifest cannot be read: {error}.") from None
        uids = [run.uid for run in self.manifest.runs]
        if len(set(uids)) < len(uids) or self.manifest.run not in uids:
            raise BadInput("The bundle's manifest repeats a run, or lacks the one that it is of.")

    def _small(self, name: str) -> bytes:
        if self._archive.getinfo(name).file_size > MAX_JSON_BYTES:
            raise ValueError(f"{name} is over {MAX_JSON_BYTES:,} bytes")
        return self._archive.read(name)

    def _open(self, name: str) -> IO[bytes]:
        member = self._archive.open(name)
        # The chain says which event is damaged; the archive's checksum would fail a whole stretch.
        vars(member)["_expected_crc"] = None
        return member

    def _raw_lines(self, run: BundledRun) -> Iterator[bytes]:
        with self._open(f"runs/{run.uid}.jsonl") as member:
            while raw := member.readline(MAX_JSON_BYTES):
                yield raw

    def lines(self, run: BundledRun) -> Iterator[Line]:
        return (msgspec.json.decode(raw, type=Line) for raw in self._raw_lines(run))

    def content(self, piece: Piece) -> bytes:
        with self._open(f"evidence/{piece.ref}") as member:
            return member.read()

    def check(self, public_key: str | None = None) -> Verdict:
        """Without a key that the caller trusts, the signature only shows that the bundle agrees with itself."""
        manifest = self.manifest
        verdict = Verdict(len(manifest.runs), sum(run.head_seq for run in manifest.runs))
        if not is_signed(self._signed, self._signature, key := public_key or manifest.public_key):
            verdict.add(MANIFEST, f"it has changed, or was not signed by the key {key}", file=MANIFEST)
        forks: dict[tuple[str, int], bytes | None] = {run.ancestry[-1]: None for run in manifest.runs if run.ancestry}
        seen: set[str] = set()
        for run in manifest.runs:
            try:
                self._check_run(run, forks, seen)
            except _Bad as bad:
                verdict.at_event(run.uid, *bad.args)
        loose = [("Cited evidence", piece) for piece in manifest.cited]
        for version in manifest.versions:
            files = {"its definition": version.definition, **version.files}
            loose += [(f"{version.agent} v{version.number}, {path}", piece) for path, piece in files.items()]
        for place, piece in {piece.ref: (place, piece) for place, piece in loose}.values():
            if problem := self._problem(piece):
                verdict.add(place, problem, ref=piece.ref)
        return verdict

    def _check_run(self, run: BundledRun, forks: dict[tuple[str, int], bytes | None], seen: set[str]) -> None:
        seq = run.ancestry[-1][1] if run.ancestry else 0
        if (link := forks[run.ancestry[-1]] if run.ancestry else first_link(run.uid)) is None:
            raise _Bad(seq, "the run that it was forked from is missing or damaged by this event")
        whole, first = hashlib.sha256(), seq + 1
        # Evidence that is no longer as the chain has it, and what later events say became of it.
        altered: dict[str, tuple[int, str]] = {}
        stated: dict[str, str] = {}
        try:
            for raw in self._raw_lines(run):
                whole.update(raw)
                line = msgspec.json.decode(raw, type=Line)
                if line.seq != seq + 1:
                    raise _Bad(seq + 1, "it is missing or out of order")
                if (link := next_link(link, line.row)).hex() != line.hash:
                    raise _Bad(line.seq, "its hash does not match its content and the event before it")
                if piece := line.evidence:
                    if problem := "its evidence is another event's" if piece.ref in seen else self._problem(piece):
                        raise _Bad(line.seq, problem)
                    seen.add(piece.ref)
                    if piece.digest != line.digest:
                        altered[piece.ref] = line.seq, piece.digest
                if line.kind == "erased":
                    erased = msgspec.json.decode(line.payload, type=_Erased)
                    stated |= erased.masked | dict.fromkeys(erased.gone, "")
                if (run.uid, seq := line.seq) in forks:
                    forks[run.uid, seq] = link
        except (KeyError, *_DAMAGE):
            raise _Bad(seq + 1, "it cannot be read") from None
        if seq != run.head_seq:
            raise _Bad(min(seq, run.head_seq) + 1, f"the events end at {seq}, and the run's head is {run.head_seq}")
        for ref, (at, digest) in altered.items():
            if stated.get(ref) != digest:
                raise _Bad(at, f"its evidence {ref} has changed or is gone, and no event erased it")
        if link.hex() != run.head_hash:
            raise _Bad(seq, "its hash is not the run's head")
        if whole.hexdigest() != run.sha256:
            raise _Bad(first, "a label or another detail of evidence has changed, here or in a later event")

    def _problem(self, piece: Piece) -> str | None:
        if not piece.digest:
            return None if piece.tombstone else f"its evidence {piece.ref} is gone, and has no tombstone"
        hasher, size = hashlib.sha256(), 0
        try:
            with self._open(f"evidence/{piece.ref}") as member:
                while chunk := member.read(1 << 20):
                    hasher.update(chunk)
                    size += len(chunk)
        except (KeyError, *_DAMAGE):
            return f"its evidence {piece.ref} is missing"
        digest = hashlib.sha256(bytes.fromhex(piece.salt) + hasher.digest()).hexdigest()
        return None if (digest, size) == (piece.digest, piece.size) else f"its evidence {piece.ref} has changed"
