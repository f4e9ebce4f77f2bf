"""Endpoints by name. A run records the name; the address and the key come from the worker's environment."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.conf import settings
from django.utils.module_loading import import_string

from access.errors import BadInput

DEFAULT = "default"
STAND_IN = "stand-in"
DEEPSEEK_URL = "https://api.deepseek.com"


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)

    @property
    def address(self) -> str:
        """The URL without any password or query, fit for the record."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def from_environment() -> Endpoint:
    key = os.environ.get("DEEPSEEK_API_KEY", "").strip()
    url = os.environ.get("DEEPSEEK_BASE_URL", "").strip()
    if not key and not url:
        raise BadInput("DEEPSEEK_API_KEY is not set.")
    if not (key.isascii() and key.isprintable()):
        raise BadInput("DEEPSEEK_API_KEY holds characters that no key has. Copy it again.")
    if url and not _is_http_url(url):
        raise BadInput(f"DEEPSEEK_BASE_URL is not an http:// or https:// address, such as {DEEPSEEK_URL}.")
    # A server of one's own may want no key, but the client insists on sending one.
    return Endpoint(url or DEEPSEEK_URL, key or "no-key")


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.isprintable()
    except ValueError:
        return False


def find_endpoint(name: str) -> Endpoint:
    if name not in settings.AGENTOPS_ENDPOINTS:
        raise BadInput(f"There is no endpoint {name!r}; choose from {', '.join(settings.AGENTOPS_ENDPOINTS)}.")
    endpoint: Endpoint = import_string(settings.AGENTOPS_ENDPOINTS[name])()
    return endpoint


def default_is_set() -> bool:
    try:
        find_endpoint(DEFAULT)
    except BadInput:
        return False
    return True
