"""Listing, reading, searching and changing the files of a declared folder."""

import contextlib
import itertools
import os
import re
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from runs.connectors import commands
from runs.connectors.calls import Call, Failure
from runs.connectors.declared import Files
from runs.connectors.diffs import file_change
from runs.connectors.folders import Folder, is_plain_folder
from runs.connectors.variables import names_in
from runs.tools.child import results
from runs.tools.child.results import Result
from runs.tools.child.wire import MAX_BODY_BYTES

MAX_LISTED = 2000
MAX_MATCHES = 500
MAX_MATCH_CHARACTERS = 300
MAX_SEARCH_DEPTH = 50
# Searching and editing hold a file in memory.
MAX_TEXT_BYTES = 10 * 2**20


def operate(declared: Files, call: Call) -> Result:
    try:
        folder = Folder.of(declared, call)
        if declared.operation == "run":
            return commands.run(folder.root, call, withheld=set(names_in(declared.path)) - set(declared.env))
        call.enter()
        if declared.operation in CHANGES:
            return CHANGES[declared.operation](folder, call.attach, **call.values)
        return OPERATIONS[declared.operation](folder, **call.values)
    except OSError as error:
        raise Failure(f"{call.values.get('path', declared.name)}: {error.strerror or error}.") from None
    except ValueError:
        raise Failure("An argument holds a character that is not text.") from None


def list_files(folder: Folder, path: str, depth: int) -> Result:
    def entry(path: Path) -> str:
        if is_plain_folder(path):
            return f"{folder.name_of(path)}/"
        return f"{folder.name_of(path)} ({'link' if path.is_symlink() else f'{path.lstat().st_size} bytes'})"

    return listing(map(entry, folder.walk(folder.find(path), depth)), MAX_LISTED, "The folder is empty.")


def read_file(folder: Folder, path: str, first_line: int, lines: int | None = None) -> Result:
    with open_file(folder, path) as file:
        size = os.fstat(file.fileno()).st_size
        if first_line == 1 and lines is None:
            content = file.read(min(size, MAX_BODY_BYTES))
            media_type = results.BINARY if b"\0" in content[:8192] else results.TEXT
            return Result(content, media_type, size if size > MAX_BODY_BYTES else None, Path(path).name)
        first = int(first_line)
        chosen = bytearray()
        for line in itertools.islice(file, first - 1, None if lines is None else first - 1 + int(lines)):
            chosen += line
            if len(chosen) > MAX_BODY_BYTES:
                break
    if not chosen:
        raise Failure(f"{path} has fewer than {first} lines.")
    return results.from_bytes(bytes(chosen), results.TEXT)


def search_files(folder: Folder, text: str, path: str) -> Result:
    def matches(file: Path) -> Iterator[str]:
        name = folder.name_of(file)
        with contextlib.suppress(OSError, Failure):
            if not file.is_symlink() and b"\0" not in (content := read_whole(folder, str(file))):
                for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
                    if (at := line.find(text)) >= 0:
                        shown = line[max(at - MAX_MATCH_CHARACTERS // 2, 0) :][:MAX_MATCH_CHARACTERS]
                        yield f"{name}:{number}: {shown.rstrip()}"

    start = folder.find(path)
    files = [start] if start.is_file() else folder.walk(start, MAX_SEARCH_DEPTH)
    return listing((match for file in files for match in matches(file)), MAX_MATCHES, "No line holds that text.")


def write_file(folder: Folder, attach: Callable[..., None], path: str, content: str) -> Result:
    data, target = content.encode(), folder.find(path)
    existed = target.exists()
    try:
        earlier = read_whole(folder, path) if existed else b""
    except (OSError, Failure):
        earlier = None
    change = file_change(folder.name_of(target), earlier, data, existed)
    replace_file(target, data)
    attach(files=[change])
    return results.from_text(f"Wrote {len(data)} bytes to {path}.")


def edit_file(folder: Folder, attach: Callable[..., None], path: str, old: str, new: str, everywhere: bool) -> Result:
    content, before, after = read_whole(folder, path), old.encode(), new.encode()
    # Models write plain line breaks, whatever the file has.
    if 0 < content.count(b"\r\n") == content.count(b"\n"):
        before, after = (re.sub(rb"\r?\n", b"\r\n", text) for text in (before, after))
    if not (count := content.count(before)):
        raise Failure(f"{path} does not hold that text. Read the file, and copy the text exactly.")
    if count > 1 and not everywhere:
        raise Failure(f"{path} holds that text {count} times. Give more of what surrounds it, or set everywhere.")
    target, edited = folder.find(path), content.replace(before, after)
    change = file_change(folder.name_of(target), content, edited)
    replace_file(target, edited)
    attach(files=[change])
    return results.from_text(f"Replaced {count} {'place' if count == 1 else 'places'} in {path}.")


def listing(lines: Iterable[str], most: int, if_none: str) -> Result:
    kept = list(itertools.islice(lines, most + 1))
    if len(kept) > most:
        kept[most] = f"[Cut: only the first {most} are here. Name a narrower path.]"
    return results.from_text("\n".join(kept) or if_none)


def open_file(folder: Folder, path: str) -> BinaryIO:
    # Without blocking, as a named pipe would; and not through a link that has appeared since we looked.
    descriptor = os.open(folder.find(path), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise Failure(f"{path} is not a file.")
    return os.fdopen(descriptor, "rb")


def read_whole(folder: Folder, path: str) -> bytes:
    with open_file(folder, path) as file:
        if (size := os.fstat(file.fileno()).st_size) > MAX_TEXT_BYTES:
            raise Failure(f"{path} is larger than {MAX_TEXT_BYTES // 2**20} MB.")
        return file.read(size)


def replace_file(path: Path, content: bytes) -> None:
    """Whole or not at all, and never through a hard link to a file elsewhere."""
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise OSError("not a file that can be written")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".agentops-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode & 0o777)
            file.write(content)
            file.flush()
            # The record is about to say that it was written.
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


OPERATIONS: dict[str, Callable[..., Result]] = {
    "list": list_files,
    "read": read_file,
    "search": search_files,
}
CHANGES: dict[str, Callable[..., Result]] = {"write": write_file, "edit": edit_file}
