"""From a file as it was handed over, perhaps compressed or in an archive, to plain UTF-8."""

import codecs
import gzip
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from os import SEEK_END
from pathlib import PurePosixPath
from tempfile import TemporaryFile
from typing import IO

import zstandard

from access.errors import BadInput
from runs.ingest.limits import MAX_MEMBERS, MAX_RATIO, MAX_UNPACKED_BYTES, RATIO_FREE_BYTES

GZIP, ZSTD, ZIP, EMPTY_ZIP = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK\x03\x04", b"PK\x05\x06"
BLOCK_BYTES = 1 << 20
# Four bytes of zstd can stand for 128 kB, so this much gives at most 16 MB.
ZSTD_STEP_BYTES = 512
ZSTD_WINDOW_BYTES = 1 << 27
ZIP_ENTRY = b"PK\x01\x02"
# Enough for as many members as are allowed, with long names.
ZIP_DIRECTORY_BYTES = 500 * MAX_MEMBERS
SUFFIXES = {".json", ".jsonl", ".ndjson", ".traj"}
DAMAGE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, zstandard.ZstdError)
Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class Allowance:
    """How much one file may still unpack to, over all its members and layers."""

    def __init__(self, file: IO[bytes]) -> None:
        self.size = file.seek(0, SEEK_END)
        self._limit = self._left = min(max(self.size * MAX_RATIO, RATIO_FREE_BYTES), MAX_UNPACKED_BYTES)

    def check(self, size: int) -> None:
        if size > self._left:
            raise BadInput(
                f"it unpacks to more than {self._limit // 1_000_000:,} MB, which is the limit for a file of its size."
            )

    def spend(self, size: int) -> None:
        self._left -= size
        self.check(0)


def is_transcript_name(name: str) -> bool:
    """For what is found in a folder or an archive, among licences and other files."""
    path = PurePosixPath(name.lower())
    hidden = path.name.startswith(".") or "__macosx" in path.parts
    return not hidden and path.suffix in SUFFIXES | {".gz", ".zst", ".zip"}


def members(name: str, file: IO[bytes]) -> list[tuple[str, Opener]]:
    """The transcripts in a zip file, or else the file itself. Each opens as UTF-8, in a nameless file."""
    allowance = Allowance(file)
    if not _start(file).startswith((ZIP, EMPTY_ZIP)):
        return [(name, partial(plain, file, allowance))]
    # Python reads the whole directory, whatever count the archive declares.
    file.seek(max(allowance.size - ZIP_DIRECTORY_BYTES, 0))
    too_many = BadInput(f"it has more than {MAX_MEMBERS:,} members, which is the limit for one archive.")
    if file.read().count(ZIP_ENTRY) > MAX_MEMBERS:
        raise too_many
    with _refusing_damage():
        archive = zipfile.ZipFile(file)
    if len(archive.infolist()) > MAX_MEMBERS:
        raise too_many
    wanted = [info for info in archive.infolist() if is_transcript_name(info.filename)]
    allowance.check(sum(info.file_size for info in wanted))
    if not wanted:
        raise BadInput(f"the archive holds no file that ends in {', '.join(sorted(SUFFIXES))}.")
    return [(f"{name}/{info.filename}", partial(_member, archive, info, allowance)) for info in wanted]


@contextmanager
def plain(file: IO[bytes], allowance: Allowance) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        if (start := _start(file)).startswith((GZIP, ZSTD)):
            blocks = _blocks(gzip.GzipFile(fileobj=file, mode="rb")) if start.startswith(GZIP) else _zstd_blocks(file)
            file = stack.enter_context(_written(blocks, allowance))
        if _start(file).startswith((GZIP, ZSTD, ZIP)):
            raise BadInput("it is an archive inside another. Unpack the outer one first.")
        if file.seek(0, SEEK_END) > MAX_UNPACKED_BYTES:
            raise BadInput(
                f"it is larger than {MAX_UNPACKED_BYTES // 1_000_000:,} MB, which is the limit for one file."
            )
        encoding = json.detect_encoding(_start(file))
        is_utf8 = encoding.startswith("utf-8")
        yield stack.enter_context(nullcontext(file) if is_utf8 else _written(_as_utf8(file, encoding), None))


@contextmanager
def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, allowance: Allowance) -> Iterator[IO[bytes]]:
    if info.flag_bits & 1:
        raise BadInput("it is encrypted. Unpack it first.")
    # Python unpacks the other methods without a bound on memory.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BadInput("it is packed by a method other than deflate. Unpack it first.")
    with _refusing_damage():
        packed = archive.open(info)
    with packed, _written(_blocks(packed), allowance) as unpacked, plain(unpacked, allowance) as file:
        yield file


@contextmanager
def _written(blocks: Iterator[bytes], allowance: Allowance | None) -> Iterator[IO[bytes]]:
    with TemporaryFile() as file:
        with _refusing_damage():
            for block in blocks:
                if allowance:
                    allowance.spend(len(block))
                file.write(block)
        yield file


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (*DAMAGE, NotImplementedError) as error:
        raise BadInput(
            f"it cannot be unpacked, and may be damaged or cut off ({ascii(str(error))[1:-1]:.120})."
        ) from None


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    return start


def _blocks(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(lambda: file.read(BLOCK_BYTES), b"")


def _zstd_blocks(file: IO[bytes]) -> Iterator[bytes]:
    """The library's own stream takes a file that is cut off for a whole one."""
    decompressor = zstandard.ZstdDecompressor(max_window_size=ZSTD_WINDOW_BYTES)
    frame = decompressor.decompressobj()
    while data := (frame.eof and frame.unused_data) or file.read(ZSTD_STEP_BYTES):
        if frame.eof:
            frame = decompressor.decompressobj()
        yield frame.decompress(data)
    if not frame.eof:
        raise EOFError("the data ends inside a frame")


def _as_utf8(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    try:
        for block in _blocks(file):
            yield decoder.decode(block).encode(errors="surrogatepass")
    except UnicodeError:
        raise BadInput(f"it begins as {encoding.upper()}, but is not valid as that. Save it as UTF-8.") from None
    if decoder.getstate()[0]:
        yield "\ufffd".encode()
