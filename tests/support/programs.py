"""The outside programs that the tests of deployment run."""

import os
import shutil
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_FOLDERS = [Path(sys.executable).parent, ROOT / ".programs/bin", *Path("/usr/lib/postgresql").glob("*/bin")]
PATH = os.pathsep.join([*map(str, _FOLDERS), os.environ["PATH"]])


def program(name):
    return shutil.which(name, path=PATH) or pytest.skip(f"{name} is not installed; see docs/contributing.md")


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
