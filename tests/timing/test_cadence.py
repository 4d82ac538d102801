import pytest

from tests.timing.support import local_slots, timing_of, utc_slots

SAVED = "2027-01-06 10:07"  # a Wednesday


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"every": "15m"}, ["01-06 10:15", "01-06 10:30"]),
        ({"every": "7h"}, ["01-06 14:00", "01-06 21:00", "01-07 04:00"]),
        ({"every": "hour", "at": ":05:30, :35"}, ["01-06 10:35", "01-06 11:05:30"]),
        ({"every": "15m", "at": ":20"}, ["01-06 10:20", "01-06 10:35"]),
        ({"every": "6h", "start": "2027-01-07 09:30"}, ["01-07 09:30", "01-07 15:30"]),
        ({"every": "hour", "at": ":05", "start": "2027-01-07 09:30"}, ["01-07 10:05"]),
        ({"every": "day", "at": ["9am", "15:00"]}, ["01-06 15:00", "01-07 09:00"]),
        ({"every": "3 days"}, ["01-09", "01-12"]),
        ({"every": "day", "days": "sun", "months": "feb"}, ["02-07", "02-14"]),
        ({"every": "weekday"}, ["01-07", "01-08", "01-11"]),
        ({"every": "week"}, ["01-13", "01-20"]),
        ({"every": "2 weeks", "days": "mon, sun"}, ["01-10", "01-18", "01-24"]),
        ({"every": "month"}, ["02-06", "03-06"]),
        ({"every": "month", "start": "2027-01-31"}, ["01-31", "02-28", "03-31"]),
        ({"every": "month", "days": "30, last"}, ["01-30", "01-31", "02-28", "03-30"]),
        ({"every": "month", "days": "first mon, last fri"}, ["01-29", "02-01"]),
        ({"every": "month", "days": "5th mon"}, ["03-29", "05-31"]),
        ({"every": "month", "days": "15, 3rd workday, last workday"}, ["01-15", "01-29", "02-03"]),
        ({"every": "3 months", "days": "1"}, ["04-01", "07-01"]),
        ({"every": "3 months", "months": "mar, jun"}, ["03-06", "06-06"]),
        ({"every": "year", "months": "jul, oct", "days": "4"}, ["07-04", "10-04"]),
    ],
)
def test_slots(keys, expected):
    timing = timing_of(SAVED, timezone="Asia/Kathmandu", **keys)
    assert local_slots(timing, SAVED, len(expected)) == [f"2027-{slot}" for slot in expected]


def test_a_year_from_a_leap_day_returns_to_it():
    slots = local_slots(timing_of(every="2 years", start="2028-02-29"), SAVED, 3)
    assert slots == ["2028-02-29", "2030-02-28", "2032-02-29"]


@pytest.mark.parametrize(
    ("keys", "zone", "after", "expected"),
    [
        ({"every": "day", "at": "2:30"}, "Europe/Rome", "2027-03-27T12:00Z", "03-28T01:00 03-29T00:30"),
        ({"every": "day", "at": "2:30"}, "Europe/Rome", "2027-10-30T12:00Z", "10-31T00:30 11-01T01:30"),
        ({"every": "24h"}, "Europe/Rome", "2027-03-27T12:00Z", "03-27T23:00 03-28T23:00"),
        ({"every": "day"}, "America/Sao_Paulo", "2017-10-14T12:00Z", "10-15T03:00 10-16T02:00"),
        ({"every": "day", "at": "9am"}, "Pacific/Apia", "2011-12-29T20:00Z", "12-30T10:00 12-30T19:00"),
        ({"every": "day"}, "Pacific/Apia", "2011-12-29T20:00Z", "12-30T10:00 12-31T10:00"),
    ],
)
def test_clock_changes(keys, zone, after, expected):
    slots = utc_slots(timing_of(timezone=zone, **keys), after, 2)
    assert [slot[5:16] for slot in slots] == expected.split()
