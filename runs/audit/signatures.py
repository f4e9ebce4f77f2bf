"""Ed25519 signatures over exact bytes. This needs no database and no settings."""

import re

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from access.errors import BadInput


def public_hex(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def checked_public_key(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", key := text.strip().lower()):
        raise BadInput("A public key is 64 hex digits, as the Audit page and `agentops seal` show it.")
    return key


def is_signed(content: bytes, signature: bytes, public_key: str) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(bytes.fromhex(signature.decode()), content)
    except (InvalidSignature, ValueError):
        return False
    return True
