"""A span as a plain record, however it arrived."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Span:
    trace_id: str
    span_id: str
    # Empty for a root.
    parent_id: str = ""
    name: str = ""
    start_ns: int = 0
    end_ns: int = 0
    attributes: Mapping[str, Any] = field(default_factory=dict)
    failed: bool = False
    # The name and the attributes of each.
    events: Sequence[tuple[str, Mapping[str, Any]]] = ()

    def first(self, *keys: str) -> Any:
        return next((value for key in keys if (value := self.attributes.get(key)) not in (None, "")), None)
