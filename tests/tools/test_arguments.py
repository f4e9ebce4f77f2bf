import pytest

from access.errors import BadInput
from runs.tools.arguments import normalised, parse_arguments

CODE = """
import dataclasses, datetime, typing
from decimal import Decimal

@dataclasses.dataclass
class Line:
    item: str
    count: int = 1

def pay(amount: Decimal, currency: typing.Literal["EUR", "USD"] = "EUR", day: datetime.date = None,
        at: datetime.datetime = None, lines: list[typing.Union[Line, int]] = (), tags: set[str] = None,
        extra=1, idempotency_key=""): ...
def ping(): ...
"""


@pytest.fixture(scope="module")
def tools(make_agent):
    return make_agent(CODE).tools


def key(tool, members):
    return normalised(tool, parse_arguments(tool, f"{{{members}}}"))


def test_empty_text_means_no_arguments(tools):
    assert parse_arguments(tools["ping"], " ") == {}


def test_a_retry_reason_passes_through(tools):
    assert parse_arguments(tools["ping"], '{"retry_reason": "fixed"}') == {"retry_reason": "fixed"}


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ('{"amount": 1', "not valid JSON"),
        ("[1]", "one JSON object"),
        ("{}", "'amount' is a required property"),
        ('{"amount": NaN}', "finite"),
        ('{"amount": 1e999}', "finite"),
        ('{"amount": 1, "amount": 2}', "'amount' twice"),
        ('{"amount": 1, "idempotency_key": "x"}', "unknown 'idempotency_key' (known: amount, "),
        ('{"amount": 1, "retry_reason": 2}', "retry_reason must be a string"),
        ('{"amount": 1, "day": "20260701"}', "YYYY-MM-DD"),
        ('{"amount": 1, "currency": "GBP"}', "currency: 'GBP' is not one of"),
        ('{"amount": 1, "lines": [{"item": 5}]}', "lines.0.item: 5 is not of type 'string'"),
        pytest.param('{"amount": "' + "x" * 10**5 + '"}', "is not of type 'number'", id="long text"),
        pytest.param('{"amount": ' + "1" * 10**4 + "}", "too many digits", id="long number"),
        pytest.param('{"extra": ' + "[" * 40 + "]" * 40 + "}", "nested", id="deep"),
        pytest.param("[" * 10**5, "nested", id="very deep"),
    ],
)
def test_bad_arguments_get_a_short_correction(tools, raw, words):
    with pytest.raises(BadInput) as caught:
        parse_arguments(tools["pay"], raw)
    assert words in str(caught.value)
    assert len(str(caught.value)) < 200


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('"amount": 10, "currency": "USD"', '"currency": "USD", "amount": 10.0'),
        ('"amount": 10', '"amount": 1e1, "currency": "EUR", "day": null, "retry_reason": "again"'),
        ('"amount": 0, "lines": [{"item": "a"}]', '"amount": -0.0, "lines": [{"count": 1.0, "item": "a"}]'),
        ('"amount": 1, "tags": ["a", "b"]', '"amount": 1, "tags": ["b", "a"]'),
        ('"amount": 1, "at": "2026-07-01T10:00:00Z"', '"amount": 1, "at": "2026-07-01T12:00+02:00"'),
    ],
)
def test_the_same_call_has_one_key(tools, one, other):
    assert key(tools["pay"], one) == key(tools["pay"], other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('"amount": 9007199254740993', '"amount": 9007199254740992'),
        ('"amount": 1', '"amount": 1, "extra": true'),
        ('"amount": 1', '"amount": 1, "extra": "1"'),
        ('"amount": 1, "lines": [1, 2]', '"amount": 1, "lines": [2, 1]'),
    ],
)
def test_different_calls_have_different_keys(tools, one, other):
    assert key(tools["pay"], one) != key(tools["pay"], other)


def test_the_key_keeps_the_form_that_stored_ledgers_rely_on(tools):
    members = r'"extra": ["é\ud800", null], "currency": "EUR", "amount": 1.50'
    assert key(tools["pay"], members) == rb'{"amount":1.5,"extra":["\u00e9\ud800",null]}'
