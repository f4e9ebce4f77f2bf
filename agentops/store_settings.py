"""The settings of the store for large blobs."""

import os
import re
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured

_NEEDED = ("AGENTOPS_S3_BUCKET", "AGENTOPS_S3_ACCESS_KEY", "AGENTOPS_S3_SECRET_KEY")
_PLACE = re.compile(r"(\w[\w.-]{1,254})((?:/\w[\w.-]*)*)/?", re.ASCII)
_ENDPOINT = re.compile(r"https?://([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(:\d{1,5})?/?", re.IGNORECASE)


def store_settings(home: Path) -> dict[str, Any]:
    place, access_key, secret_key = given = [os.environ.get(name, "").strip() for name in _NEEDED]
    endpoint = os.environ.get("AGENTOPS_S3_ENDPOINT", "").strip()
    region = os.environ.get("AGENTOPS_S3_REGION", "").strip() or "us-east-1"
    if not any(given) and not endpoint:
        return {"BACKEND": "evidence.storage.DurableFolder", "OPTIONS": {"location": home / "blobs"}}
    if missing := [name for name, value in zip(_NEEDED, given, strict=True) if not value]:
        raise ImproperlyConfigured(f"Blobs on S3 also need {' and '.join(missing)}.")
    if not (parts := _PLACE.fullmatch(place)):
        raise ImproperlyConfigured(f"AGENTOPS_S3_BUCKET must look like my-bucket or my-bucket/prefix, not {place!r}.")
    if endpoint and not _ENDPOINT.fullmatch(endpoint):
        raise ImproperlyConfigured("AGENTOPS_S3_ENDPOINT must look like https://s3.example.com or http://store:9000.")
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", region, re.IGNORECASE):
        raise ImproperlyConfigured(f"AGENTOPS_S3_REGION must look like eu-west-1, not {region!r}.")
    options = {"bucket_name": parts[1], "location": parts[2].lstrip("/"), "endpoint_url": endpoint or None}
    keys = {"access_key": access_key, "secret_key": secret_key}
    return {"BACKEND": "evidence.bucket.Bucket", "OPTIONS": {**options, **keys, "region_name": region}}
