"""Evaluates postponed annotations, also those that `typing.get_type_hints` cannot."""

from __future__ import annotations

import ast
import builtins
import collections.abc
import datetime
import sys
import typing
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

from .failures import Unusable

# Often imported only under TYPE_CHECKING.
USUAL_NAMES: dict[str, Any] = {
    **vars(collections.abc),
    **vars(typing),
    **{kind.__name__: kind for kind in (datetime.date, datetime.datetime, datetime.time, Decimal, Path, UUID)},
    **vars(builtins),
}


class SpellOutUnions(ast.NodeTransformer):
    """Python 3.9 cannot evaluate `int | None`, and no version can evaluate `"Node" | None`."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.BitOr):
            return node
        members = ast.Tuple([node.left, node.right], ast.Load())
        return ast.Subscript(ast.Name("__union__", ast.Load()), members, ast.Load())


def evaluated(hint: Any, namespace: dict[str, Any]) -> Any:
    for _ in range(2):  # a quoted annotation that is also postponed is a string within a string
        if isinstance(hint, typing.ForwardRef):
            hint = hint.__forward_arg__
        if not isinstance(hint, str):
            break
        try:
            tree = ast.fix_missing_locations(SpellOutUnions().visit(ast.parse(hint, mode="eval")))
            hint = eval(compile(tree, "<hint>", "eval"), {**USUAL_NAMES, **namespace, "__union__": typing.Union})
        except Exception as error:
            raise Unusable(f"its type hint {hint} cannot be read ({error})") from None
    return hint


def namespace_of(owner: Any) -> dict[str, Any]:
    module = sys.modules.get(getattr(owner, "__module__", ""))
    return getattr(owner, "__globals__", vars(module) if module else {})


def field_hints(record: type) -> dict[str, Any]:
    return {
        name: evaluated(hint, namespace_of(base))
        for base in reversed(record.__mro__)
        for name, hint in getattr(base, "__annotations__", {}).items()
    }
