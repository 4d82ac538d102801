"""Jitter: its offset, the catch-ups that it spreads, and the start time that each view gives."""

import sqlite3
from contextlib import closing

import pytest

from recur.actions.schedules import cancel_series, restart
from recur.actions.sync import read_file, sync
from recur.engine import step
from recur.queries.records import run_records
from recur.queries.status import status
from recur.queries.upcoming import agenda
from recur.render.words import local, what_next
from recur.rules.waiting import AwaitingJitter
from recur.session import open_session
from tests.store.test_formats import install
from tests.support.world import World, instant, short

THREE = "defaults: {jitter: 1h}\nschedules:\n" + "".join(
    f"  {name}: {{cron: '0 3 * * *', command: 'true'}}\n" for name in "abc"
)


def offset(world, name="a"):
    return world.schedule(name).cursor.jitter_offset


def test_each_state_has_its_own_offset(tmp_path):
    file = tmp_path / "schedules.yaml"
    file.write_text("schedules: {a: {cron: '0 6 * * *', jitter: 12h, command: 'true'}}")
    offsets = set()
    for host in "xyz":
        session = open_session(str(tmp_path / f"{host}.db"), create=True)
        with session.db:
            offsets.add(sync(session, read_file(str(file))).revisions[0].schedule.cursor.jitter_offset)
    assert len(offsets) == 3


def test_an_offset_outlasts_an_upgrade_a_restart_and_an_edit(tmp_path):
    location = str(tmp_path / "state.db")
    install("format-1", location, tmp_path)
    with closing(sqlite3.connect(location)) as old, old:
        daily = "cursor IS NOT NULL AND cancelled = '{}' AND timing NOT LIKE '%provider%'"
        [name] = old.execute(f"SELECT MIN(name) FROM schedules WHERE {daily}").fetchone()
        with_jitter = "jitter_offset = 141.5, timing = json_set(timing, '$.jitter', 600)"
        old.execute(f"UPDATE schedules SET {with_jitter} WHERE name = ?", [name])
    with closing(World(location, tmp_path, "2026-03-14T02:00:05Z")) as world:
        assert offset(world, name) == 141.5
        cancel_series(world.session, name)
        restart(world.session, name)
        assert offset(world, name) == 141.5
        world.sync(f"schedules: {{{name}: {{every: day, jitter: 20m, command: 'true'}}}}", force=True)
        assert offset(world, name) == pytest.approx(283)


def test_catch_ups_are_spread_over_a_minute(world):
    world.sync(THREE)
    assert world.at("2027-03-10T09:00Z").step() == []
    waits = [run.waiting for run in run_records(world.db, world.runs())]
    assert all(isinstance(wait, AwaitingJitter) for wait in waits) and len(set(waits)) == 3
    assert len(world.at("2027-03-10T09:01Z").step()) == 3


def test_run_once_does_not_wait_to_catch_up(world):
    world.sync(THREE)
    runner, keys = world.at("2027-03-10T09:00Z").arrive(), iter("xyz")
    assert (
        len(step.step(world.db, runner, keys.__next__, scope=step.StepScope(through=world.now)).starts) == 3
    )


def test_only_the_first_run_of_a_backlog_is_put_off(world):
    world.sync("schedules: {a: {every: hour, jitter: 5m, misfire: all, command: 'true'}}")
    assert world.at("2027-03-10T03:30Z").step() == []
    assert len(world.at("2027-03-10T03:31Z").work_off()) == 3


def test_a_catch_up_is_not_put_off_into_the_next_slot(world):
    world.sync("schedules: {a: {every: hour, jitter: 30m, command: 'true'}}")
    world.now = instant("2027-03-10T04:00Z") + offset(world) - 1
    world.step()
    assert world.now < world.runs()[0].ready_at < world.now + 1


def test_every_view_gives_the_time_at_which_the_run_starts(world):
    world.sync(THREE)
    start = status(world.db).schedules[0].next_start
    assert start == instant("2027-03-10T03:00Z") + offset(world) and offset(world) > 1
    assert agenda(world.session, 1)[0].start.at == start
    assert local(start, "UTC") in what_next(world.schedule("a"), world.now)
    world.now = start - 0.01
    world.step()
    assert world.runs("a") == []
    world.now = start
    world.step()
    assert [run.attempts for run in world.runs("a")] == [1]


@pytest.mark.parametrize(
    ("keys", "start"),
    [
        ("misfire: once, blackout: '00:30..03:30'", "2027-03-10T03:30Z"),
        ("misfire: skip, blackout: '00:30..03:30'", "2027-03-10T04:00Z"),
        ("misfire: skip, blackout: '00:30..00:20'", None),
    ],
)
def test_the_next_start_is_past_a_blackout(world, keys, start):
    world.sync(f"schedules: {{a: {{every: hour, command: 'true', {keys}}}}}")
    assert short(status(world.db).schedules[0].next_start) == start
