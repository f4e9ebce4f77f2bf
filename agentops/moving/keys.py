"""The keys go with the record: seals and waiting spans cannot be read with others."""

import os
from pathlib import Path

from django.conf import settings

from access.errors import Conflict
from agentops.home import SECRET_KEY, home_folder
from agentops.keys import VARIABLES
from evidence.files import new_file
from runs.audit.keys import read_key, signing_key


def bring(source: Path) -> None:
    """Call before Django is set up, which would make a new key."""
    home_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, variables in VARIABLES.items():
        if (source / name).exists() and not (home_folder() / name).exists() and not any(map(os.environ.get, variables)):
            with new_file(home_folder() / name) as file:
                file.write((source / name).read_bytes())


def require_same(source: Path) -> None:
    for name in (name for name in VARIABLES if (source / name).exists()):
        if name == SECRET_KEY:
            same = (source / name).read_text().strip() == settings.SECRET_KEY
        else:
            same = read_key(source / name).public_key() == signing_key().public_key()
        if not same:
            raise Conflict(
                f"This install's key is not the one in {source / name}. Set {VARIABLES[name][0]} as `agentops keys`"
                " prints it for the old home."
            )
