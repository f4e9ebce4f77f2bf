"""The home folder, which holds all embedded data."""

import os
import secrets
from pathlib import Path

from filelock import FileLock


def home_folder() -> Path:
    return Path(os.environ.get("AGENTOPS_HOME") or "~/.agentops").expanduser().absolute()


def home_lock() -> FileLock:
    home = home_folder()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(home / "setup.lock")


def secret_key() -> str:
    """The key that signs sessions: from the environment, else made once for this home."""
    if key := os.environ.get("AGENTOPS_SECRET_KEY"):
        return key
    path = home_folder() / "secret-key"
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
