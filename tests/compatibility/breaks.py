"""Names what a program written against one snapshot of the interfaces would trip over in another.

What a program sends may only widen. What it receives may gain keys and choices, and loses none. Its types stay.
Beside JSON Schema's own words, a schema has `demands` (conditions in words), `position`, `is_also` and `returns`.
"""

import re

_ROLES = ("reviewer", "operator", "admin")
_LOWER, _UPPER = ("minimum", "minLength", "minItems"), ("maximum", "maxLength", "maxItems")
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def breaks(old, new):
    found = []
    for kind in old:
        if kind == "openapi":
            before, after = _operations(old[kind]), _operations(new[kind])
            comparison = _Comparison(*(it[kind].get("components", {}).get("schemas", {}) for it in (old, new)))
        else:
            before, after = ({f"{kind} {name}": schema for name, schema in it[kind].items()} for it in (old, new))
            comparison = _Comparison({}, {})
        for name, schema in before.items():
            found += comparison.of(schema, after[name], name, sent=True) if name in after else [f"{name}: removed"]
    return found


def _operations(document):
    return {
        f"{method.upper()} {re.sub('{.*?}', '{}', path)}": _operation(operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


def _operation(operation):
    in_path = (f"path part {number}" for number in range(1, 100))
    given = {next(in_path) if it["in"] == "path" else f"{it['in']} {it['name']}": it for it in operation["parameters"]}
    body = operation.get("requestBody", {})
    given |= {f"body {kind}": body | content for kind, content in body.get("content", {}).items()}
    answers = {
        f"{status} {kind}": content["schema"]
        for status, response in operation["responses"].items()
        for kind, content in response["content"].items()
    }
    role, scope = re.search(r"Needs the (\w+) role and the (\w+) scope", operation["description"]).groups()
    return {
        "properties": {name: it["schema"] for name, it in given.items()},
        "required": [name for name, it in given.items() if it.get("required")],
        "demands": [f"the {scope} scope", *(f"the {it} role" for it in _ROLES[: _ROLES.index(role) + 1])],
        "name": operation["operationId"],
        "returns": {"properties": answers},
    }


def _fits(narrow, wide):
    kinds = {narrow.get("type"), *narrow.get("is_also", ())}
    return "type" not in wide or wide["type"] in kinds or (wide["type"] == "number" and "integer" in kinds)


def _options(schema, components):
    """A union's members, each with one type."""
    if "$ref" in schema:
        return _options(components[schema["$ref"].rpartition("/")[2]], components)
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return [option for member in members for option in _options(member, components)]
    if isinstance(schema.get("type"), list):
        return [schema | {"type": kind} for kind in schema["type"]]
    if "enum" in schema:
        kinds = dict.fromkeys(type(value) for value in schema["enum"])
        return [schema | {"type": _TYPES[it], "enum": [v for v in schema["enum"] if type(v) is it]} for it in kinds]
    return [schema]


class _Comparison:
    def __init__(self, old_components, new_components):
        self._components = old_components, new_components
        # A schema can hold itself.
        self._open = set()

    def of(self, old, new, where, sent):
        if (pair := (id(old), id(new), sent)) in self._open:
            return []
        self._open.add(pair)
        found = [
            f"{where}: its {key} was {old[key]!r}, and is {new.get(key)!r}"
            for key in ("default", "position", "name")
            if sent and old.get(key) is not None and old[key] != new.get(key)
        ]
        found += [f"{where}: now needs {it}" for it in new.get("demands", ()) if it not in old.get("demands", ())]
        before, after = map(_options, (old, new), self._components)
        for one in before if sent else after:
            pairs = (
                [(one, it) for it in after if _fits(one, it)]
                if sent
                else [(it, one) for it in before if _fits(one, it)]
            )
            unmatched = f"{where}: {'no longer takes' if sent else 'can now be'} {one.get('type', 'any value')}"
            found += min((list(self._alike(*it, where, sent)) for it in pairs), key=len, default=[unmatched])
        self._open.remove(pair)
        return found

    def _alike(self, old, new, where, sent):
        if "enum" in new and "enum" in old:
            yield from (f"{where}: the choice {it!r} is removed" for it in old["enum"] if it not in new["enum"])
        elif "enum" in new and sent:
            yield f"{where}: now takes only {new['enum']}"
        yield from _limits(old, new, where, sent)
        yield from self._properties(old, new, where, sent)
        for key in ("items", "additionalProperties", "propertyNames"):
            if isinstance(before := old.get(key, {}), dict) and isinstance(after := new.get(key, {}), dict):
                yield from self.of(before, after, f"{where} > each", sent) if before or after else ()
        for pair in zip(old.get("prefixItems", ()), new.get("prefixItems", ()), strict=False):
            yield from self.of(*pair, f"{where} > each", sent)
        if "returns" in old:
            yield from self.of(old["returns"], new.get("returns", {}), f"{where} > result", sent=False)

    def _properties(self, old, new, where, sent):
        before, after = old.get("properties", {}), new.get("properties", {})
        for name, schema in before.items():
            place = f"{where} > {name}"
            yield from self.of(schema, after[name], place, sent) if name in after else [f"{place}: removed"]
        was, now = set(old.get("required", ())), set(new.get("required", ()))
        if not sent:
            yield from (f"{where} > {name}: can now be absent" for name in sorted((was - now) & set(after)))
            return
        yield from (f"{where} > {name}: newly required" for name in sorted(now - was))
        if old.get("overridden"):
            yield from (f"{where} > {name}: subclasses do not take it" for name in after if name not in before)
        if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
            yield f"{where}: now refuses other keys"


def _limits(old, new, where, sent):
    for key in ("format", "pattern"):
        if key in (new if sent else old) and old.get(key) != new.get(key):
            yield f"{where}: its {key} was {old.get(key)!r}, and is {new.get(key)!r}"
    for key in (*_LOWER, *_UPPER) if sent else ():
        if key in new and (key not in old or (new[key] > old[key] if key in _LOWER else new[key] < old[key])):
            yield f"{where}: its {key} was {old.get(key)}, and is {new[key]}"
