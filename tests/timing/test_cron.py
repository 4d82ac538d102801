import random
from datetime import UTC, datetime
from itertools import islice

import pytest
from cronsim import CronSim, CronSimError

from recur.errors import Invalid
from recur.timing import search
from recur.timing.timeline import timeline
from recur.timing.wallclock import zone
from tests.timing.support import at, local_slots, slots_after, timing_of, utc_slots


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("0 2 * * 0", "2019-12-19", ["2019-12-22 02:00"]),
        ("0 2 * * 7", "2019-12-19", ["2019-12-22 02:00"]),
        ("0 2 * * SUN", "2019-12-19", ["2019-12-22 02:00"]),
        ("0 0 */2 * MON", "2027-01-01", ["2027-01-11", "2027-01-25"]),
        ("0 0 1-31/2 * MON", "2027-01-01", ["2027-01-03", "2027-01-04"]),
        ("0 0 29 2 */7", "2033-01-01", ["2060-02-29", "2088-02-29", "2128-02-29"]),
        ("0 0 * * 5/2", "2027-01-01", ["2027-01-03", "2027-01-08"]),
        ("0 23-3/2 * * *", "2027-01-01", ["2027-01-01 01:00", "2027-01-01 03:00", "2027-01-01 23:00"]),
        ("0 0 20-5/5 * *", "2027-01-01", ["2027-01-04", "2027-01-20"]),
        ("0 0 * * SAT-TUE/2", "2027-01-01", ["2027-01-02", "2027-01-04", "2027-01-09"]),
        ("@reboot", "2027-01-01", []),
        # What croniter gets wrong or lacks.
        ("0 9-9 * * *", "2027-01-01", ["2027-01-01 09:00", "2027-01-02 09:00"]),
        ("0 0 * * 7-0", "2027-01-01", ["2027-01-03", "2027-01-10"]),
        ("0 0 LW * *", "2027-01-01", ["2027-01-29", "2027-02-26", "2027-03-31"]),
        ("0 0 L-3 * *", "2027-01-01", ["2027-01-28", "2027-02-25"]),
        ("0 0 * * 5L", "2027-01-01", ["2027-01-29", "2027-02-26"]),
        ("0 0 31W * *", "2027-01-01", ["2027-01-29", "2027-03-31", "2027-05-31"]),
        ("0 0 15W * MON", "2027-01-10", ["2027-01-11", "2027-01-15", "2027-01-18"]),
        ("0 0 20 * 5#3", "2027-01-01", ["2027-01-15", "2027-01-20"]),
        ("0 0 * * 1,5#3", "2027-01-10", ["2027-01-11", "2027-01-15", "2027-01-18"]),
        ("0 0 1W,15W * *", "2027-04-20", ["2027-05-03", "2027-05-14"]),
    ],
)
def test_slots(cron, after, expected):
    assert local_slots(timing_of(cron=cron), after, len(expected) or 1) == expected


def test_either_day_field_may_match():
    slots = local_slots(timing_of(cron="0 22 1-7 * SAT"), "2026-08-01", 11)
    assert slots == [f"2026-08-{day:02} 22:00" for day in (*range(1, 9), 15, 22, 29)]


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("30 2 * * *", "2026-03-08T06:30Z", ["2026-03-08T07:00:00Z", "2026-03-09T06:30:00Z"]),
        ("0,30 2,3 * * *", "2026-03-08T06:30Z", ["2026-03-08T07:00:00Z", "2026-03-08T07:30:00Z"]),
        ("*/30 2 * * *", "2026-03-08T06:30Z", ["2026-03-09T06:00:00Z"]),
        ("30 1 * * *", "2026-11-01T04:00Z", ["2026-11-01T05:30:00Z", "2026-11-02T06:30:00Z"]),
        ("30 1 * * *", "2026-11-01T06:10Z", ["2026-11-02T06:30:00Z"]),
        ("@hourly", "2026-11-01T04:30Z", ["2026-11-01T05:00:00Z", "2026-11-01T06:00:00Z"]),
        ("*/30 1 1 11 *", "2026-11-01T05:45Z", ["2026-11-01T06:00:00Z"]),
    ],
)
def test_clock_changes_in_new_york(cron, after, expected):
    assert utc_slots(timing_of(cron=cron, timezone="America/New_York"), after, len(expected)) == expected


def test_every_minute_runs_through_both_passes():
    minutes = timeline(timing_of(cron="* * * * *", timezone="America/Los_Angeles"))
    assert search.count(minutes, at("2021-11-07T08:00Z"), at("2021-11-07T09:59Z")) == 120


def random_field(rng, low, high):
    a, b = sorted(rng.sample(range(low, high + 1), 2))
    step = rng.randint(2, 5)
    return rng.choice(["*", "*", f"{a}", f"{a},{b}", f"{a}-{b}", f"*/{step}", f"{a}-{b}/{step}"])


@pytest.mark.parametrize("name", ["UTC", "America/New_York", "Europe/Dublin", "Asia/Kolkata"])
def test_agrees_with_cronsim(name):
    rng, compared = random.Random(name), 0
    for _ in range(250):
        fields = [random_field(rng, *ends) for ends in ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))]
        if rng.random() < 0.3:
            fields[2] = rng.choice(["L", "LW", "1,L"])
        if rng.random() < 0.3:
            fields[4] = rng.choice(["5L", "1#2", "0#5"])
        cron = " ".join(fields)
        begin = datetime(2026, rng.choice([3, 10, 11]), rng.randint(1, 30), 12, tzinfo=UTC)
        try:
            timing = timing_of(cron=cron, timezone=name)
            oracle = CronSim(cron, begin.astimezone(zone(name)))
        except (Invalid, CronSimError):
            continue
        expected = [when.timestamp() for when in islice(oracle, 20)]
        assert slots_after(timing, begin.timestamp(), len(expected)) == expected, cron
        compared += 1
    assert compared > 230
