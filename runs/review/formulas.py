"""Recomputing a figure from the formula that the agent gives for it. Nothing is ever executed."""

import ast
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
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
# For averages and lengths of time, beside the powers of ten. Any other constant would be a number with no source.
_FACTORS = {*range(2, 13), 24, 28, 29, 30, 31, 52, 60, 360, 365, 366}
_MOST_CONSTANTS = 3
_HOW = "Use the names of earlier figures, + - * /, brackets, abs, sum, min and max."


def compute(formula: str, figures: Mapping[str, Decimal]) -> tuple[Decimal, tuple[str, ...]]:
    """The value, and the figures that went into it. Raises ValueError, saying what to change."""
    value, used = _evaluate(formula, figures)
    # Each by another amount, as a ratio would not notice the same one.
    shifted = {name: figures[name] * (Decimal("1.37") + place) + Decimal("0.71") for place, name in enumerate(used)}
    with suppress(ValueError):
        if abs(_evaluate(formula, shifted)[0] - value) > abs(value) * Decimal("1e-15"):
            return value, used
    raise ValueError("its value does not depend on its figures, so it has no source.")


def _evaluate(formula: str, figures: Mapping[str, Decimal]) -> tuple[Decimal, tuple[str, ...]]:
    used: dict[str, None] = {}
    constants = []

    def value_of(node: ast.expr, is_factor: bool = False) -> Decimal:
        match node:
            case ast.Name(id=name):
                if name not in figures:
                    raise ValueError(f"{name} is not an earlier figure. Those are: {', '.join(figures) or 'none'}.")
                used[name] = None
                return figures[name]
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                constants.append(number)
                return _constant(Decimal(str(number)), is_factor)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                # A product of constants alone could be added as any number.
                scales = isinstance(op, ast.Mult | ast.Div) and any(isinstance(n, ast.Name) for n in ast.walk(node))
                return Decimal(_OPERATORS[type(op)](value_of(left, scales), value_of(right, scales)))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return Decimal(_OPERATORS[type(op)](value_of(operand, is_factor)))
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
    if len(constants) > _MOST_CONSTANTS:
        raise ValueError(f"it has more than {_MOST_CONSTANTS} constants. Make figures of them, with citations.")
    if value.adjusted() > 17:
        raise ValueError("its value is too large to be a figure.")
    return value, tuple(used)


def _constant(number: Decimal, is_factor: bool) -> Decimal:
    """Only 0, 1 and 100 may be added or compared with, as in a rate of growth."""
    scales = number in _FACTORS or number.normalize().as_tuple().digits == (1,)
    if not (scales if is_factor else number in (0, 1, 100)):
        raise ValueError(f"{number} has no source. Make it a figure, with a citation.")
    return number
