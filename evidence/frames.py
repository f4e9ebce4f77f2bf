"""Seekable compression: independent zstd frames, and a table of each one's stored size and line breaks."""

import struct
import threading
from dataclasses import dataclass

import zstandard

# Part of the stored format: a byte's frame is its offset divided by this.
FRAME_BYTES = 128 * 1024
_ROW = struct.Struct("<II")


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=3)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


@dataclass(frozen=True)
class Frame:
    position: int
    stored_size: int
    lines_before: int
    line_breaks: int


def compress(content: bytes) -> tuple[bytes, bytes]:
    """Returns the frames, end to end, and their table."""
    frames, table = [], []
    for start in range(0, len(content), FRAME_BYTES):
        chunk = content[start : start + FRAME_BYTES]
        frames.append(_codecs.compressor.compress(chunk))
        table.append(_ROW.pack(len(frames[-1]), chunk.count(b"\n")))
    return b"".join(frames), b"".join(table)


def read_table(table: bytes) -> list[Frame]:
    if len(table) % _ROW.size:
        raise ValueError("its frame table is cut")
    frames = []
    position = lines = 0
    for stored_size, line_breaks in _ROW.iter_unpack(table):
        frames.append(Frame(position, stored_size, lines, line_breaks))
        position += stored_size
        lines += line_breaks
    return frames


def decompress(frame: bytes) -> bytes:
    try:
        if not 0 <= zstandard.frame_content_size(frame) <= FRAME_BYTES:
            raise ValueError("a frame states an impossible size")
        return _codecs.decompressor.decompress(frame, allow_extra_data=False) if frame else b""
    except zstandard.ZstdError as error:
        raise ValueError(f"a frame cannot be read ({error})") from None
