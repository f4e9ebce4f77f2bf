"""Files that appear whole or not at all, and never take another's place."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from access.errors import BadInput, Conflict


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """Only its owner can read it."""
    try:
        if path.exists():
            raise FileExistsError
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", suffix=".part") as draft:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
        sync(path.parent)
    except FileExistsError:
        raise Conflict(f"{path} exists already. Name a new file.") from None
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
