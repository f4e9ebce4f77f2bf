"""`${NAME}` in a connector's settings: a version stores the name, and the value is read where the tool runs."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# Masking a shorter value would garble data that only happens to hold it. An error can afford that sooner.
SHORTEST_IN_RESULTS = 8
SHORTEST_IN_ERRORS = 4
_PASSWORD = re.compile(r"://[^:/@]*:(.+)@|\bpassword\s*=\s*'?([^\s'&]+)")


def names_in(*texts: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for text in texts for name in VARIABLE.findall(text)))


def filled(text: str) -> str:
    # A secret read from a file often ends in a line break, which no header may hold.
    return VARIABLE.sub(lambda found: os.environ[found[1]].strip(), text)


def unset(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in os.environ]


def has_password(address: str) -> bool:
    """Whether one is written out, in a URL or in libpq's `key=value` form."""
    return any(not VARIABLE.fullmatch(found[1] or found[2]) for found in _PASSWORD.finditer(address))


def masked(content: bytes, names: Iterable[str], *, is_error: bool) -> bytes:
    """With `${NAME}` in place of each variable's value."""
    shortest = SHORTEST_IN_ERRORS if is_error else SHORTEST_IN_RESULTS
    forms = {form: name for name in names for form in _forms(name, is_error) if len(form) >= shortest}
    for form in sorted(forms, key=lambda form: (-len(form), form)):
        content = content.replace(form, b"${%s}" % forms[form].encode())
    return content


def masked_texts(value: Any, names: tuple[str, ...]) -> Any:
    """A JSON value with each of its texts masked. Masking its encoded form could break that."""
    if isinstance(value, dict):
        return {key: masked_texts(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_texts(item, names) for item in value]
    if isinstance(value, str):
        return masked(value.encode(errors="replace"), names, is_error=False).decode(errors="replace")
    return value


def masked_tail(tail: str, names: Iterable[str]) -> str:
    """The end of some output, which may begin in the middle of a secret."""
    for name in names:
        value = os.environ.get(name, "").strip()
        for start in range(1, len(value) - SHORTEST_IN_ERRORS + 1):
            if tail.startswith(value[start:]):
                return f"${{{name}}}{tail[len(value) - start :]}"
    return tail


def _forms(name: str, with_parts: bool) -> Iterator[bytes]:
    values = [os.environ.get(name, "").strip()]
    if with_parts and (found := _PASSWORD.search(values[0])):
        values += [password := found[1] or found[2], unquote(password)]
    for value in values:
        raw, escaped = os.fsencode(value), json.dumps(value)[1:-1]
        yield raw
        for form in (quote(raw), quote(raw, safe=""), quote_plus(raw), escaped, escaped.replace("/", "\\/")):
            yield form.encode()
