"""What commands print. Results go to standard output; progress and errors go to standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import click

from agentops.presenting import encode

Command = TypeVar("Command", bound=Callable[..., Any])
_JSON = "agentops.json"
_PRINTED = "agentops.printed"
# Control characters, bidirectional overrides and lone surrogates; tabs and line breaks pass.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def json_option(command: Command) -> Command:
    def remember(context: click.Context, _: click.Parameter, wanted: bool) -> None:
        context.meta[_JSON] = wanted or context.meta.get(_JSON, False)

    help_text = "Print one JSON value and nothing else."
    return click.option("--json", is_flag=True, expose_value=False, is_eager=True, callback=remember, help=help_text)(
        command
    )


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get(_JSON))


def inert(text: str) -> str:
    """Text from a tool or a model must not be able to drive the terminal."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def say(text: str = "") -> None:
    click.echo(inert(text))


def note(text: str) -> None:
    click.echo(inert(text), err=True)


def print_json(value: object) -> None:
    click.get_current_context().meta[_PRINTED] = True
    print_bytes([encode(value), b"\n"])


def print_bytes(chunks: Iterable[bytes]) -> None:
    """Exact when piped; made inert for a terminal."""
    if sys.stdout.isatty():
        say(b"".join(chunks).decode(errors="backslashreplace").removesuffix("\n"))
        return
    sys.stdout.flush()
    sys.stdout.buffer.writelines(chunks)
    sys.stdout.buffer.flush()


def report(value: object, text: str) -> None:
    if wants_json():
        print_json(value)
    else:
        say(text)


def report_error(message: str) -> None:
    note(f"Error: {message}")
    if wants_json() and not click.get_current_context().meta.get(_PRINTED):
        print_json({"error": inert(message)})


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def section(title: str, lines: Iterable[str]) -> str:
    """Empty if there are no lines."""
    body = "".join(f"\n  {line}" for text in lines for line in text.splitlines())
    return f"{title}:{body}" if body else ""


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def progress(label: str) -> Callable[[int, int], None]:
    """Says how far long work has come, once a second; quick work says nothing."""
    last = time.monotonic()

    def update(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= 1:
            last = time.monotonic()
            note(f"{label}: {done:,} of {total:,}")

    return update
