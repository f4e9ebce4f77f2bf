"""Where large blobs live."""

import errno
import os
import secrets
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from django.core.files.storage import FileSystemStorage

from access.errors import Conflict, Unavailable
from evidence.files import new_file, sync

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class StoreDown(Unavailable):
    """The store does not answer now, which says nothing of what it holds."""


def blob_name(workspace_key: int, digest: bytes) -> str:
    return f"{workspace_key}/{digest.hex()[:2]}/{digest.hex()}.zst"


class DurableFolder(FileSystemStorage):
    """A file appears whole or not at all, and is on disk before the event that names it is committed."""

    def save(self, name: str | None, content: IO[Any], max_length: int | None = None) -> str:
        assert name is not None
        try:
            self._write(name, content)
        except OSError as error:
            if error.errno in DISK_FULL:
                raise StoreDown(f"The disk of the blobs is full: {error.strerror}.") from None
            raise
        return name

    def _write(self, name: str, content: IO[Any]) -> None:
        path = Path(self.path(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False) as draft:
            try:
                draft.write(content.read())
                draft.flush()
                os.fsync(draft.fileno())
                Path(draft.name).replace(path)
            finally:
                Path(draft.name).unlink(missing_ok=True)
        for folder in path.parents[: len(Path(name).parts)]:
            sync(folder)

    @cached_property
    def identity(self) -> str:
        """The same for all who share the folder, by whatever path."""
        mark = Path(self.location) / "store-id"
        if not mark.exists():
            mark.parent.mkdir(exist_ok=True)
            with suppress(Conflict), new_file(mark) as file:
                file.write(f"{secrets.token_hex(4)}\n".encode())
        return f"folder {mark.read_text(errors='replace').strip():.32}"

    def check(self) -> None:
        """Raises if no blob could be filed now."""
        Path(self.location).mkdir(exist_ok=True)
        with tempfile.TemporaryFile(dir=self.location, buffering=0) as trial:
            trial.write(b"\0")
