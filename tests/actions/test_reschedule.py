import random
from collections import Counter

import pytest

from recur.actions.reschedule import reevaluate, reschedule, skip
from recur.errors import Invalid, Refused
from recur.queries import upcoming
from recur.queries.invariants import violations
from recur.queries.status import status
from recur.timing import search
from recur.timing.timeline import timeline
from recur.timing.wallclock import to_local
from tests.support.world import World, short, told

ROME = "every: day, at: 09:00, timezone: Europe/Rome"
TWICE = "every: week, days: [mon, wed], at: [09:00, 15:00], timezone: Europe/Rome"


def define(world, keys, now="2027-03-10T00:00Z"):
    world.at(now).sync(f"schedules: {{job: {{command: 'true', {keys}}}}}")


def coming(world, count):
    return [short(slot) for slot in upcoming.slots_of(world.session, world.schedule("job"), count)]


def test_a_reschedule_discards_what_is_owed_in_one_event(world):
    define(world, ROME)
    before = len(world.events())
    reply = reschedule(world.at("2027-03-11T08:30Z").session, "job", {"at": "10:00"}, if_version=1)
    [event] = world.events()[before:]
    assert (event.kind, event.level, event.actor) == ("schedule.rescheduled", "warning", "operator@test")
    assert event.data == reply.facts
    assert reply.facts == {
        "mode": "recalculate",
        "from_version": 1,
        "version": 2,
        "from_next_run": "2027-03-10T08:00:00Z",
        "next_run": "2027-03-11T09:00:00Z",
        "halt_released": False,
        "discarded": 2,
        "discarded_exact": True,
    }
    assert "Next run: 2027-03-11 10:00 CET, in 30m." in told(world, reply)


def test_the_discarded_count_is_bounded(world):
    define(world, "every: 1s")
    data = reevaluate(world.later("400d").session, "job").facts
    assert (data["discarded"], data["discarded_exact"]) == (10_000, False)


def test_a_dry_run_writes_nothing_and_reset_drops_overrides(world):
    define(world, ROME)
    before = world.schedule("job")
    assert (
        reschedule(world.session, "job", {"cron": "0 7 * * *"}, dry_run=True).facts["next_run"]
        == "2027-03-10T06:00:00Z"
    )
    assert world.schedule("job") == before
    reschedule(world.session, "job", {"cron": "0 7 * * *"})
    reschedule(world.session, "job", {}, reset=True)
    assert (world.schedule("job").overrides, world.cursor("job")) == ({}, "2027-03-10T08:00Z")


@pytest.mark.parametrize(
    ("flags", "error", "words"),
    [
        ({"until": "2027-03-09"}, Refused, "recur cancel job"),
        ({"at": "25:00"}, Invalid, "25:00"),
        ({"cron": "0 7 * * *", "at": "09:00"}, Invalid, "at"),
        ({}, Invalid, "reevaluate"),
    ],
)
def test_a_senseless_change_is_refused(world, flags, error, words):
    define(world, ROME)
    with pytest.raises(error, match=words):
        reschedule(world.session, "job", flags)


@pytest.mark.parametrize(
    ("keys", "now", "flags", "slots"),
    [
        (ROME, "2027-03-10T00:00Z", {"at": "10:00"}, ["2027-03-10T09:00Z"]),
        (ROME, "2027-03-10T00:00Z", {"timezone": "Pacific/Kiritimati"}, ["2027-03-09T19:00Z"]),
        (ROME, "2027-03-27T12:00Z", {"at": "02:30"}, ["2027-03-28T01:00Z"]),
        (TWICE, "2027-03-08T12:00Z", {"at": ["10:00", "16:00"]}, ["2027-03-08T15:00Z"]),
        (
            "every: month, at: 09:00",
            "2027-01-31T12:00Z",
            {"at": "18:00"},
            ["2027-02-28T18:00Z", "2027-03-31T18:00Z"],
        ),
        ("every: 15m", "2027-03-10T08:05Z", {"until": "2027-06-01"}, ["2027-03-10T08:15Z"]),
        ("every: 15m", "2027-03-10T08:05Z", {"at": ":05"}, ["2027-03-10T08:15Z", "2027-03-10T08:20Z"]),
        # Saved late on a Wednesday, which in Tokyo was already Thursday.
        (
            "every: 2 weeks, at: 09:00",
            "2027-03-10T23:00Z",
            {"timezone": "Asia/Tokyo"},
            ["2027-03-24T00:00Z", "2027-04-07T00:00Z"],
        ),
    ],
)
def test_a_rebase_keeps_the_place_in_the_period(world, keys, now, flags, slots):
    define(world, keys, now)
    assert reschedule(world.session, "job", flags, rebase=True).facts["mode"] == "rebase"
    assert coming(world, len(slots)) == slots
    assert world.sync()["job"].action == "kept"


def test_a_cursor_rebased_into_the_past_runs_whatever_the_misfire_policy(world):
    define(world, ROME + ", misfire: skip", "2027-03-10T07:30Z")
    assert "is due now" in told(world, reschedule(world.session, "job", {"at": "06:00"}, rebase=True))
    world.step()
    assert world.fates() == [("2027-03-10T05:00Z", "running")]


