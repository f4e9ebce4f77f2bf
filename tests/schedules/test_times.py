from itertools import islice

import pytest

from access.errors import BadInput
from runs.schedules.computed import COMPUTED, computed_values
from runs.schedules.times import checked_cron, checked_zone, due_times, in_words, local, next_time, read_time
from tests.schedules.conftest import ms

BERLIN = "Europe/Berlin"


@pytest.mark.parametrize(
    ("cron", "zone", "after", "expected"),
    [
        # Clocks go forward: a time in the gap is due at its end, once.
        ("30 2 * * *", BERLIN, "2030-03-30 00:00", ["30 02:30 +0100", "31 03:00 +0200", "01 02:30 +0200"]),
        ("0,30 2,3 * * *", BERLIN, "2030-03-31 00:00", ["31 03:00 +0200", "31 03:30 +0200", "01 02:00 +0200"]),
        ("30 * * * *", BERLIN, "2030-03-31 00:00", ["31 01:30 +0100", "31 03:30 +0200", "31 04:30 +0200"]),
        ("0 0 * * *", "America/Santiago", "2030-09-07 00:00", ["07 00:00 -0400", "08 01:00 -0300", "09 00:00 -0300"]),
        # Clocks go back: a fixed time is due once, also when asked from within the repeat; an hourly one goes on.
        ("30 2 * * *", BERLIN, "2030-10-26 12:00", ["27 02:30 +0200", "28 02:30 +0100", "29 02:30 +0100"]),
        ("30 2 * * *", BERLIN, "2030-10-27 01:10", ["28 02:30 +0100", "29 02:30 +0100", "30 02:30 +0100"]),
        ("30 * * * *", BERLIN, "2030-10-27 00:00", ["27 02:30 +0200", "27 02:30 +0100", "27 03:30 +0100"]),
        ("0 9 L * *", "Asia/Kathmandu", "2032-01-31 04:00", ["29 09:00 +0545", "31 09:00 +0545", "30 09:00 +0545"]),
    ],
)
def test_due_times_where_clocks_change(cron, zone, after, expected):
    times = list(islice(due_times(cron, zone, ms(after)), 3))
    assert [f"{local(due, zone):%d %H:%M %z}" for due in times] == expected
    assert [next_time(cron, zone, due) for due in times[:2]] == times[1:]


@pytest.mark.parametrize(
    ("cron", "message"),
    [
        ("", "five fields"),
        ("* * * * * *", "five fields"),
        ("@reboot", "five fields"),
        ("61 * * * *", "bad minute"),
        ("*/0 * * * *", "bad minute"),
        ("0 0 30 2 *", "bad day-of-month"),
        ("0 0 * * \0", "bad day-of-week"),
        ("0 0 */20 * 1#2", "never due"),
        ("1," * 200 + "1 * * * *", "the most is 200"),
    ],
)
def test_a_bad_cron_expression_is_explained(cron, message):
    with pytest.raises(BadInput, match=message):
        checked_cron(cron)


def test_what_is_typed_is_read_kindly():
    assert (checked_cron(" @Monthly "), checked_zone("europe/berlin")) == ("0 0 1 * *", BERLIN)
    assert in_words("0 6 1 * *") == "At 06:00 on the first day of every month"
    assert read_time("2030-07-01", BERLIN) == read_time("2030-06-30T22:00Z", "Asia/Tokyo") == ms("2030-06-30 22:00")
    for zone, hint in (("new york", "America/New_York"), ("../etc/passwd", "no time zone"), ("localtime", "no time")):
        with pytest.raises(BadInput, match=hint):
            checked_zone(zone)
    for text in ("01/02/2030", "0001-01-01", "2030-02-30"):
        with pytest.raises(BadInput, match="YYYY-MM-DD"):
            read_time(text, BERLIN)


def test_inputs_are_computed_in_the_schedules_zone():
    """It is still the old year in UTC."""
    assert computed_values({kind: kind for kind in COMPUTED}, "Pacific/Auckland", ms("2026-12-31 11:30")) == {
        "today": "2027-01-01",
        "yesterday": "2026-12-31",
        "this_week": "2026-W53",
        "previous_week": "2026-W52",
        "previous_week_start": "2026-12-21",
        "previous_week_end": "2026-12-27",
        "this_month": "2027-01",
        "this_month_start": "2027-01-01",
        "previous_month": "2026-12",
        "previous_month_start": "2026-12-01",
        "previous_month_end": "2026-12-31",
        "previous_quarter": "2026-Q4",
        "this_year": "2027",
        "previous_year": "2026",
        "scheduled_time": "2027-01-01T00:30:00+13:00",
    }
