"""What programs rely on, each part as a schema of what they send or receive. `breaks.py` compares two snapshots."""

import ast
import collections.abc
import inspect
import re
import types
import typing
from importlib import import_module

import click
from django.urls import get_resolver

from agentops.api.schema import document
from agentops.cli.main import COMMANDS, main
from runs.notifying.outbox import TOPICS
from runs.tools.child.signatures import CONTEXT_NAMES
from tests.compatibility.stored import ROOT

FILE = "interfaces.json.xz"
# What the docs offer, by module, with the types that it takes and gives. `*` is all that the module defines.
OFFERED = {
    "compaction.conversation": "Conversation",
    "compaction.epochs": "*",
    "compaction.gauge": "Gauge",
    "compaction.memory": "READING_TOOLS",
    "compaction.messages": "Copied Message Span",
    "compaction.policy": "*",
    "compaction.prices": "Price Usage",
    "compaction.replay": "Setup Tally replay",
}
# Users override their methods, and we call those.
SUBCLASSED = {"Policy"}
_VARIABLE = re.compile(r"\b(?:(?:AGENTOPS|DEEPSEEK|POSTGRES)_[A-Z0-9_<>]+|(?:DATABASE|REDIS)_[A-Z]+)\b")
_ABSTRACT = [getattr(collections.abc, name) for name in ("Iterable", "Collection", "Sequence", "Set", "Mapping")]


def snapshot():
    return {
        "openapi": document(),
        "command": commands(),
        "page": routes(get_resolver().url_patterns),
        "Python name": python_names(),
        "setting": {name: {} for name in _settings()},
        "webhook topic": {topic: {} for topic in TOPICS},
        "parameter for tools": {name: {} for name in CONTEXT_NAMES},
    }


def _object(properties, required=(), **more):
    return {"type": "object", "properties": properties, "required": list(required), **more}


def commands():
    found = command_schemas("agentops", click.Command("agentops", params=main.params))
    for name, (module, function, _) in COMMANDS.items():
        found |= command_schemas(f"agentops {name}", getattr(import_module(f"agentops.cli.{module}"), function))
    return found


def command_schemas(name, command):
    arguments = [it for it in command.params if isinstance(it, click.Argument)]
    named = {f"argument {number}": it for number, it in enumerate(arguments, 1)}
    named |= {flag: it for it in command.params if it not in arguments for flag in (*it.opts, *it.secondary_opts)}
    is_group = isinstance(command, click.Group)
    schema = _object(
        {flag: _parameter(it) for flag, it in named.items()},
        [flag for flag, it in named.items() if it.required],
        demands=["a subcommand"] * (is_group and not command.invoke_without_command),
    )
    found = {name: schema}
    for word, subcommand in command.commands.items() if is_group else ():
        found |= command_schemas(f"{name} {word}", subcommand)
    return found


def _parameter(parameter):
    kind, is_flag = parameter.type, getattr(parameter, "is_flag", False)
    demands = {
        "no value": is_flag,
        "a value": not is_flag,
        f"{parameter.nargs} values": parameter.nargs > 1,
        "to be given only once": not parameter.multiple and parameter.nargs != -1,
        "a text of a certain form": isinstance(kind, click.types.FuncParamType | click.DateTime),
        "a path that exists": isinstance(kind, click.File) or getattr(kind, "exists", False),
        "a file": not getattr(kind, "dir_okay", True),
        "a folder": not getattr(kind, "file_okay", True),
        "the exact case": getattr(kind, "case_sensitive", False),
    }
    schema = {"demands": [demand for demand, holds in demands.items() if holds]}
    if isinstance(kind, click.Choice):
        schema["enum"] = list(kind.choices)
    elif isinstance(kind, click.types.IntParamType | click.types.FloatParamType):
        schema["type"] = "integer" if isinstance(kind, click.types.IntParamType) else "number"
        bounds = {"minimum": getattr(kind, "min", None), "maximum": getattr(kind, "max", None)}
        schema |= {name: bound for name, bound in bounds.items() if bound is not None}
    if isinstance(parameter.default, str | int | float) and parameter.default:
        schema["default"] = parameter.default
    return schema


