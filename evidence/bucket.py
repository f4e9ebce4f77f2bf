"""Large blobs in an S3 bucket. Only the key that it is given is used, so no metadata service is ever asked for one."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from storages.backends.s3 import S3Storage

from access.errors import Unavailable
from evidence.storage import StoreDown

# A reader that goes straight on gets twice as much with each request, up to this.
MAX_AHEAD_BYTES = 4 * 1024 * 1024


class Bucket(S3Storage):  # type: ignore[misc]
    def __init__(self, tries: int = 3, **options: Any) -> None:
        config = Config(
            # Left to the environment, it might be "auto", which asks the metadata service for a region.
            defaults_mode="legacy",
            connect_timeout=3,
            read_timeout=20,
            retries={"mode": "standard", "total_max_attempts": tries},
            max_pool_connections=64,
            # Not every S3-compatible server knows the newer checksums, and `verify` hashes the content.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        super().__init__(client_config=config, security_token=None, session_profile=None, **options)

    @cached_property
    def connection(self) -> Any:
        """One for all threads, of which each request has a new one. Only its client is used, which is safe to share."""
        return super().connection

    @property
    def identity(self) -> str:
        """Without the endpoint, which hosts may know by different names."""
        return f"bucket {self.bucket_name}/{self.location}".removesuffix("/")

    def open(self, name: str, mode: str = "rb") -> "_Ranges":
        return _Ranges(self, name)

    def read_range(self, name: str, start: int, size: int | None) -> bytes:
        wanted = f"bytes={start}-{'' if size is None else start + size - 1}"
        with self._plainly():
            client = self.connection.meta.client
            try:
                content: bytes = client.get_object(**self._at(name), Range=wanted)["Body"].read()
            except ClientError as error:
                if (code := error.response["Error"].get("Code")) == "NoSuchKey":
                    raise FileNotFoundError(errno.ENOENT, "No such object", name) from None
                if code != "InvalidRange":
                    raise
                return b""
        return content

    def save(self, name: str, content: IO[bytes], max_length: int | None = None) -> str:
        """In one request, so that an object appears whole and no parts are left that erasure would miss."""
        with self._plainly():
            self.connection.meta.client.put_object(**self._at(name), Body=content.read())
        return name

    def delete(self, name: str) -> None:
        with self._plainly():
            self.connection.meta.client.delete_object(**self._at(name))

    def exists(self, name: str) -> bool:
        with self._plainly():
            return bool(super().exists(name))

    def listdir(self, name: str) -> tuple[list[str], list[str]]:
        with self._plainly():
            folders, files = super().listdir(name)
        return folders, files

    def check(self) -> None:
        with self._plainly():
            self.connection.meta.client.list_objects(Bucket=self.bucket_name, Prefix=self._at("")["Key"], MaxKeys=1)

    def _at(self, name: str) -> dict[str, str]:
        return {"Bucket": self.bucket_name, "Key": self._normalize_name(name)}

    @contextmanager
    def _plainly(self) -> Iterator[None]:
        """Neither error is one that readers take for damage, or an erasure would pass over what it could not read."""
        store = f"The blob store (bucket {self.bucket_name})"
        try:
            yield
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status >= 500 or status == 429:
                raise StoreDown(f"{store} is failing: {error}") from None
            raise Unavailable(f"{store} refused; check the AGENTOPS_S3_ settings. {error}") from None
        except BotoCoreError as error:
            raise StoreDown(f"{store} does not answer: {error}") from None


class _Ranges(io.RawIOBase):
    """django-storages' own file downloads the whole object at its first read."""

    def __init__(self, bucket: Bucket, name: str) -> None:
        self._bucket, self._name = bucket, name
        self._position = self._start = 0
        self._held = b""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        assert whence == io.SEEK_SET
        self._position = offset
        return offset

    def read(self, size: int = -1) -> bytes:
        skip = self._position - self._start
        held = self._held[skip : None if size < 0 else skip + size] if skip >= 0 else b""
        if size < 0 or len(held) < size:
            ahead = min(2 * len(self._held), MAX_AHEAD_BYTES) if 0 <= skip <= len(self._held) else 0
            wanted = None if size < 0 else max(size - len(held), ahead)
            self._held = held + self._bucket.read_range(self._name, self._position + len(held), wanted)
            self._start, held = self._position, self._held[: None if size < 0 else size]
        self._position += len(held)
        return held
