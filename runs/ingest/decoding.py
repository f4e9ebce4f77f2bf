"""From a file's bytes to the JSON that it holds, whatever the encoding, as one value or as JSON Lines."""

import codecs
import json
import re
from dataclasses import dataclass

from access.errors import BadInput
from runs.ingest.fields import UnknownFormat
from runs.ingest.limits import MAX_DEPTH, MAX_VALUES, check_count
from runs.ingest.notes import Notes

ARCHIVES = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"PK\x03\x04": "zip"}
# Files joined with `cat` carry a byte-order mark at each seam.
GAP = re.compile(r"[\s\ufeff]*")
# The closing quote is optional so that a string without an end is scanned once, not from each escaped quote in it.
STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
UNFINISHED_TOKEN = re.compile(r"[\w.+\-\\\ufffd]*")
JSON = json.JSONDecoder()


@dataclass(frozen=True)
class Document:
    value: object
    # For JSON Lines, `value` is the list of records, and this holds the line on which each begins.
    lines: list[int] | None = None


def decode_document(data: bytes, notes: Notes) -> Document:
    text = _decode_text(data).rstrip()
    _check_value_count(text)
    records: list[object] = []
    lines: list[int] = []
    line, start, end = 1, 0, 0
    while (following := _skip_gap(text, end)) < len(text):
        line += text.count("\n", start, following)
        start = following
        try:
            record, end = _parse_record(text, start, line)
        except json.JSONDecodeError as error:
            if not (records and line > lines[-1] and _is_cut_off_line(text, start, error)):
                raise _syntax_error(error, opens_as_json=bool(records) or text[start] in "[{") from None
            notes.add(f"line {line}", "the last line is cut off, and was left out")
            break
        records.append(record)
        lines.append(line)
        check_count(len(records), "records")
    if not records:
        raise BadInput("the file is empty.")
    return Document(records[0]) if len(records) == 1 else Document(records, lines)


def _decode_text(data: bytes) -> str:
    for magic, archive in ARCHIVES.items():
        if data.startswith(magic):
            raise BadInput(f"it is a {archive} file. Unpack it first.")
    encoding = json.detect_encoding(data)
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    try:
        text = decoder.decode(data)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace").removeprefix("\ufeff")
        line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
        raise BadInput(
            f"line {line}, column {column}: byte 0x{error.object[error.start]:02x} is not valid "
            f"{error.encoding.upper()}. Save the file as UTF-8."
        ) from None
    ends_inside_a_character = bool(decoder.getstate()[0])
    return text + "\ufffd" if ends_inside_a_character else text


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


def _syntax_error(error: json.JSONDecodeError, *, opens_as_json: bool) -> BadInput:
    place = f"line {error.lineno}, column {error.colno}"
    if not opens_as_json:
        return UnknownFormat(f"{place}: this is not JSON.")
    if _ends_early(error):
        return BadInput(f"{place}: the file ends before its JSON does. It may have been cut off.")
    cause = error.msg.removesuffix(" at")
    return BadInput(f"{place}: not valid JSON ({cause[0].lower()}{cause[1:]}).")
