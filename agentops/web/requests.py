"""A request as pages see it, and the values in its address."""

import re

from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from access.actors import Actor
from access.errors import BadInput
from access.models import User


class Request(HttpRequest):
    user: User
    actor: Actor
    # The user in each of their workspaces.
    actors: list[Actor]
    htmx: HtmxDetails


class Ordinal:
    """The number of an event, step or version in a path. Nine digits always fit a 32-bit column."""

    regex = "[0-9]{1,9}"

    def to_python(self, value: str) -> int:
        return int(value)

    def to_url(self, value: int) -> str:
        return str(value)


class AgentName:
    """A name may hold a slash or be only dots, which no path can carry even when percent-encoded."""

    regex = "[^/]+"

    def to_python(self, value: str) -> str:
        return re.sub("~(2F|2E|7E)", lambda escaped: chr(int(escaped[1], 16)), value)

    def to_url(self, value: str) -> str:
        return re.sub(r"[/~]|^\.", lambda found: f"~{ord(found[0]):X}", value)


def query_number(request: HttpRequest, name: str) -> int | None:
    if not (text := request.GET.get(name, "").strip()):
        return None
    if not re.fullmatch(Ordinal.regex, text):
        raise BadInput(f"“{name}” must be a whole number from 0 to 999,999,999.")
    return int(text)
