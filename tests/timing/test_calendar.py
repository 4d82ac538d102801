import sys

import pytest

from recur.errors import ErrorCode, Invalid
from recur.model.codec import from_json
from recur.model.timing import Calendar, Timing
from recur.structs import replace
from recur.timing.calendar import (
    holidays_version,
    merge_calendars,
    open_days,
    read_code,
    read_exclusion,
    read_holidays,
)
from recur.timing.timeline import timeline
from tests.timing.support import at, local_slots, timing_of


def days_by_year(timing, first_year, years):
    days = [int(slot[8:10]) for slot in local_slots(timing, f"{first_year - 1}-12-31 23:59", 12 * years)]
    return [days[index : index + 12] for index in range(0, len(days), 12)]


def test_slots_that_all_move_cost_one_long_search_and_not_one_each():
    timing = timing_of(cron="0 3 * * sun", exclude="sat sun 2031-01-01", shift="next")
    days_asked = open_days(timing.exclude).first.cache_info
    assert local_slots(timing, "2027-01-01", 2) == ["2027-01-04 03:00", "2027-01-11 03:00"]
    before = days_asked()
    assert len(local_slots(timing, "2027-01-12", 20)) == 20
    assert days_asked().misses - before.misses < 1000


def test_italian_payroll():
    timing = timing_of(
        every="month", days="27", timezone="Europe/Rome", exclude="sat sun", holidays="IT", shift="previous"
    )
    assert days_by_year(timing, 2025, 3) == [
        [27, 27, 27, 24, 27, 27, 25, 27, 26, 27, 27, 24],
        [27, 27, 27, 27, 27, 26, 27, 27, 25, 27, 27, 24],
        [27, 26, 26, 27, 27, 25, 27, 27, 27, 27, 26, 27],
    ]


def test_third_trading_day_in_new_york():
    timing = timing_of(every="month", days="3rd workday", exclude="weekend", holidays="NYSE")
    assert days_by_year(timing, 2025, 3) == [
        [6, 5, 5, 3, 5, 4, 3, 5, 4, 3, 5, 3],
        [6, 4, 4, 6, 5, 3, 6, 5, 3, 5, 4, 3],
        [6, 3, 3, 5, 5, 3, 6, 4, 3, 5, 3, 3],
    ]


def test_last_workday_in_england():
    timing = timing_of(every="month", days="last workday", exclude="sat-sun", holidays="GB-ENG")
    assert days_by_year(timing, 2024, 4) == [
        [31, 29, 28, 30, 31, 28, 31, 30, 30, 31, 29, 31],
        [31, 28, 31, 30, 30, 30, 31, 29, 30, 31, 28, 31],
        [30, 27, 31, 30, 29, 30, 31, 28, 30, 30, 30, 31],
        [29, 26, 31, 30, 28, 30, 30, 31, 30, 29, 30, 31],
    ]


FORTNIGHT = "2027-08-09..2027-08-22"


@pytest.mark.parametrize(
    ("keys", "after", "expected"),
    [
        ({"every": "1s", "exclude": FORTNIGHT}, "08-08 23:59:59", ["08-23", "08-23 00:00:01"]),
        ({"cron": "* * * * * *", "exclude": FORTNIGHT}, "08-08 23:59:59", ["08-23"]),
        ({"rrule": "FREQ=SECONDLY", "exclude": FORTNIGHT, "shift": "next"}, "08-08 23:59:59", ["08-23"]),
        ({"every": "1s", "exclude": FORTNIGHT, "shift": "previous"}, "08-08 23:59:59", ["08-23"]),
        ({"every": "day", "exclude": "weekend", "shift": "next"}, "01-08", ["01-11", "01-12"]),
        ({"cron": "0 9 * * SAT", "exclude": "weekend", "shift": "next"}, "01-11", ["01-11 09:00"]),
        ({"cron": "0 9 1 5 *", "exclude": "weekend", "shift": "previous"}, "01-01", ["04-30 09:00"]),
        ({"cron": "30 2 * * *", "exclude": "sun", "shift": "next"}, "03-28", ["03-29 02:30", "03-30 02:30"]),
        ({"cron": "30 2 * * MON", "exclude": "mon", "shift": "previous"}, "03-27", ["03-28 03:00"]),
        ({"every": "36h", "exclude": "sat", "shift": "previous"}, "01-01", ["01-01 12:00", "01-04"]),
    ],
)
def test_exclude_and_shift(keys, after, expected):
    timing = timing_of(timezone="Europe/Rome", **keys)
    assert local_slots(timing, f"2027-{after}", len(expected)) == [f"2027-{slot}" for slot in expected]


@pytest.mark.parametrize("shift", ["next", "previous"])
def test_a_calendar_that_closes_for_good_ends_the_slots(shift):
    timing = timing_of(every="1s", exclude="2027-02-01..9999-12-31", shift=shift)
    assert local_slots(timing, "2027-01-31 23:59:58", 3) == ["2027-01-31 23:59:59"]


def test_a_providers_answers_are_bounded_and_shifted():
    timing = timing_of(provider="a:b", exclude="sun", shift="next", start="2027-01-02", until="2027-01-05")
    answers = tuple(at(f"2027-01-0{day} 0{day}:00") for day in (1, 2, 3, 4, 6))
    slots = local_slots(replace(timing, provided=answers), "2026-01-01", 9)
    assert slots == ["2027-01-02 02:00", "2027-01-04 03:00", "2027-01-04 04:00"]


def test_calendars_merge():
    texts = ["Sun", "fri - sat", "2027-01-03", "2027-01-01 .. 2027-01-02", "2027-3-1"]
    assert merge_calendars([*map(read_exclusion, texts), read_holidays("no")]) == from_json(
        Calendar,
        {
            "weekdays": [4, 5, 6],
            "dates": [["2027-01-01", "2027-01-03"], ["2027-03-01", "2027-03-01"]],
            "holidays": ["NO"],
            "holidays_version": holidays_version(),
        },
    )


@pytest.mark.parametrize(("text", "code"), [(" ita ", "IT"), ("uk-england", "GB-ENG"), ("nyse", "NYSE")])
def test_holiday_codes(text, code):
    assert read_holidays(text).holidays == (code,)


@pytest.mark.parametrize(
    ("read", "text", "words"),
    [
        (read_exclusion, "2027-02-01..2027-01-01", "ends before"),
        (read_exclusion, "24/12/2027", "ambiguous"),
        (read_exclusion, "satruday", "Saturday"),
        (read_holidays, "Italy", "did you mean IT"),
        (read_holidays, "GB-XX", "ENG"),
        (read_holidays, "utils", "no holidays"),
    ],
)
def test_refused(read, text, words):
    with pytest.raises(Invalid, match=words):
        read(text)


def test_holidays_without_the_extra(monkeypatch):
    read_code.cache_clear()
    monkeypatch.setitem(sys.modules, "holidays", None)
    with pytest.raises(Invalid, match="`holidays` extra"):
        read_holidays("IT")
    with pytest.raises(Invalid) as raised:
        timeline(Timing(every="day", exclude=Calendar(holidays=("SM",))))
    assert raised.value.code is ErrorCode.MISSING_EXTRA
