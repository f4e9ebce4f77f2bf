from decimal import Decimal

import pytest

from runs.insights.matching import Value, Words


def found(finder, content):
    content = content.encode()
    return (span := finder.find(content)) and content[span[0] : span[1]].decode()


@pytest.mark.parametrize(
    ("value", "content", "expected"),
    [
        (Decimal(72), "172 720 -72 0.72 72.5 A-72", None),
        (Decimal(72), '{"id":72}', "72"),
        (Decimal("1250.50"), "due: $1,250.5.", "1,250.5"),
        (Decimal(250), "owes 1,250 now", None),
        (Decimal(250), "a,1,250,b", "250"),
        (Decimal(100), "100.00", "100.00"),
        ("INV-1", "INV-1-B INV-12 inv-1", None),
        ("Müller", '"a\\nM\\u00fcller"', "M\\u00fcller"),
        ('a "b"', 'x a \\\\\\"b\\\\\\"', 'a \\\\\\"b\\\\\\"'),
    ],
)
def test_a_value_is_found_whole_and_exactly(value, content, expected):
    assert found(Value(value), content) == expected


@pytest.mark.parametrize(
    ("words", "content", "expected"),
    [
        ("72", "172 720 0.72 72.5 x72", None),
        ("72", "/accounts/ACC-72.", "72"),
        ("account", "account_id", "account"),
        ("net  ÜBER", "NET\\n\\u00fcber", "NET\\n\\u00fcber"),
        ("降级", "客户降级了", "降级"),
        ('say "a.b"', 'say \\"a.b\\" say "axb"', 'say \\"a.b\\"'),
        ("C:\\tmp", '"c:\\\\tmp"', "c:\\\\tmp"),
    ],
)
def test_words_ignore_case_spacing_and_escapes_but_are_never_part_of_a_word(words, content, expected):
    assert found(Words(words), content) == expected
