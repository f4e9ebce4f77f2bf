"""The product's own settings, on a throwaway home and away from any real endpoint or server."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="agentops-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith(("AGENTOPS_", "DEEPSEEK_"))]:
    del os.environ[_name]
os.environ.pop("REDIS_URL", None)
os.environ["AGENTOPS_HOME"] = _home
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")

from agentops.settings import *  # noqa: E402, F403
from agentops.settings import DATABASES  # noqa: E402

if not os.environ["DATABASE_URL"]:
    # A file, as in production: an in-memory database has neither WAL nor real locks.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
    # A commit outlives a killed process without fsync, which only guards against a power cut.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
