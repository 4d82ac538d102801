import random
from datetime import datetime, timedelta
from itertools import islice

import pytest
from dateutil.rrule import rrulestr

from tests.timing.support import at, local_slots, slots_after, timing_of, utc_slots


@pytest.mark.parametrize(
    ("rule", "start", "expected"),
    [
        ("FREQ=MONTHLY", "2014-12-31", ["2014-12-31", "2015-01-31", "2015-03-31", "2015-05-31"]),
        ("FREQ=YEARLY;BYDAY=53FR", "2027-01-01", ["2027-12-31", "2032-12-31"]),
        # What dateutil gets wrong.
        ("FREQ=WEEKLY;BYDAY=MO,WE,FR;BYSETPOS=1", "2027-01-06", ["2027-01-11", "2027-01-18"]),
        ("FREQ=MONTHLY;BYDAY=MO,2TU", "2027-01-01", ["2027-01-04", "2027-01-11", "2027-01-12"]),
    ],
)
def test_slots(rule, start, expected):
    assert local_slots(timing_of(rrule=rule, start=start), "2000-01-01", len(expected)) == expected


def test_an_old_anchor_is_not_walked_from():
    timing = timing_of(rrule="FREQ=SECONDLY;INTERVAL=7;BYDAY=FR", start="1970-01-01")
    expected = -(-at("2027-01-08") // 7) * 7
    assert slots_after(timing, at("2027-01-02"), 1) == [expected]


def test_parts_left_out_come_from_the_moment_of_saving():
    timing = timing_of("2027-01-05 10:20:30", rrule="FREQ=WEEKLY;INTERVAL=2", timezone="Asia/Tokyo")
    assert local_slots(timing, "2026-12-20", 2) == ["2026-12-22 10:20:30", "2027-01-05 10:20:30"]


def test_a_phase_that_never_matches_ends_the_search():
    timing = timing_of("2027-01-01", rrule="FREQ=SECONDLY;INTERVAL=2;BYSECOND=1")
    assert slots_after(timing, at("2027-01-01"), 1) == []


NEW_YORK, LORD_HOWE = "America/New_York", "Australia/Lord_Howe"


@pytest.mark.parametrize(
    ("rule", "zone", "after", "expected"),
    [
        ("DAILY;BYHOUR=2;BYMINUTE=30", NEW_YORK, "2026-03-08T00:00Z", "07:30 06:30"),
        ("DAILY;BYHOUR=2,3;BYMINUTE=15,45", NEW_YORK, "2026-03-08T00:00Z", "07:15 07:45 06:15"),
        ("DAILY;BYHOUR=1;BYMINUTE=30", NEW_YORK, "2026-11-01T00:00Z", "05:30 06:30"),
        ("HOURLY", NEW_YORK, "2026-11-01T04:30Z", "05:00 06:00 07:00"),
        ("HOURLY;INTERVAL=2", NEW_YORK, "2026-03-08T04:30Z", "05:00 07:00 09:00"),
        ("HOURLY;BYHOUR=1", NEW_YORK, "2026-11-01T00:00Z", "05:00 06:00 06:00"),
        ("HOURLY;BYHOUR=2", NEW_YORK, "2026-03-08T00:00Z", "06:00"),
        ("MINUTELY;INTERVAL=45", NEW_YORK, "2026-11-01T05:00Z", "05:45 06:30 07:15"),
        ("MINUTELY;INTERVAL=30;BYHOUR=1", NEW_YORK, "2026-11-01T00:00Z", "05:00 05:30 06:00 06:30"),
        ("HOURLY", LORD_HOWE, "2026-04-04T13:30Z", "14:00 15:00 16:00"),
        ("HOURLY;BYMINUTE=0", LORD_HOWE, "2026-04-04T13:30Z", "14:00 15:30 16:30"),
    ],
)
def test_clock_changes(rule, zone, after, expected):
    timing = timing_of(rrule=f"FREQ={rule}", timezone=zone, start="2026-01-01")
    assert [slot[11:16] for slot in utc_slots(timing, after, len(expected.split()))] == expected.split()


@pytest.mark.parametrize(
    ("freq", "choices"),
    [
        ("YEARLY", ["BYDAY=20MO", "BYWEEKNO=1,-1;BYDAY=SU", "BYYEARDAY=-1,60", "BYMONTH=2;BYDAY=-1FR"]),
        ("MONTHLY", ["BYDAY=MO,TU;BYSETPOS=2,-1", "BYMONTHDAY=-1,15", "BYDAY=5FR", "BYHOUR=3,4"]),
        ("WEEKLY", ["BYDAY=SU,TU", "BYDAY=SU,TU;WKST=SU", "BYMONTH=1,12"]),
        ("DAILY", ["BYMONTHDAY=1,2", "BYHOUR=1,2;BYSETPOS=-1", "BYMONTH=3"]),
        ("HOURLY", ["BYDAY=MO", "BYMINUTE=5,50", "BYSECOND=1,2;BYSETPOS=2", "BYMONTHDAY=3;BYMINUTE=0"]),
        ("MINUTELY", ["BYHOUR=9", "BYSECOND=0,30", "BYDAY=TU;BYHOUR=0"]),
        ("SECONDLY", ["BYMINUTE=7", "BYHOUR=23"]),
    ],
)
def test_agrees_with_dateutil_iterating_from_the_start(freq, choices):
    rng = random.Random(freq)
    for _ in range(25):
        rule = f"FREQ={freq};INTERVAL={rng.choice([1, 2, 3, 5, 11])};{rng.choice(choices)}"
        start = datetime(2020, 1, 1) + timedelta(seconds=rng.randrange(10**8))
        expected = [at(when.isoformat()) for when in islice(rrulestr(rule, dtstart=start), 15)]
        assert slots_after(timing_of(rrule=rule, start=start.isoformat()), 0, 15) == expected, (rule, start)
