"""Looks through an install for the paths, the user and the host of the machine that made it."""

import getpass
import os
import re
import sys
from contextlib import suppress
from pathlib import Path


def traces_of_this_machine():
    paths = {Path.cwd(), Path.home(), Path(__file__).parents[2], Path(sys.prefix), Path(sys.base_prefix)}
    words = [getpass.getuser(), os.uname().nodename, *(str(path) for path in paths if path.name)]
    pattern = re.compile(rf"(?<![\w+-])(?:{'|'.join(map(re.escape, words))})(?![\w+-])")
    found = set()
    for place, value in _contents():
        # Hashes and compressed bytes hold any short word by chance.
        with suppress(UnicodeDecodeError):
            text = bytes(value).decode() if isinstance(value, bytes | memoryview) else str(value)
            found |= {f"{place} holds {word!r}" for word in pattern.findall(text)}
    return sorted(found)


def _contents():
    from django.apps import apps

    from tests.compatibility.opening import originals

    for model in apps.get_models():
        for row in model.objects.values():
            yield from ((f"{model.__name__}.{column}", value) for column, value in row.items())
    yield from originals()
    yield from ((path, path.read_bytes()) for path in Path().rglob("*") if path.is_file())
