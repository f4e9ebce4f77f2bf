from datetime import datetime
from decimal import Decimal

import pytest

from compaction.prices import Price, Usage, price_at, read_usage


@pytest.mark.parametrize(
    "cached",
    [
        {"prompt_cache_hit_tokens": 21_600, "prompt_cache_miss_tokens": 14_500},
        {"prompt_tokens_details": {"cached_tokens": 21_600}},
        {"prompt_cache_hit_tokens": 21_600, "prompt_tokens_details": {"cached_tokens": 21_600}},
    ],
)
def test_cached_tokens_are_counted_once_whichever_field_reports_them(cached):
    usage = read_usage({"prompt_tokens": 36_100, "completion_tokens": 1200, **cached})

    assert Price(Decimal("0.003625"), Decimal("0.435"), Decimal("0.87")).cost(usage) == Decimal("0.0074298")


@pytest.mark.parametrize(
    "reported", [None, [], {}, {"prompt_tokens": "9"}, {"prompt_tokens": -1}, {"prompt_tokens": 10**30}]
)
def test_nonsense_is_no_usage(reported):
    assert read_usage(reported) is None


@pytest.mark.parametrize(
    ("moment", "dollars"),
    [
        ("2026-12-21T00:59:59Z", "0.15"),
        ("2026-12-21T01:00:00Z", "0.30"),
        ("2026-12-21T04:00:00Z", "0.15"),
        ("2026-12-21T17:59:00+08:00", "0.30"),
        ("2026-12-21T10:00:00Z", "0.15"),
        ("2026-12-19T02:00:00Z", "0.15"),
        ("2026-10-01T02:00:00Z", "0.15"),
    ],
)
def test_off_peak_hours_weekends_and_holidays_cost_half(moment, dollars):
    assert price_at("deepseek-v4-flash", datetime.fromisoformat(moment)).cost(Usage(1_000_000)) == Decimal(dollars)


def test_an_unknown_model_or_a_date_before_the_table_has_no_price():
    assert price_at("gpt-4", datetime.fromisoformat("2026-12-21T01:00:00Z")) is None
    assert price_at("deepseek-flash", datetime.fromisoformat("2026-01-01T01:00:00Z")) is None