def routes(patterns, prefix="/"):
    """The names of a route's parts are no part of an address."""
    found = {}
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        if hasattr(pattern, "url_patterns"):
            found |= routes(pattern.url_patterns, route)
        elif "api/v1/" not in route:
            kinds = enumerate(re.findall(r"<(?:(\w+):)?\w+>", route), 1)
            demands = [f"the form {kind} in part {number}" for number, kind in kinds if kind not in ("", "str", "path")]
            found[re.sub(r"<.*?>", "<>", route)] = {"demands": demands}
    return found


def _settings():
    """Those that the docs name and the product reads."""
    read = set(_VARIABLE.findall((ROOT / "docker-compose.yml").read_text()))
    for path in (
        path for package in ("access", "agentops", "evidence", "runs") for path in (ROOT / package).rglob("*.py")
    ):
        if _VARIABLE.search(source := path.read_text()):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.JoinedStr):
                    read.add("".join(it.value if isinstance(it, ast.Constant) else "<NAME>" for it in node.values))
                elif isinstance(node, ast.Constant):
                    read.add(node.value)
    return sorted(
        read & {name for page in (ROOT / "docs").glob("*.md") for name in _VARIABLE.findall(page.read_text())}
    )


def python_names():
    found = {}
    for path, listed in OFFERED.items():
        module = import_module(path)
        own = [name for name, it in vars(module).items() if getattr(it, "__module__", "") == path and name[0] != "_"]
        for name in own if listed == "*" else listed.split():
            if hasattr(module, name):
                found |= python_schemas(f"{path}.{name}", getattr(module, name))
    return found


def python_schemas(name, value):
    if not inspect.isclass(value):
        return {name: _function(value) if inspect.isfunction(value) else {}}
    fields = {key: hint for key, hint in typing.get_type_hints(value).items() if key[0] != "_"}
    found = {f"{name}.{key}": {"returns": _hint(hint)} for key, hint in fields.items()}
    ours = [base for base in value.__mro__ if base.__module__.split(".")[0] == value.__module__.split(".")[0]]
    for key in {key for base in ours for key in vars(base) if key[0] != "_"} - set(fields):
        member = getattr(value, key)
        if isinstance(member, property):
            found[f"{name}.{key}"] = {"returns": _function(member.fget)["returns"]}
        else:
            found[f"{name}.{key}"] = _function(member) if inspect.isroutine(member) else {}
            found[f"{name}.{key}"]["overridden"] = value.__name__ in SUBCLASSED
    is_built_in = issubclass(value, str | Exception) or typing.Protocol in value.__bases__
    return dict(sorted(found.items())) | {name: {} if is_built_in else _function(value)}


def _function(function):
    signature, properties, required = inspect.signature(function, eval_str=True), {}, []
    for position, it in enumerate((it for it in signature.parameters.values() if it.name != "self"), 1):
        schema = properties[it.name] = _hint(it.annotation)
        schema["demands"] = ["to be given by position"] * (it.kind is it.POSITIONAL_ONLY)
        if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD):
            schema["position"] = position
        if isinstance(it.default, str | int | float):
            schema["default"] = it.default
        elif it.default is it.empty and it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD):
            required.append(it.name)
    return _object(properties, required, returns=_hint(signature.return_annotation))


def _hint(hint):
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_hint(it) for it in arguments]}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in (None, types.NoneType):
        return {"type": "null"}
    if origin in (typing.Any, object, inspect.Parameter.empty) or not inspect.isclass(origin):
        return {}
    names = {str: "string", int: "integer", float: "number", bool: "boolean"}
    wider = [*origin.__mro__[1:-1], *(it for it in _ABSTRACT if issubclass(origin, it))]
    schema = {"type": names.get(origin, origin.__name__), "is_also": [names.get(it, it.__name__) for it in wider]}
    return schema | {"prefixItems": [_hint(it) for it in arguments]}
