from collections import Counter
from pathlib import Path

import pytest

SHEETS = sorted((Path(__file__).parents[2] / "static").glob("*.css"))


@pytest.mark.parametrize("sheet", SHEETS, ids=lambda sheet: sheet.name)
def test_no_rule_is_written_twice(sheet):
    """Browsers say nothing of a stray rule, and one inside another can spoil the lines after it."""
    rules = Counter(line for line in sheet.read_text().splitlines() if line.endswith("; }") and line[0] != " ")
    assert [rule for rule, times in rules.items() if times > 1] == []
