"""The home folder, which holds all embedded data."""

import fcntl
import os
import secrets
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from access.errors import Conflict

USE_LOCK, RESTORING = "in-use.lock", "restoring"
DATABASE = "agentops.sqlite3"
KEYS = SECRET_KEY, SIGNING_KEY = "secret-key", "signing-key.pem"
_SHORTEST_KEY = 32


def home_folder() -> Path:
    return Path(os.environ.get("AGENTOPS_HOME") or "~/.agentops").expanduser().absolute()


def home_lock() -> FileLock:
    home = home_folder()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(home / "setup.lock")


def secret_key() -> str:
    """The key that signs sessions: from the environment, else made once for this home."""
    if key := os.environ.get("AGENTOPS_SECRET_KEY"):
        if len(key) < _SHORTEST_KEY:
            raise ImproperlyConfigured(f"AGENTOPS_SECRET_KEY must have at least {_SHORTEST_KEY} characters.")
        return key
    path = home_folder() / SECRET_KEY
    if not path.exists():
        with home_lock():
            if not path.exists():
                draft = path.with_suffix(".new")
                draft.touch(mode=0o600)
                with draft.open("w") as file:
                    file.write(secrets.token_urlsafe(50))
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)
    return path.read_text().strip()


def use_home(alone: bool = False) -> None:
    """Until this process ends. A restore needs the home alone."""
    home = home_folder()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(home / USE_LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        why = "Stop its server, workers and commands first" if alone else "A restore or a move is under way"
        raise Conflict(f"{home} is in use. {why}.") from None
    if not alone and (home / RESTORING).exists():
        raise Conflict(f"A restore into {home} was cut short. Run `agentops restore` again, with --replace.")
