"""What each connector is given, and the ways in which it can fail."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Verdict = Literal["permanent", "passing", "in_doubt"]


@dataclass(frozen=True)
class Call:
    arguments: dict[str, Any]
    defaults: dict[str, Any]
    effect: str
    timeout_seconds: float
    inputs: dict[str, Any]
    idempotency_key: str
    # Call just before anything can take effect. It starts the tool's timeout.
    enter: Callable[[], None]
    # Takes JSON values by name, for people to see beside the result.
    attach: Callable[..., None]

    @property
    def values(self) -> dict[str, Any]:
        return self.defaults | self.arguments

    @property
    def if_unsure(self) -> Verdict:
        """For an error that may have come after the effect."""
        return "passing" if self.effect in ("read", "idempotent") else "in_doubt"


class Failure(Exception):
    """The call failed, and this process can serve another."""

    def __init__(self, message: str, verdict: Verdict = "permanent") -> None:
        super().__init__(message)
        self.verdict = verdict


class Broken(Exception):
    """This process has lost its server, and must be replaced."""


def verdict_on_status(status: int, call: Call) -> Verdict:
    if status in (408, 425, 429):
        return "passing"
    # 503 too: a proxy sends it when the server behind it hangs up in the middle of a request.
    return call.if_unsure if status >= 500 and status not in (501, 505) else "permanent"


def reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (str(error).strip() or type(error).__name__).rstrip(".")
