"""Recomputing a figure from the formula that the agent gives for it. Nothing is ever executed."""

import ast
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

MAX_FORMULA_CHARACTERS = 500
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[[list[Decimal]], Decimal]] = {
    "sum": lambda values: sum(values, Decimal(0)),
    "min": min,
    "max": max,
}
# Enough for averages, months and days. Any other constant would be a number with no source.
_LARGEST_PLAIN_CONSTANT = 366
_HOW = "Use the names of earlier figures, + - * /, brackets, abs, sum, min and max."


def compute(formula: str, figures: Mapping[str, Decimal]) -> tuple[Decimal, tuple[str, ...]]:
    """The value, and the figures that went into it. Raises ValueError, saying what to change."""
    used: dict[str, None] = {}

    def value_of(node: ast.expr) -> Decimal:
        match node:
            case ast.Name(id=name):
                if name not in figures:
                    raise ValueError(f"{name} is not an earlier figure. Those are: {', '.join(figures) or 'none'}.")
                used[name] = None
                return figures[name]
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return _constant(Decimal(str(number)))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return Decimal(_OPERATORS[type(op)](value_of(left), value_of(right)))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return Decimal(_OPERATORS[type(op)](value_of(operand)))
            case ast.Call(ast.Name(id="abs"), [argument], []):
                return abs(value_of(argument))
            case ast.Call(ast.Name(id=name), [_, *_] as arguments, []) if name in _FUNCTIONS:
                return _FUNCTIONS[name]([value_of(argument) for argument in arguments])
        raise ValueError(f"it has something that cannot be computed. {_HOW}")

    if len(formula) > MAX_FORMULA_CHARACTERS:
        raise ValueError(f"it has over {MAX_FORMULA_CHARACTERS} characters. Split it into several figures.")
    try:
        value = value_of(ast.parse(formula.strip().replace("\0", "?"), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"it cannot be read. {_HOW}") from None
    except ArithmeticError:
        raise ValueError("it divides by zero, or overflows.") from None
    if not used:
        raise ValueError("it names no figure, so its value has no source.")
    if value.adjusted() > 17:
        raise ValueError("its value is too large to be a figure.")
    return value, tuple(used)


def _constant(number: Decimal) -> Decimal:
    plain = number.is_finite() and number == int(number) and number <= _LARGEST_PLAIN_CONSTANT
    if not plain and number.normalize().as_tuple().digits != (1,):
        raise ValueError(f"{number} has no source. Make it a figure, with a citation.")
    return number
