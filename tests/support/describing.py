"""Tools' schemas, learnt once for each piece of code and not again in every test that deploys it."""

import copy

from runs.agents.schemas import describe_tools

_known = {}


def describe_once(document, definition, files):
    """A fault is never remembered, and neither is what may depend on more than the folder."""
    if definition.env or definition.interpreter or not all(tool.python for tool in definition.tools.values()):
        return describe_tools(document, definition, files)
    code = sorted((path, content) for path, content in files.items() if path != "agent.toml")
    key = (repr(definition.tools), *code)
    if key not in _known:
        _known[key] = describe_tools(document, definition, files)
    return copy.deepcopy(_known[key])
