"""The run that the log's lines are about. Settings import this, before any model exists."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
logged_run = ContextVar("logged_run", default="")


@contextmanager
def about_run(run_id: str) -> Iterator[None]:
    token = logged_run.set(run_id)
    try:
        yield
    finally:
        logged_run.reset(token)


def about_this_run(work: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """For work on another thread."""
    return about_run(logged_run.get())(work)
