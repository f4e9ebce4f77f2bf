"""The parts of `agent.toml` that give an agent tools without code: each source once, and each tool that uses it."""

import os
import re
from typing import Any, get_args
from urllib.parse import urlsplit

from runs.agents import values
from runs.agents.definition import PLACEHOLDER, Approval, Input
from runs.agents.document import KeyPath
from runs.agents.offers import FOLDER_TOOLS, sql_tool
from runs.agents.parameters import read_parameters
from runs.agents.tables import Keys, Tables
from runs.agents.wording import did_you_mean, shown
from runs.connectors.declared import Files, Http, Mcp, Operation, Sql
from runs.connectors.variables import VARIABLE, has_password, names_in

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
PATH = re.compile(r"(/([A-Za-z0-9._~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2}|\{\w+\})*)*", re.ASCII)
SECRET_NAME = re.compile(r"(authorization|cookie|api[-_]?key|token|secret|password)$", re.IGNORECASE)
FROM_THE_ENVIRONMENT = 'Every reviewer can read agent.toml: write "${NAME}", and set NAME where the tools run.'


def template(value: Any) -> str:
    """No fault quotes the value, which may be a secret."""
    if not isinstance(value, str):
        raise ValueError("must be text in quotes.")
    if "${" in VARIABLE.sub("", values.text(value)):
        raise ValueError("must write an environment variable as ${NAME}, with letters, digits and _.")
    return value


def address(value: Any) -> str:
    if has_password(text := values.filled_text(template(value)).strip()):
        raise ValueError(f"holds a password. {FROM_THE_ENVIRONMENT}")
    return text


def url(value: Any) -> str:
    if not VARIABLE.match(text := address(value)):
        try:
            parts = urlsplit(VARIABLE.sub("1", text))
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"[\s{}#]", VARIABLE.sub("", text)):
            raise ValueError('must be a fixed address like "https://api.example.com/v1".')
    return text


