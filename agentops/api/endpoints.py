"""The list of the API's operations. Routing, checks of input, the OpenAPI schema and its page all come from it.

An operation is a typed function. It takes the `actor`, the values in its path, and any of a `query` and a `body` (each
a Struct), the `request`, and the `key` that makes a repeat harmless. What it returns is sent as JSON.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from access.models import Role

PREFIX = "/api/v1/"
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Endpoint:
    method: str
    # As OpenAPI writes it, after the prefix: runs/{run}/pause/.
    path: str
    function: Callable[..., Any]
    role: Role
    scope: str
    status: int
    # The media types of a body or an answer that is not JSON.
    takes: str
    gives: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.function.__name__.strip("_")

    @property
    def area(self) -> str:
        return self.function.__module__.rpartition(".")[2]

    @property
    def words(self) -> tuple[str, str]:
        """A summary, and any more that there is to say."""
        summary, _, more = (inspect.getdoc(self.function) or "").partition("\n\n")
        return " ".join(summary.split()), " ".join(more.split())

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @property
    def path_names(self) -> list[str]:
        return re.findall(r"\{(\w+)\}", self.path)

    @property
    def route(self) -> str:
        """As Django writes it."""

        def converter(found: re.Match[str]) -> str:
            kind = "ordinal" if self.types[found[1]] is int else "agent" if found[1] == "agent" else "str"
            return f"<{kind}:{found[1]}>"

        return re.sub(r"\{(\w+)\}", converter, self.path)


ENDPOINTS: list[Endpoint] = []


def endpoint(
    operation: str, role: Role, *, scope: str = "", status: int = 200, takes: str = "", gives: tuple[str, ...] = ()
) -> Callable[[Function], Function]:
    """`role` is the least that may call it. The function that it calls may ask for more, such as an item's owner."""
    method, path = operation.split()

    def register(function: Function) -> Function:
        needed = scope or ("read" if method == "GET" else "write")
        ENDPOINTS.append(Endpoint(method, path, function, role, needed, status, takes, gives))
        return function

    return register
