import base64
import os


def new_id(prefix: str) -> str:
    """A short opaque id with 60 random bits, safe in URLs and commands and cheap in a prompt."""
    return f"{prefix}_{base64.b32encode(os.urandom(10))[:12].decode().lower()}"
