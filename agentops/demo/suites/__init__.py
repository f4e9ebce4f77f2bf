"""The task sets that come with the product."""

import os
from pathlib import Path

_FILE = "tasks.toml"


def task_file(given: Path) -> Path:
    """The file itself, the one in that folder, or else that of the shipped suite of that name."""
    shipped = {file.parent.name: file for file in Path(__file__).parent.glob(f"*/{_FILE}")}
    # Path.is_file raises on a name that is too long.
    own = next(filter(os.path.isfile, (given, given / _FILE)), None)
    return own or shipped.get(str(given), given)
