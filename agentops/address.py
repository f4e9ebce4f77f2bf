"""Where the server is, for links in what commands print and in mail."""

from pathlib import Path

from django.conf import settings

DEFAULT_PORT = 8000


def served_url_file() -> Path:
    """Where `serve` notes its address, for the links that other commands print."""
    home: Path = settings.AGENTOPS_HOME
    return home / "url"


def served_url() -> str:
    noted = served_url_file()
    return settings.AGENTOPS_PUBLIC_URL or (noted.read_text() if noted.exists() else f"http://127.0.0.1:{DEFAULT_PORT}")
