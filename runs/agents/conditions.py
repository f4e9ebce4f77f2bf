"""When a call needs approval: a comparison of one argument with a value, such as `amount > 1000`."""

import json
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_CONDITION = re.compile(r"""\s*(\w+)\s*(>=|<=|==|!=|>|<)\s*(-?\d+(?:\.\d+)?|true|false|"[^"\\]*"|'[^']*')\s*""")


@dataclass(frozen=True)
class Condition:
    argument: str
    comparison: str
    value: Decimal | bool | str

    def holds(self, arguments: Mapping[str, Any]) -> bool:
        """True too for an argument that is missing or of another type: in doubt, a person is asked."""
        given = arguments.get(self.argument)
        if isinstance(given, int | float) and not isinstance(given, bool):
            given = Decimal(str(given))
        return type(given) is not type(self.value) or _OPERATORS[self.comparison](given, self.value)


def parse_condition(text: str) -> Condition:
    """Raises ValueError."""
    if not (match := _CONDITION.fullmatch(text)):
        raise ValueError("""must compare an argument with a value, as in "amount > 1000" or "currency != 'EUR'".""")
    argument, comparison, written = match.groups()
    if written[0] in "'\"" or written in ("true", "false"):
        if comparison not in ("==", "!="):
            raise ValueError("can compare text, true and false only with == or !=.")
        return Condition(argument, comparison, written[1:-1] if written[0] in "'\"" else json.loads(written))
    return Condition(argument, comparison, Decimal(written))
