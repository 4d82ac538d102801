import random
from itertools import islice

import pytest

from recur.errors import Invalid
from recur.model.timing import Calendar, Shift, Timing
from recur.timing import search
from recur.timing.describe import describe
from recur.timing.timeline import anchored, jitter_offset, timeline
from recur.units import DAY
from tests.timing.support import at, checked, local_slots, timing_of

NOW = at("2027-01-06 10:07")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"start": "2027-01-07", "until": "2027-01-08"}, ["01-07 09:00", "01-08 09:00"]),
        ({"start": "2027-01-07 09:00", "until": "2027-01-08 09:00"}, ["01-07 09:00"]),
        ({"first_run": "now", "until": "2027-01-07"}, ["01-06 10:07", "01-07 09:00"]),
        ({"first_run": "2d", "until": "2027-01-09"}, ["01-08 10:07", "01-09 09:00"]),
        ({"first_run": "2027-01-08 09:00", "until": "2027-01-08"}, ["01-08 09:00"]),
        ({"first_run": "8am", "start": "2027-01-09", "until": "2027-01-09"}, ["01-07 08:00", "01-09 09:00"]),
        ({"first_run": "9d", "until": "2027-01-09"}, []),
    ],
)
def test_bounds(keys, expected):
    timing = timing_of("2027-01-06 10:07", cron="0 9 * * *", timezone="Europe/Rome", **keys)
    assert local_slots(timing, "2020-01-01", 5) == [f"2027-{slot}" for slot in expected]


def test_the_grid_reaches_back_before_the_anchor():
    assert local_slots(timing_of("2027-01-06", every="3 days"), "2026-12-30", 2) == [
        "2026-12-31",
        "2027-01-03",
    ]


def test_the_anchor_stays_while_the_cadence_does():
    saved = anchored(checked(every="week"), now=NOW + 0.5)
    assert anchored(checked(every="week", at="9am"), now=NOW + DAY, previous=saved).anchor == NOW
    assert anchored(checked(every="2 weeks"), now=NOW + DAY, previous=saved).anchor == NOW + DAY


def test_a_rebase_to_another_zone_keeps_the_day():
    saved = anchored(checked(every="2 weeks"), now=NOW)  # already Thursday on Kiritimati
    moved = checked(every="2 weeks", timezone="Pacific/Kiritimati")
    rebased = anchored(moved, now=NOW, previous=saved, keep_phase=True)
    assert local_slots(rebased, "2027-01-10", 1) == ["2027-01-20"]
    assert anchored(moved, now=NOW + DAY, previous=rebased) == rebased
    assert anchored(checked(every="2 weeks"), now=NOW, previous=rebased, keep_phase=True) == saved


@pytest.mark.parametrize(
    ("first_run", "later", "new_series", "expected"),
    [("1h", 60, False, 3600), ("2h", 60, False, 7260), ("2h", 4000, False, 3600), ("1h", 4000, True, 7600)],
)
def test_first_slot_after_an_edit(first_run, later, new_series, expected):
    saved = anchored(checked(every="day", first_run="1h"), now=NOW)
    keys = checked(every="day", first_run=first_run)
    assert anchored(keys, now=NOW + later, previous=saved, new_series=new_series).first_slot == NOW + expected


def test_what_is_spent_outlasts_an_edit():
    saved = Timing(every="day", spent=((-NOW, -NOW), (5, 9), (NOW, NOW)))
    for edit in ({"exclude": "sun"}, {"at": "9am"}):
        assert anchored(checked(every="day", **edit), now=NOW, previous=saved).spent == saved.spent


def test_jitter_is_fixed_and_spread():
    assert jitter_offset("", "backup", 600) == pytest.approx(141.93663)
    assert {int(jitter_offset("seed", f"tenant-{n}", 10)) for n in range(100)} == set(range(10))


def test_equal_crons_share_a_timeline():
    assert timeline(Timing(cron="0 3 * * *", anchor=1)) is timeline(Timing(cron="0 3 * * *", anchor=2))


@pytest.mark.parametrize(
    "timing",
    [
        Timing(),
        Timing(cron="61 * * * *"),
        Timing(cron="0 0 32 * *"),
        Timing(cron="0 0 * * 9"),
        Timing(cron="garbage"),
        Timing(cron="0 3 * * *", timezone="Mars/Base"),
        Timing(cron="0 3 * * *", days=("3rd workday",)),
        Timing(rrule="garbage"),
        Timing(every="0s"),
        Timing(every="day", at=("9",)),
        Timing(every="month", days=("someday",)),
        Timing(every="day", start="soon"),
        Timing(every="week", anchor=10**18),
        Timing(provider="a:b", exclude=Calendar(dates=(("a", "b"),))),
        Timing(provider="a:b", exclude=Calendar(holidays=("ATLANTIS",))),
    ],
)
def test_a_damaged_timing_is_refused_at_once(timing):
    with pytest.raises(Invalid):
        timeline(timing)


ODD_KINDS = {
    "cron": ["0 3 L-2 * 5#3", "* * * * * *", "0 0 30 2 *", "@daily", "@reboot", "? * * * *", "0 0 0W * *"],
    "rrule": [
        "FREQ=YEARLY;BYWEEKNO=53;BYDAY=MO",
        "freq=hourly;byhour=3",
        "FREQ=MONTHLY;INTERVAL=1000000",
        ";",
    ],
    "every": ["day", "weekday", "2 weeks", "3 months", "100 years", "7h", "0 days", "DAY"],
    "provider": ["a:b"],
}
ODD_FIELDS = {
    "at": [("10:00:00", "09:00:00"), (":05:00",), ("25:00:00",), ("",)],
    "days": [("mon",), ("last workday", "15"), ("0",), ("",), ("workday",), ("1st  mon",)],
    "months": [(2,), (0, 13)],
    "timezone": ["Pacific/Apia", "europe/rome", "", "\0"],
    "anchor_zone": ["Asia/Tokyo", "nowhere"],
    "start": ["0001-01-01", "9999-12-31T23:59:59Z", "2027-01-01T00:00+23:59", "20270101", "x"],
    "until": ["0001-01-01", "9999-12-31", "x"],
    "exclude": [
        Calendar(),
        Calendar(weekdays=(9,)),
        Calendar(weekdays=(*range(7),)),
        Calendar(holidays=("it",)),
        Calendar(dates=(("0001-01-01", "2030-01-01"), ("2040-01-01", "2035-01-01"))),
    ],
    "shift": list(Shift),
    "anchor": [NOW, -(10**18), 10**18],
    "first_slot": [-(10**18), 10**18],
    "spent": [((NOW, 10**18),), ((9, 5), (-(10**18), NOW + DAY))],
    "provided": [(10**18, NOW + 5, -(10**18), NOW + 1)],
}


def test_any_stored_timing_is_refused_at_once_or_works():
    rng, outcomes = random.Random(1), set()
    for _ in range(1500):
        kind = rng.choice(list(ODD_KINDS))
        fields = {name: rng.choice(ODD_FIELDS[name]) for name in rng.sample(list(ODD_FIELDS), 3)}
        timing = Timing(**{kind: rng.choice(ODD_KINDS[kind])}, **fields)
        try:
            line = timeline(timing)
        except Invalid:
            outcomes.add("refused")
            continue
        outcomes.add("built")
        assert all(slot > NOW for slot in islice(search.slots(line, NOW), 3)), timing
        assert search.count(line, NOW, NOW + DAY, 5) <= 5, timing
        assert describe(timing), timing
    assert outcomes == {"refused", "built"}
