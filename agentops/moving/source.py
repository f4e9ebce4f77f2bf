"""The home that is moved. Nothing here writes to it, or needs Django set up."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from access.errors import BadInput, Conflict
from agentops import dumps
from agentops.home import DATABASE, RESTORING, USE_LOCK, home_folder


@contextmanager
def held_alone(source: Path) -> Iterator[None]:
    if not os.environ.get("DATABASE_URL", "").startswith(("postgres://", "postgresql://")):
        raise BadInput("Set DATABASE_URL to the empty PostgreSQL database that the install is to move to.")
    if home_folder().resolve().is_relative_to(source.resolve()):
        raise BadInput(f"Set AGENTOPS_HOME to a new folder outside {source}, which is left as it is.")
    if not (source / DATABASE).is_file():
        raise BadInput(f"{source} is not the home of an embedded install: it has no {DATABASE}.")
    # A copy of a home may have come without its lock.
    with (source / USE_LOCK).open("rb") if (source / USE_LOCK).exists() else nullcontext() as lock:
        try:
            if lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"{source} is in use. Stop its server, workers and commands first.") from None
        if (source / RESTORING).exists():
            raise Conflict(f"A restore into {source} was cut short. Repeat that first.")
        dumps.refuse_anothers(os.environ["DATABASE_URL"])
        yield


def read_only_uri(source: Path) -> str:
    """A killed process leaves commits in the log. Where there is no log, a plain reader would make one."""
    has_log = (source / f"{DATABASE}-wal").exists()
    return f"{(source / DATABASE).absolute().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