def test_an_edit_of_the_bounds_does_not_undo_a_rebase(world):
    define(world, ROME)
    world.at("2027-03-10T08:00Z").work_off()
    reschedule(world.session, "job", {"at": "10:00"}, rebase=True)
    for edit in ("until: 2028-01-01", "exclude: sun", "exclude: sun, shift: next"):
        define(world, f"{ROME}, {edit}", "2027-03-10T08:10Z")
        assert world.cursor("job") == "2027-03-11T09:00Z", edit
    for edit in ("until: 2028-01-01", "exclude: sat"):
        define(world, f"{ROME}, until: 2027-03-10", "2027-03-10T08:10Z")
        define(world, f"{ROME}, {edit}", "2027-03-10T08:10Z")
        assert world.cursor("job") == "2027-03-11T09:00Z", edit


@pytest.mark.parametrize(
    ("keys", "flags", "words"),
    [
        ("cron: 0 9 * * *", {"cron": "0 10 * * *"}, "cron timing"),
        ("rrule: FREQ=DAILY;BYHOUR=9", {"timezone": "Asia/Tokyo"}, "rrule timing"),
        (ROME, {"provider": "dates:next"}, "provider timing"),
        (ROME, {"every": "2 days"}, "the cadence changes"),
        (TWICE, {"days": "wed"}, "`days` changes"),
        (ROME, {"months": "mar"}, "`months` changes"),
        (ROME, {"start": "2027-04-01"}, "no slot on 2027-03-11"),
        ("every: day, at: [07:00, 08:00, 12:00]", {"at": ["07:00", "08:00"]}, "number 3 of its day"),
        ("every: day, at: [08:00, 12:00]", {"at": ["06:00", "08:00"]}, "already has a run"),
        (ROME, {"until": "2027-03-10"}, "after `until`"),
        (ROME, {"max_runs": "1"}, "max_runs is 1"),
    ],
)
def test_a_rebase_is_refused_with_its_reason(world, keys, flags, words):
    define(world, keys)
    world.at("2027-03-10T08:00Z").work_off()
    before = world.schedule("job"), world.events()
    with pytest.raises(Refused, match=words) as refusal:
        reschedule(world.session, "job", flags, rebase=True)
    assert "leave `rebase` out" in refusal.value.fix
    assert (world.schedule("job"), world.events()) == before


ZONES = [
    "UTC",
    "Europe/Rome",
    "America/New_York",
    "Pacific/Kiritimati",
    "Australia/Lord_Howe",
    "America/Santiago",
]
CADENCES = [
    "day",
    "3 days",
    "weekday",
    "week",
    "2 weeks",
    "week, days: [mon, thu]",
    "month",
    "month, days: [1, last]",
]


def test_a_rebase_never_repeats_or_drops_a_day(tmp_path):
    chance = random.Random(7)
    rebased = 0
    for case in range(60):
        world = World(str(tmp_path / f"{case}.db"), tmp_path)
        world.db.execute("PRAGMA synchronous = OFF")
        times = chance.randint(1, 2)
        # Three hours apart, so that no clock change makes two of them one.
        old_at, new_at = ([f"{hour}:30" for hour in chance.sample(range(2, 24, 3), times)] for _ in range(2))
        old_zone, new_zone = chance.choice(ZONES), chance.choice(ZONES)
        keys = f"every: {chance.choice(CADENCES)}, at: {old_at}, timezone: {old_zone}, misfire: all"
        define(
            world,
            keys,
            f"2027-{chance.choice(['03', '09', '10'])}-{chance.randint(10, 28)}T{chance.randint(10, 23)}:00Z",
        )
        unmoved = search.slots(timeline(world.schedule("job").timing), world.now)
        world.later(f"{chance.randint(0, 200)}h").work_off()
        before = len(world.runs())
        try:
            reschedule(world.session, "job", {"at": new_at, "timezone": new_zone}, rebase=True)
        except Refused as refusal:
            assert "already has a run" in refusal.cause
            continue
        rebased += 1
        slots = [run.slot for run in world.runs()] + upcoming.slots_of(
            world.session, world.schedule("job"), 6
        )
        days = [
            to_local(slot, old_zone if index < before else new_zone).date()
            for index, slot in enumerate(slots)
        ]
        assert Counter(days) == Counter(to_local(next(unmoved), old_zone).date() for _ in slots), (
            keys,
            new_zone,
        )
        world.close()
    assert rebased > 50


def test_skipped_slots_stay_skipped_through_a_reschedule(world):
    define(world, "every: day, at: 09:00")
    assert "2 slots, from 2027-03-10 09:00 UTC" in told(world, skip(world.session, "job", 2))
    reschedule(world.session, "job", {"at": ["08:00", "09:00"]})
    assert coming(world, 2) == ["2027-03-12T08:00Z", "2027-03-12T09:00Z"]
    world.at("2027-03-12T10:00Z").work_off()
    assert world.runs()[0].missed == 1
    assert violations(world.db) == []


def test_reevaluate_repairs_what_a_clock_in_2098_left(world):
    define(world, "every: day, at: 09:00")
    world.at("2098-01-01T12:00Z").work_off()
    world.at("2027-03-12T12:00Z")
    assert [problem.kind for problem in status(world.db).schedules[0].problems] == ["clock"]
    with pytest.raises(Refused, match="at least 10,000 slots could run again, from 2027-03-13"):
        reevaluate(world.session, "job")
    reevaluate(world.session, "job", force=True)
    assert (world.cursor("job"), status(world.db).schedules[0].problems) == ("2027-03-13T09:00Z", ())
    [start] = world.at("2027-03-13T09:00Z").step()
    assert start.variables["RECUR_SINCE"] == "2027-03-12T09:00:00+00:00"
    assert violations(world.db) == []
