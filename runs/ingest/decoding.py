"""From a file's bytes to the JSON that it holds, as one value or as JSON Lines."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, repeat
from os import SEEK_END
from typing import IO

from access.errors import BadInput
from runs.ingest.fields import Fields, UnknownFormat
from runs.ingest.limits import MAX_DEPTH, MAX_FILE_BYTES, MAX_LINES, MAX_VALUES, check_count
from runs.ingest.notes import Notes

# Parsed JSON takes several times the room of its text, so larger JSON Lines are never held whole.
STREAM_ABOVE_BYTES = 4_000_000
# Session logs can open with many records of bookkeeping.
HEAD_RECORDS, HEAD_BYTES = 200, 20_000_000
# Files joined with `cat` carry a byte-order mark at each seam.
GAP = re.compile(r"[\s\ufeff]*")
# The closing quote is optional so that a string without an end is scanned once, not from each escaped quote in it.
STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
UNFINISHED_TOKEN = re.compile(r"[\w.+\-\\\ufffd]*")
JSON = json.JSONDecoder()


@dataclass(frozen=True)
class Document:
    # For JSON Lines, the list of records; of a large file, only the first of them.
    value: object
    # For JSON Lines, the line on which each of those begins.
    lines: list[int] | None = None
    # Reads a large file again from its start.
    stream: Callable[[], Iterator[tuple[int, object]]] | None = None

    @property
    def head(self) -> list[object]:
        """Enough records to tell the format by."""
        return self.value[:HEAD_RECORDS] if isinstance(self.value, list) else [self.value]

    def numbered(self) -> Iterator[tuple[int, object]]:
        """Each record or item of a list, with its line, or 0 if the file is one value."""
        if self.stream:
            return self.stream()
        return zip(self.lines or repeat(0), self.value if isinstance(self.value, list) else [self.value], strict=False)

    def records(self) -> Iterator[Fields]:
        for number, (line, value) in enumerate(self.numbered(), 1):
            yield Fields.of(value, f"line {line}" if line else f"record {number}")


def decode_document(file: IO[bytes], notes: Notes) -> Document:
    """`file` is in UTF-8, and must stay open while the document is in use."""
    size = file.seek(0, SEEK_END)
    if size > STREAM_ABOVE_BYTES and _is_json_lines(file):
        return _streamed(file, notes)
    _check_size(size, "it")
    file.seek(0)
    found = list(_records(_text(file.read(), 1).rstrip(), 1, notes, is_last=True))
    if not found:
        raise BadInput("the file is empty.")
    return Document(found[0][1]) if len(found) == 1 else _of_lines(found)


def _of_lines(found: list[tuple[int, object]]) -> Document:
    return Document([record for _, record in found], [line for line, _ in found])


def _is_json_lines(file: IO[bytes]) -> bool:
    lines = _filled_lines(file)
    first, second = next(lines, None), next(lines, None)
    try:
        return bool(first and second and list(_records(first[1], first[0], Notes(), is_last=False)))
    except BadInput:
        return False


def _streamed(file: IO[bytes], notes: Notes) -> Document:
    file.seek(0)
    check_count(sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b"")), "lines", MAX_LINES)
    unused = [notes]

    def stream() -> Iterator[tuple[int, object]]:
        # However often the file is read, a cut-off line is noted once.
        for (line, text), following in pairwise(chain(_filled_lines(file), [(0, "")])):
            if following[0]:
                yield from _records(text, line, notes, is_last=False)
            else:
                yield from _records(text.rstrip(), line, unused.pop() if unused else Notes(), is_last=True, begun=True)

    head = []
    for found in islice(stream(), HEAD_RECORDS):
        head.append(found)
        if file.tell() > HEAD_BYTES:
            break
    return replace(_of_lines(head), stream=stream)


def _filled_lines(file: IO[bytes]) -> Iterator[tuple[int, str]]:
    file.seek(0)
    for line, data in enumerate(iter(lambda: file.readline(MAX_FILE_BYTES + 1), b""), 1):
        _check_size(len(data), f"line {line}")
        if not GAP.fullmatch(text := _text(data, line)):
            yield line, text


def _check_size(size: int, what: str) -> None:
    if size > MAX_FILE_BYTES:
        raise BadInput(
            f"{what} is larger than {MAX_FILE_BYTES // 1_000_000} MB, which is the limit for one JSON value. "
            "Save it as JSON Lines, one message to a line."
        )


def _records(
    text: str, first_line: int, notes: Notes, *, is_last: bool, begun: bool = False
) -> Iterator[tuple[int, object]]:
    _check_value_count(text)
    line, start, end, previous, count = first_line, 0, 0, 0, 0
    while (following := _skip_gap(text, end)) < len(text):
        line += text.count("\n", start, following)
        start = following
        try:
            record, end = _parse_record(text, start, line)
        except json.JSONDecodeError as error:
            if not (is_last and (begun or count) and line > previous and _is_cut_off_line(text, start, error)):
                is_json = bool(count) or first_line > 1 or text[start] in "[{"
                raise _syntax_error(error, first_line, opens_as_json=is_json, is_last=is_last) from None
            notes.add(f"line {line}", "the last line is cut off, and was left out")
            return
        previous, count = line, count + 1
        check_count(count, "records", MAX_LINES)
        yield line, record


def _text(data: bytes, first_line: int) -> str:
    try:
        text, used = codecs.utf_8_decode(data, "surrogatepass")
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(errors="replace").removeprefix("\ufeff")
        line, column = before.count("\n") + first_line, len(before) - before.rfind("\n")
        raise BadInput(
            f"line {line}, column {column}: byte 0x{data[error.start]:02x} is not valid UTF-8. Save the file as UTF-8."
        ) from None
    return text.removeprefix("\ufeff") + ("\ufffd" if used < len(data) else "")


def _check_value_count(text: str) -> None:
    def too_many(source: str) -> bool:
        return sum(map(source.count, ",[{")) > MAX_VALUES

    # Punctuation inside strings does not count, but finding the strings is only worth it near the limit.
    if too_many(text) and too_many(STRING.sub("", text, count=2 * MAX_VALUES)):
        raise BadInput(f"it holds more than {MAX_VALUES:,} JSON values, which is the limit for one transcript.")


def _skip_gap(text: str, position: int) -> int:
    gap = GAP.match(text, position)
    return gap.end() if gap else position


def _parse_record(text: str, start: int, line: int) -> tuple[object, int]:
    try:
        record, end = JSON.raw_decode(text, start)
        if not _is_too_deep(record):
            return record, end
    except RecursionError:
        pass
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise BadInput(f"line {line}: the JSON that begins here holds a number with too many digits.") from None
    raise BadInput(f"line {line}: the JSON that begins here is nested more than {MAX_DEPTH} deep, which is the limit.")


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        ]
        if not containers:
            return False
        level = [child for container in containers for child in container]
    return True


def _is_cut_off_line(text: str, start: int, error: json.JSONDecodeError) -> bool:
    return text[start] in "[{\ufffd" and text.find("\n", start) < 0 and _ends_early(error)


def _ends_early(error: json.JSONDecodeError) -> bool:
    return error.msg.startswith("Unterminated string") or bool(UNFINISHED_TOKEN.fullmatch(error.doc, error.pos))


def _syntax_error(error: json.JSONDecodeError, first_line: int, *, opens_as_json: bool, is_last: bool) -> BadInput:
    if not is_last and error.lineno > 1:
        return BadInput(f"line {first_line}: the line ends before its JSON does.")
    place = f"line {error.lineno + first_line - 1}, column {error.colno}"
    if not opens_as_json:
        return UnknownFormat(f"{place}: this is not JSON.")
    if is_last and _ends_early(error):
        return BadInput(f"{place}: the file ends before its JSON does. It may have been cut off.")
    cause = error.msg.removesuffix(" at")
    return BadInput(f"{place}: not valid JSON ({cause[0].lower()}{cause[1:]}).")
