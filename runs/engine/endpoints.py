"""Endpoints by name. A run records the name; the address and the key come from the worker's environment."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.conf import settings
from django.utils.module_loading import import_string

from access.errors import BadInput

DEFAULT = "default"
STAND_IN = "stand-in"
DEEPSEEK_URL = "https://api.deepseek.com"
_NAMED = re.compile(r"AGENTOPS_ENDPOINT_([A-Z0-9_]{1,64})_URL")


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)

    @property
    def address(self) -> str:
        """The URL without any password or query, fit for the record."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def from_environment(key_name: str = "DEEPSEEK_API_KEY", url_name: str = "DEEPSEEK_BASE_URL") -> Endpoint:
    key = os.environ.get(key_name, "").strip()
    url = os.environ.get(url_name, "").strip()
    if not key and not url:
        raise BadInput(f"{key_name} is not set.")
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{key_name} holds characters that no key has. Copy it again.")
    if url and not _is_http_url(url):
        raise BadInput(f"{url_name} is not an http:// or https:// address, such as {DEEPSEEK_URL}.")
    # A server of one's own may want no key, but the client insists on sending one.
    return Endpoint(url or DEEPSEEK_URL, key or "no-key")


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False


def endpoint_names() -> list[str]:
    """The built-in ones, and one for each AGENTOPS_ENDPOINT_<NAME>_URL that is set."""
    found = [_NAMED.fullmatch(variable) for variable, url in sorted(os.environ.items()) if url.strip()]
    return list(dict.fromkeys([*settings.AGENTOPS_ENDPOINTS, *(match[1].lower() for match in found if match)]))


def find_endpoint(name: str) -> Endpoint:
    if name not in settings.AGENTOPS_ENDPOINTS:
        if name not in (names := endpoint_names()):
            raise BadInput(f"There is no endpoint {name!r:.80}; choose from {', '.join(names)}.")
        return from_environment(f"AGENTOPS_ENDPOINT_{name.upper()}_KEY", f"AGENTOPS_ENDPOINT_{name.upper()}_URL")
    endpoint: Endpoint = import_string(settings.AGENTOPS_ENDPOINTS[name])()
    return endpoint


def default_is_set() -> bool:
    try:
        find_endpoint(DEFAULT)
    except BadInput:
        return False
    return True
