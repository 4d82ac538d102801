"""What must hold of every timeline, tried around the worst clock changes on record."""

import random
from bisect import bisect_left, bisect_right
from itertools import takewhile

import pytest

from recur.timing import search
from recur.timing.timeline import timeline
from recur.timing.wallclock import to_local
from recur.units import DAY
from tests.timing.support import AWKWARD_CHANGES, at, timing_of

TIMINGS = [
    {"cron": "*/20 * * * *"},
    {"cron": "0,15,30 0-3,23 * * *"},
    {"every": "50m"},
    {"every": "hour", "at": ":10"},
    {"every": "day", "at": "0:00, 1:45, 2:15, 23:30"},
    {"every": "month", "days": "1, 30, 1st workday, last workday", "at": "0:00, 2:15"},
    {"rrule": "FREQ=DAILY;BYHOUR=0,1,2,23;BYMINUTE=10,35"},
    {"rrule": "FREQ=WEEKLY;BYDAY=FR,SA,SU;BYHOUR=0,2;BYSETPOS=1,4,6"},
    {"rrule": "FREQ=MINUTELY;INTERVAL=25;BYHOUR=0,1,2"},
    {"rrule": "FREQ=HOURLY;INTERVAL=2;BYMINUTE=0,40"},
]
CALENDARS = [
    {},
    {"exclude": "sun"},
    {"exclude": "sat sun", "shift": "next"},
    {"exclude": "fri mon", "shift": "previous"},
]


def between(line, first, last):
    return list(takewhile(lambda slot: slot <= last, search.slots(line, first - 1)))


@pytest.mark.parametrize(("zone", "change"), AWKWARD_CHANGES)
def test_every_question_sees_the_same_slots(zone, change):
    rng = random.Random(change)
    first, last = at(change) - 3 * DAY, at(change) + 3 * DAY
    for keys in (timing | calendar for timing in TIMINGS for calendar in CALENDARS):
        line = timeline(timing_of(timezone=zone, **keys))
        slots = between(line, first, last)
        assert slots == sorted(set(slots)), keys
        assert search.count(line, first, last) == len(slots), keys
        for _ in range(3):
            near = rng.choice([at(change), rng.choice(slots or [first])])
            instant = min(max(first, near + rng.choice([0, -1, -0.005, rng.uniform(-9000, 9000)])), last)
            index = bisect_right(slots, instant)
            if index < len(slots):
                assert line.after(instant) == slots[index], keys
            assert search.latest(line, first, instant) == (slots[index - 1] if index else None), keys
            assert search.count(line, first, instant) == index, keys
            if earlier := bisect_left(slots, instant):
                assert search.previous(line, instant) == slots[earlier - 1], keys
        if slots:
            n = rng.choice([1, 7, 10_000])
            assert search.newest(line, first, last, n) == slots[-n:][0], keys


@pytest.mark.parametrize(("zone", "change"), AWKWARD_CHANGES)
def test_clock_changes_match_a_minute_by_minute_watch(zone, change):
    """Watch the clock as a daemon would: by its face, or by the latest reading that it has shown."""
    minutes = range(at(change) - DAY, at(change) + DAY, 60)
    readings = [instant + int(to_local(instant, zone).utcoffset().total_seconds()) for instant in minutes]

    def matches(reading):
        return reading % 1200 == 0 and reading % DAY // 3600 in (0, 1, 2, 23)

    following = [instant for instant, reading in zip(minutes, readings, strict=True) if matches(reading)]
    fixed, latest = [], readings[0] - 60
    for instant, reading in zip(minutes, readings, strict=True):
        if any(map(matches, range(latest + 60, reading + 1, 60))):
            fixed.append(instant)
        latest = max(latest, reading)

    for cron, expected in (("*/20 23-2 * * *", following), ("0,20,40 23-2 * * *", fixed)):
        assert between(timeline(timing_of(cron=cron, timezone=zone)), minutes[0], minutes[-1]) == expected
