"""What a tool tells people about its effect, beside the result that the model gets."""

from __future__ import annotations

import json
from typing import Any

from .wire import MAX_ATTACHMENT_BYTES


class Attachment:
    """The `attach` of one call. A later value takes the place of an earlier one of the same name."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def __call__(self, /, **values: Any) -> None:
        # Copied now: the tool is about to change what it gave as `before`.
        merged = {**self._values, **{name: _copy(name, value) for name, value in values.items()}}
        if (size := len(encoded(merged))) > MAX_ATTACHMENT_BYTES:
            raise ValueError(f"attach() takes {MAX_ATTACHMENT_BYTES:,} bytes of JSON a call, and this makes {size:,}")
        self._values = merged

    @property
    def fields(self) -> dict[str, str]:
        """For the header of the reply."""
        return {"attachment": encoded(self._values).decode()} if self._values else {}


def encoded(value: Any) -> bytes:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # A lone surrogate becomes its own JSON escape.
    return text.encode("utf-8", "backslashreplace")


def _copy(name: str, value: Any) -> Any:
    try:
        return json.loads(encoded(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"attach() takes JSON values, and '{name}' is not one: {error}") from None
