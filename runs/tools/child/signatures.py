"""A function as a tool: what the model is told about it, and how the model's arguments reach it."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

from . import docstrings
from .failures import Unusable
from .hints import namespace_of
from .shapes import NO_DEFAULT, Shape, record, shape_of, with_default

CONTEXT_NAMES = ("run_id", "run_inputs", "idempotency_key", "run_deliverable", "attach")
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)

Bound = tuple[list[Any], dict[str, Any]]


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    options: dict[str, Any] = {}
    if sys.version_info >= (3, 14):
        import annotationlib

        options["annotation_format"] = annotationlib.Format.FORWARDREF
    return list(inspect.signature(function, **options).parameters.values())


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.parameters = parameters_of(function)
        original = inspect.unwrap(getattr(function, "func", function))  # through a partial and decorators
        self.description, notes = docstrings.parse(inspect.getdoc(original) or "")
        asked = [p for p in self.parameters if p.kind not in VARIADIC and p.name not in CONTEXT_NAMES]
        fields = {p.name: argument_shape(original, p, notes.get(p.name)) for p in asked}
        self.schema, self.convert = record(fields, [p.name for p in asked if p.default is NO_DEFAULT])
        self.defaults = {p.name: p.default for p in asked if p.default is not NO_DEFAULT}

    def bind(self, function: Callable[..., Any], arguments: dict[str, Any], context: dict[str, Any]) -> Bound:
        """The arguments for the tool itself, or those of them that its check names."""
        values = {**self.defaults, **self.convert(arguments)}
        if function is self.function:
            return bound(self.parameters, {**values, **context}, {})
        return bound(parameters_of(function), {**values, **context}, values)


def bind_as_sent(check: Callable[..., Any], arguments: dict[str, Any], context: dict[str, Any]) -> Bound:
    """For the check of a connector's tool, whose arguments stay JSON values. One that was left out is None."""
    parameters = parameters_of(check)
    absent = {parameter.name: None for parameter in parameters if parameter.default is NO_DEFAULT}
    return bound(parameters, {**absent, **arguments, **context}, arguments)


def bound(parameters: list[inspect.Parameter], values: dict[str, Any], for_kwargs: dict[str, Any]) -> Bound:
    positional: list[Any] = []
    named: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.kind is parameter.VAR_KEYWORD:
            named = {**for_kwargs, **named}
        elif parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(values.get(parameter.name, parameter.default))
        elif parameter.name in values and parameter.kind not in VARIADIC:
            named[parameter.name] = values[parameter.name]
    return positional, named


def require_fit(check: Callable[..., Any], arguments: list[str]) -> None:
    known = [*arguments, *CONTEXT_NAMES]
    for parameter in parameters_of(check):
        if parameter.name not in known and parameter.kind not in VARIADIC and parameter.default is NO_DEFAULT:
            raise Unusable(f"the check asks for '{parameter.name}', but can only have {', '.join(known)}.", check)


def argument_shape(function: Callable[..., Any], parameter: inspect.Parameter, note: str | None) -> Shape:
    if parameter.name == "retry_reason":
        raise Unusable("the parameter name 'retry_reason' is reserved for the engine. Rename it.", function)
    try:
        shape = with_default(shape_of(parameter.annotation, namespace_of(function)), parameter.default)
    except Unusable as error:
        raise Unusable(f"parameter '{parameter.name}': {error}.", function) from None
    if note and "description" not in shape.schema:
        return Shape({**shape.schema, "description": note}, shape.convert)
    return shape
