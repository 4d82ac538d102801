import pytest

from recur.model.declared import Timing
from recur.timing import search, zones
from recur.timing.moments import read_moment
from recur.timing.timeline import anchored, jitter_offset, timeline
from recur.units import DAY
from tests.timing.support import at, keys_of, local, local_slots, timing_of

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
    saved = anchored(keys_of(every="week"), now=NOW + 0.5)
    assert anchored(keys_of(every="week", at="9am"), now=NOW + DAY, previous=saved)["anchor"] == NOW
    assert anchored(keys_of(every="2 weeks"), now=NOW + DAY, previous=saved)["anchor"] == NOW + DAY


def test_a_rebase_to_another_zone_keeps_the_day():
    saved = anchored(keys_of(every="2 weeks"), now=NOW)  # already Thursday on Kiritimati
    moved = keys_of(every="2 weeks", timezone="Pacific/Kiritimati")
    rebased = anchored(moved, now=NOW, previous=saved, keep_phase=True)
    assert local_slots(Timing.from_keys(rebased), "2027-01-10", 1) == ["2027-01-20"]
    assert anchored(moved, now=NOW + DAY, previous=rebased) == rebased
    assert anchored(keys_of(every="2 weeks"), now=NOW, previous=rebased, keep_phase=True) == saved


@pytest.mark.parametrize(
    ("first_run", "later", "new_series", "expected"),
    [("1h", 60, False, 3600), ("2h", 60, False, 7260), ("2h", 4000, False, 3600), ("1h", 4000, True, 7600)],
)
def test_first_slot_after_an_edit(first_run, later, new_series, expected):
    saved = anchored(keys_of(every="day", first_run="1h"), now=NOW)
    keys = keys_of(every="day", first_run=first_run)
    assert (
        anchored(keys, now=NOW + later, previous=saved, new_series=new_series)["first_slot"] == NOW + expected
    )


def test_spent_lasts_until_it_is_long_past_or_the_timing_changes():
    saved = {"every": "day", "anchor": 0, "spent": [[-NOW, -NOW], [5, 9], [NOW, NOW]]}
    assert anchored(keys_of(every="day", exclude="sun"), now=NOW, previous=saved)["spent"] == [
        [-NOW, -NOW],
        [NOW, NOW],
    ]
    assert "spent" not in anchored(keys_of(every="day", at="9am"), now=NOW, previous=saved)


def test_jitter_is_fixed_and_spread():
    assert jitter_offset("backup", 600) == pytest.approx(141.93663)
    assert {int(jitter_offset(f"tenant-{n}", 10)) for n in range(100)} == set(range(10))


class Questioned:
    def __init__(self, line):
        self.line, self.questions, self.tally = line, 0, line.tally

    def after(self, instant):
        self.questions += 1
        return self.line.after(instant)


@pytest.mark.parametrize("keys", [{"cron": "* * * * *"}, {"every": "1m"}, {"rrule": "FREQ=MINUTELY"}])
@pytest.mark.parametrize("calendar", [{}, {"exclude": "sun"}, {"exclude": "sun", "shift": "next"}])
def test_an_outage_is_counted_by_the_day(keys, calendar):
    line = Questioned(timeline(timing_of(timezone="Europe/Rome", **keys, **calendar)))
    assert search.count(line, NOW, NOW + 365 * DAY) == 10_000
    assert search.latest(line, NOW, NOW + 365 * DAY + 59) == NOW + 365 * DAY
    assert line.questions < 50


def test_search_needs_only_after():
    class Tens:
        def after(self, instant):
            return max(0, int(instant // 10 + 1) * 10)

    assert search.count(Tens(), 10, 50) == 5
    assert search.newest(Tens(), 10, 55, 2) == 40
    assert search.previous(Tens(), 0) is None


def test_providers_are_counted():
    timing = timing_of(provider="a:b")._replace(provided=tuple(range(NOW, NOW + 500_000, 10)))
    assert search.count(timeline(timing), NOW + 1, NOW + 100) == 10


@pytest.mark.parametrize(
    ("text", "past", "ahead"),
    [
        ("now", "01-06 11:07", "01-06 11:07"),
        ("2027-03-28 02:30", "03-28 03:00", "03-28 03:00"),
        ("2027-01-02T08:00Z", "01-02 09:00", "01-02 09:00"),
        ("2h", "01-06 09:07", "01-06 13:07"),
        ("2 hours ago", "01-06 09:07", "01-06 09:07"),
        ("9am", "01-06 09:00", "01-07 09:00"),
        ("15:00", "01-05 15:00", "01-06 15:00"),
        ("Yesterday", "01-05", "01-05"),
        ("tomorrow at 8:30", "01-07 08:30", "01-07 08:30"),
        ("tuesday 03:00", "01-05 03:00", "01-12 03:00"),
        ("wed 03:00", "01-06 03:00", "01-13 03:00"),
        ("last tuesday 03:00", "01-05 03:00", "01-05 03:00"),
        ("next wed 15:00", "01-13 15:00", "01-13 15:00"),
    ],
)
def test_moments(text, past, ahead):
    moments = [read_moment(text, "Europe/Rome", now=NOW, ahead=side) for side in (False, True)]
    assert [local(moment, "Europe/Rome") for moment in moments] == [f"2027-{past}", f"2027-{ahead}"]


@pytest.mark.parametrize(("system", "from_system"), [("1999a", False), ("", False), ("2999a", True)])
def test_the_newer_zone_data_is_used(monkeypatch, system, from_system):
    monkeypatch.setattr(zones, "_system_version", lambda: system)
    monkeypatch.setattr(zones, "_names", zones._names.__wrapped__)
    assert (zones.zone.__wrapped__("Europe/Rome") is zones.ZoneInfo("Europe/Rome")) == from_system
    assert (zones.zone_data_version() == system) == from_system