def settings(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        raise ValueError('must be a table, as in { NAME = "${VARIABLE}" }.')
    for name, item in value.items():
        try:
            template(item)
        except ValueError as error:
            raise ValueError(f"has {shown(name)}, which {error}") from None
        if item and SECRET_NAME.search(name) and not names_in(item):
            raise ValueError(f"has {shown(name)} written out. {FROM_THE_ENVIRONMENT}")
    return value


def header_name(value: Any) -> str:
    if not HEADER_NAME.fullmatch(values.text(value)):
        raise ValueError(f"has {shown(value)}, which cannot be the name of a header.")
    return values.text(value)


def headers(value: Any) -> dict[str, str]:
    for name, item in settings(value).items():
        if not (item.isascii() and item.isprintable()):
            raise ValueError(f"has {shown(name)}, which must be one line of ASCII.")
    return {header_name(name): item.strip() for name, item in value.items()}


def server_env(value: Any) -> dict[str, str]:
    if isinstance(value, list):
        return {name: f"${{{name}}}" for name in variable_names(value)}
    return {values.variable_name(name): item for name, item in settings(value).items()}


variable_names = values.list_of(values.variable_name)
MCP_KEYS: Keys = {
    "command": address,
    "args": values.list_of(template),
    "env": server_env,
    "url": url,
    "headers": headers,
    "shared": values.flag,
    "not_secret": variable_names,
}
HTTP_KEYS: Keys = {
    "url": url,
    "headers": headers,
    "query": settings,
    "body": values.one_of(("json", "form")),
    "idempotency_header": header_name,
    "not_secret": variable_names,
}
SQL_KEYS: Keys = {
    "sqlite": address,
    "postgres": address,
    "max_rows": values.whole_number(1, 1_000_000),
    "allow_privileged": values.flag,
}
FOLDER_KEYS: Keys = {
    "path": address,
    "input": values.filled_text,
    "exclude": values.list_of(values.filled_text),
    "env": variable_names,
    "not_secret": variable_names,
}
# A kind is both a heading, [KIND.NAME], and the key by which a tool names one.
KINDS = {"mcp": MCP_KEYS, "http": HTTP_KEYS, "sql": SQL_KEYS, "folder": FOLDER_KEYS}
AGENT_KEYS: Keys = dict.fromkeys(KINDS, values.table)
TABLES = {f"[{kind}.NAME]": keys for kind, keys in KINDS.items()}
TOOL_KEYS: Keys = {
    **dict.fromkeys(KINDS, values.filled_text),
    "parameters": values.table,
    "idempotency_argument": values.filled_text,
}
EXAMPLES = {"url": '"https://api.example.com/v1"', "path": '"/srv/project"'}

# The keys of each table, by kind and name.
Sources = dict[str, dict[str, dict[str, Any]]]


def read_sources(tables: Tables, agent: dict[str, Any]) -> Sources:
    """Takes the sources out of `agent`, which has its inputs: a version keeps each with the tools that use it."""
    sources: Sources = {
        kind: {name: tables.read_named((kind, name), keys) for name in agent.pop(kind, ())}
        for kind, keys in KINDS.items()
    }
    for name, keys in sources["mcp"].items():
        _require_either(tables, ("mcp", name), keys, command=("args", "env"), url=("headers",))
    for name, keys in sources["http"].items():
        tables.require(("http", name), keys, "url")
    for name, keys in sources["sql"].items():
        _require_either(tables, ("sql", name), keys, sqlite=(), postgres=("allow_privileged",))
    for name, keys in sources["folder"].items():
        _settle_folder(tables, ("folder", name), keys, agent["inputs"])
    return sources


def _require_either(tables: Tables, path: KeyPath, keys: dict[str, Any], **choices: tuple[str, ...]) -> None:
    """Each choice comes with the keys that make sense only beside it."""
    if len(choices.keys() & keys) != 1:
        either = " or ".join(f"'{key}'" for key in choices)
        raise tables.document.fault(path, f"[{'.'.join(path)}] needs either {either}, and not both.")
    for choice, companions in choices.items():
        for key in companions:
            if key in keys and choice not in keys:
                raise tables.document.fault((*path, key), f"'{key}' goes only with '{choice}'.")


def _settle_folder(tables: Tables, path: KeyPath, keys: dict[str, Any], inputs: dict[str, Input]) -> None:
    tables.require(path, keys, "path")
    if "input" in keys:
        tables.require_known((*path, "input"), [keys["input"]], inputs, "inputs")
        named = inputs[keys["input"]]
        if named.type != "string" or not (named.required or named.default):
            cause = "the input that names a folder must be a string, and be required or have a default."
            raise tables.document.fault((*path, "input"), cause)
    if slashed := [pattern for pattern in keys.get("exclude", ()) if "/" in pattern]:
        cause = f"'exclude' matches single names at any depth, so {shown(slashed[0])} cannot hold a slash."
        raise tables.document.fault((*path, "exclude"), cause)
    # Tools run in a copy of the agent's files, and this must name the original.
    if not keys["path"].startswith(("${", "~", "/")):
        keys["path"] = os.path.normpath(tables.document.file.parent.resolve() / keys["path"])
        if not names_in(keys["path"]) and not os.path.isdir(keys["path"]):  # noqa: PTH112 (no error for a long name)
            raise tables.document.fault((*path, "path"), f"there is no folder at {keys['path']}.")


def connect_tool(tables: Tables, path: KeyPath, keys: dict[str, Any], sources: Sources) -> dict[str, Any]:
    """A tool's keys, with those of its connector turned into fields of `Tool`."""
    kinds = [key for key in keys if key == "python" or key in KINDS]
    if not kinds:
        cause = 'Add a line like python = "tools.py:function", or one of mcp, http, sql and folder.'
        raise tables.document.fault(path, f"[{'.'.join(path)}] has no source. {cause}")
    if len(kinds) > 1:
        cause = f"a tool has one source, and this has both '{kinds[0]}' and '{kinds[1]}'."
        raise tables.document.fault((*path, kinds[1]), cause)
    for key, kind in (("parameters", "http"), ("idempotency_argument", "mcp")):
        if key in keys and kind not in kinds:
            raise tables.document.fault((*path, key), f"'{key}' goes only with '{kind}'.")
    tables.require(path, keys, "effect")
    if (kind := kinds[0]) == "python":
        return keys
    name, _, detail = (part.strip() for part in keys.pop(kind).partition(":"))
    if name not in sources[kind]:
        cause = f"'{kind}' must start with the NAME of a [{kind}.NAME] table, and there is none named {shown(name)}."
        raise tables.document.fault((*path, kind), cause + did_you_mean(name, sources[kind]))
    read = {"mcp": _mcp_tool, "http": _http_tool, "sql": _sql_tool, "folder": _folder_tool}[kind]
    try:
        fields = read(tables, path, keys, {"name": name, **sources[kind][name]}, detail)
    except _Misworded as error:
        raise tables.document.fault((*path, kind), f"'{kind}' {error}") from None
    return {"python": "", **fields, **keys}


class _Misworded(Exception):
    """What follows the source's name. The message is the rest of a sentence."""


def _mcp_tool(tables: Tables, path: KeyPath, keys: dict[str, Any], source: Any, detail: str) -> dict[str, Any]:
    argument = keys.pop("idempotency_argument", None)
    if argument and keys["effect"] not in ("idempotent", "once"):
        cause = '\'idempotency_argument\' is for tools whose effect is "once" or "idempotent".'
        raise tables.document.fault((*path, "idempotency_argument"), cause)
    connector = Mcp(**source, tool=detail or path[-1], idempotency_argument=argument)
    return {"connector": connector, "takes_key": argument is not None}


def _http_tool(tables: Tables, path: KeyPath, keys: dict[str, Any], source: Any, detail: str) -> dict[str, Any]:
    method, _, target = (part.strip() for part in detail.partition(" "))
    if method not in METHODS:
        raise _Misworded(f'must look like "{source["name"]}:GET /orders/{{order}}", with {", ".join(METHODS)}.')
    if not PATH.fullmatch(target) or {".", ".."} & set(target.split("/")):
        raise _Misworded(
            "must end in a plain path that starts with /. A query goes in the tool's 'parameters' or the endpoint's"
            " 'query'."
        )
    if method in ("PUT", "PATCH", "DELETE"):
        _require_effect(tables, path, keys, f"a {method} request", "idempotent", "repeatable", "once")
    tables.require(path, keys, "description")
    names = keys.pop("parameters", {})
    if missing := [name for name in PLACEHOLDER.findall(target) if name not in names]:
        raise _Misworded(f"has {{{missing[0]}}}, which is not in 'parameters'.{did_you_mean(missing[0], names)}")
    schema, places = read_parameters(tables, (*path, "parameters"), names, method, target, source.get("query", {}))
    connector = Http(**source, method=method, path=target, parameters=places)
    return {"connector": connector, "parameters": schema, "takes_key": keys["effect"] in ("idempotent", "once")}


def _sql_tool(tables: Tables, path: KeyPath, keys: dict[str, Any], source: Any, detail: str) -> dict[str, Any]:
    if detail:
        raise _Misworded(f'must be only the name, "{source["name"]}": the model writes the query.')
    _require_effect(tables, path, keys, "a query", "read")
    connector = Sql(**source)
    description, parameters = sql_tool(connector)
    # What the author says of the data comes on top of how to query it.
    description = f"{keys.pop('description', '').strip()}\n\n{description}".strip()
    return {"connector": connector, "description": description, "parameters": parameters}


def _folder_tool(tables: Tables, path: KeyPath, keys: dict[str, Any], source: Any, detail: str) -> dict[str, Any]:
    if detail not in (operations := get_args(Operation)):
        raise _Misworded(f'must look like "{source["name"]}:read", with one of {", ".join(operations)}.')
    effects = ("repeatable", "once") if detail in ("write", "edit", "run") else ("read",)
    _require_effect(tables, path, keys, f"'{detail}'", *effects)
    description, parameters = FOLDER_TOOLS[detail]
    fields = {"connector": Files(**source, operation=detail), "description": description, "parameters": parameters}  # type: ignore[arg-type]
    return fields | ({"approval": Approval(preview="Run: {command}")} if detail == "run" else {})


def _require_effect(tables: Tables, path: KeyPath, keys: dict[str, Any], what: str, *effects: str) -> None:
    if keys["effect"] not in effects:
        allowed = " or ".join(f'"{effect}"' for effect in effects)
        raise tables.document.fault((*path, "effect"), f"the effect of {what} must be {allowed}.")
