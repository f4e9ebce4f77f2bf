"""Django's settings for mail, from one address such as smtp://user:password@host:587."""

from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}


def mail_settings(url: str, sender: str) -> dict[str, Any]:
    """`smtp` insists on STARTTLS, `smtps` speaks TLS from the start, and `smtp+plain` is for a relay nearby."""
    try:
        parts = urlsplit(url)
        port = parts.port or _PORTS[parts.scheme]
        if parts.scheme not in _PORTS or not parts.hostname:
            raise ValueError
    except (ValueError, KeyError):
        raise ImproperlyConfigured("AGENTOPS_SMTP_URL must look like smtp://user:password@host:587.") from None
    if "@" not in sender:
        raise ImproperlyConfigured("With AGENTOPS_SMTP_URL, set AGENTOPS_MAIL_FROM to the sender's address.")
    return {
        "EMAIL_HOST": parts.hostname,
        "EMAIL_PORT": port,
        "EMAIL_HOST_USER": unquote(parts.username or ""),
        "EMAIL_HOST_PASSWORD": unquote(parts.password or ""),
        "EMAIL_USE_TLS": parts.scheme == "smtp",
        "EMAIL_USE_SSL": parts.scheme == "smtps",
        "EMAIL_TIMEOUT": 20,
        "DEFAULT_FROM_EMAIL": sender,
    }
