"""The install's two keys, by the names of their settings."""

import hashlib
import os
from contextlib import suppress

from django.conf import settings

from access.errors import BadInput
from agentops.home import SECRET_KEY, SIGNING_KEY
from runs.audit.keys import signing_key

# For each file in the home, the settings that take its place.
VARIABLES = {SECRET_KEY: ["AGENTOPS_SECRET_KEY"], SIGNING_KEY: ["AGENTOPS_SIGNING_KEY", "AGENTOPS_SIGNING_KEY_FILE"]}


def as_settings() -> dict[str, str]:
    return {"AGENTOPS_SECRET_KEY": settings.SECRET_KEY, "AGENTOPS_SIGNING_KEY": signing_key().private_bytes_raw().hex()}


def outside_the_home() -> list[str]:
    return [name for names in VARIABLES.values() for name in names if os.environ.get(name)]


def fingerprints() -> dict[str, str]:
    """Of the keys that can be read."""
    keys = {"AGENTOPS_SECRET_KEY": os.fsencode(settings.SECRET_KEY)}
    with suppress(BadInput):
        keys["AGENTOPS_SIGNING_KEY"] = signing_key().public_key().public_bytes_raw()
    return {name: hashlib.sha256(b"fingerprint " + key).hexdigest() for name, key in keys.items()}
