"""What will run up to a time. The world begins on Wednesday at 00:00:30."""

import pytest
from msgspec.structs import astuple

from recur.actions.pause import pause
from recur.actions.runs import trigger
from recur.actions.sync import look_past_sync, read_file
from recur.queries.outlook import blackouts_of, outlook, read_range, stored_subjects, subjects_of
from recur.queries.selector import Selector
from recur.render.blocks import plain_lines
from recur.render.outlook import outlook_blocks
from tests.support.world import instant, short


def file(**schedules):
    entries = "".join(f"  {name}: {{command: 'true', {keys}}}\n" for name, keys in schedules.items())
    return f"queues: {{one: 1, two: 2}}\nschedules:\n{entries}"


def look(world, to, *patterns, after=None, subjects=None):
    subjects = subjects or stored_subjects(world.db, Selector(patterns))
    return outlook(world.db, subjects, *read_range(subjects, after, to, "UTC"))


def starts(coming):
    return [(each.schedule.name, short(each.time)[8:16], each.firing.runs) for each in coming.entries]


@pytest.mark.parametrize(
    ("first", "second", "conflict"),
    [
        ("lock: db", "lock: db", ("waits", "a", 600)),
        ("lock: db", "lock: db, overlap: skip", ("skipped", "a", 0)),
        ("lock: db", "lock: db, overlap: replace", ("replaces", "a", 0)),
        ("lock: db", "lock: db, overlap: concurrent", None),
        ("queue: one", "queue: one", ("waits", "a", 600)),
        ("queue: two", "queue: two", None),
    ],
)
def test_a_run_meets_one_that_usually_lasts_into_it(world, first, second, conflict):
    world.sync(file(a=f"cron: '0 3 * * *', {first}", b=f"cron: '20 3 * * *', {second}"))
    trigger(world.session, "a")
    world.step()
    world.now += 1800
    world.end()
    [only_b] = look(world, "09:00", "b").entries
    assert (only_b.conflict and astuple(only_b.conflict)) == conflict


@pytest.mark.parametrize("policy", ["once", "all", "skip"])
def test_it_foretells_what_a_runner_then_does(world, policy):
    world.sync(file(a=f"every: hour, max_runs: 6, misfire: {policy}, blackout: '01:30..04:30'"))
    pause(world.session, Selector(("a",)), start="04:15", until="05:30")
    foretold = [each.time for each in look(world, "24h").entries for _ in range(each.firing.runs)]
    for _ in range(48):
        world.now = (world.now // 1800 + 1) * 1800
        world.work_off()
    assert [run.created for run in world.runs()] == foretold and len(foretold) == 6


def test_after_leaves_out_earlier_runs_and_counts_them(world):
    world.sync(file(a="every: day, at: 09:00, max_runs: 3"))
    assert starts(look(world, "7d", after="friday")) == [("a", "12T09:00", 1)]


def test_frequent_schedules_are_folded_and_stopped_ones_named(world):
    world.sync(
        file(poll="every: 5m", daily="every: day", off="every: day, enabled: false", held="every: day")
    )
    pause(world.session, Selector(("held",)))
    coming = look(world, "20d")
    lines = list(plain_lines(outlook_blocks(coming)))
    assert [sum(name in line for line in lines) for name in ("daily", "poll")] == [20, 1]
    assert "5,760" in lines[-1] and coming.unlisted == {"held": "paused", "off": "disabled"}


def test_an_unsynced_file_is_shown_and_nothing_changes(world):
    world.sync(file(kept="every: 3 days, at: 09:00", gone="every: day"))
    world.at("2027-03-10T09:00Z").work_off()
    world.at("2027-03-11T12:00Z").write(file(kept="every: 3 days, at: 09:00", new="cron: '0 9 12 * *'"))
    plan, subjects = look_past_sync(
        world.session, read_file(world.file), lambda state: subjects_of(state, Selector())
    )
    assert starts(look(world, "sunday", subjects=subjects)) == [
        ("new", "12T09:00", 1),
        ("kept", "13T09:00", 1),
    ]
    assert plan.has_changes and not world.schedule("gone").removed


def test_blackouts_are_listed_since_the_schedule_was_added(world):
    world.sync(file(a="every: hour, blackout: '22:00..23:00'"))
    periods = blackouts_of(world.schedule("a"), instant("2027-03-01T00:00Z"), instant("2027-03-11T22:30Z"))
    assert [short(start) for start, _ in periods] == ["2027-03-10T22:00Z", "2027-03-11T22:00Z"]


def test_a_follower_comes_when_its_leader_ends_and_its_blackout_allows(world):
    world.sync(file(a="every: 6h", b="after: a, blackout: '11:00..13:00'", c="after: b"))
    world.at("2027-03-10T06:00Z").step()
    world.at("2027-03-10T06:20Z").work_off()
    assert starts(look(world, "18:00", "c")) == [("c", "10T13:00", 1), ("c", "10T18:20", 1)]
