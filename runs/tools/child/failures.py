"""Words for an exception, in terms of the agent's own files."""

from __future__ import annotations

import inspect
import os
import sys
import traceback

MAX_TRACE_CHARACTERS = 20_000


class Unusable(Exception):
    """A function cannot serve as a tool. `function`, when given, says where it is."""

    def __init__(self, cause: str, function: object = None) -> None:
        super().__init__(cause)
        self.code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None


def headline(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def is_marked(error: BaseException, mark: str) -> bool:
    try:
        return bool(getattr(error, mark, False))
    except Exception:
        return False


def in_folder(file: str | None, folder: str) -> str | None:
    """The path relative to the folder, if the file is the agent's own."""
    if file and file.startswith(folder + os.sep) and "site-packages" not in file[len(folder) :]:
        return file[len(folder) + 1 :]
    return None


def trace(error: BaseException, folder: str) -> str:
    try:
        summary = traceback.TracebackException.from_exception(error)
        pending = [summary]
        while pending:
            link = pending.pop()
            link.stack[:] = [frame for frame in link.stack if in_folder(frame.filename, folder)]
            pending += filter(None, [link.__cause__, link.__context__, *(getattr(link, "exceptions", None) or ())])
        text = "".join(summary.format()).replace(f'File "{folder}{os.sep}', 'File "')
    except Exception:
        return ""
    half = MAX_TRACE_CHARACTERS // 2
    return text if len(text) <= MAX_TRACE_CHARACTERS else f"{text[:half]}\n[...]\n{text[-half:]}"


def why_unusable(error: BaseException, folder: str) -> str:
    """One line with file, line and cause, for a function that could not be imported or described."""
    places: list[tuple[str | None, int | None]]
    if isinstance(error, Unusable):
        cause = str(error)
        places = [(error.code.co_filename, error.code.co_firstlineno)] if error.code else []
    else:
        cause = headline(error)
        places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        cause = f"{type(error).__name__}: {error.msg}"
        places.append((error.filename, error.lineno))
    if "null bytes" in cause:
        cause += ". Save the file as UTF-8."
    if isinstance(error, ModuleNotFoundError):
        cause += f". Install it for {sys.executable}, or set 'interpreter' to a Python that has it."
    for file, line in reversed(places):
        if in_folder(file, folder):
            return f"{in_folder(file, folder)}, line {line}: {cause}"
    return cause
