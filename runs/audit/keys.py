"""The install's signing key. It is never in the database, so that whoever can write there cannot sign."""

from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings

from access.errors import BadInput, Conflict
from evidence.files import new_file


def signing_key() -> Ed25519PrivateKey:
    if settings.AGENTOPS_SIGNING_KEY:
        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(settings.AGENTOPS_SIGNING_KEY))
    named = settings.AGENTOPS_SIGNING_KEY_FILE
    path = Path(named).expanduser() if named else settings.AGENTOPS_HOME / "signing-key.pem"
    if not named and not path.exists():
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        with suppress(Conflict), new_file(path) as file:
            file.write(Ed25519PrivateKey.generate().private_bytes(*form))
    return read_key(path)


def read_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), None)
    except OSError as error:
        raise BadInput(f"The signing key {path} cannot be read: {error.strerror}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise BadInput(f"{path} is not an Ed25519 private key in PEM form, without a password.")
    return key
