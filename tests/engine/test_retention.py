import os

from recur.actions.schedules import add, remove
from recur.engine import retention
from recur.model.event import Actor
from recur.queries.invariants import violations
from recur.store import schedules
from tests.support.world import World

FILE = """
keep: 1h
schedules:
  often: {every: minute, command: 'true'}
  seldom: {every: year, first_run: now, command: 'true'}
"""


def live_through(world, minutes, output=b""):
    for _ in range(minutes):
        world.later("1m").work_off(output=output)


def prune(world):
    return len(list(retention.prune(world.db, Actor.runner("test"))))


def test_old_history_goes_but_the_last_twenty_runs_stay(world):
    world.sync(FILE)
    live_through(world, 5)
    live_through(world.later("10m"), 85)
    prune(world)
    assert (len(world.runs("often")), len(world.runs("seldom")), world.ranges("often")) == (61, 1, [])
    assert min(event.time for event in world.events()) == world.now - 3600
    prune(world.later("2d"))
    assert (len(world.runs("often")), len(world.runs("seldom")), violations(world.db)) == (20, 1, [])


def test_a_clock_that_leaps_ahead_costs_no_history(world):
    world.sync(FILE)
    live_through(world, 30)
    prune(world)
    for moment in ("2098-01-01T00:00Z", "2098-01-02T00:00Z", "2027-03-10T00:40Z"):
        prune(world.at(moment))
    assert len(world.runs("often")) == 30
    prune(world.later("1d"))
    assert len(world.runs("often")) == 20


def test_the_file_levels_off(tmp_path):
    world = World(str(tmp_path / "state.db"), tmp_path)
    world.db.execute("PRAGMA synchronous = OFF")
    world.sync(FILE)
    sizes = []
    for _ in range(8):
        live_through(world, 60, os.urandom(3000))
        prune(world)
        sizes.append(world.db.value("PRAGMA page_count"))
    world.close()
    assert sizes[-1] < 1.05 * sizes[2]


def test_a_dynamic_schedule_that_was_removed_long_ago_is_forgotten(world):
    world.sync("jobs: {clean: {command: 'true'}}" + FILE)
    for name in ("gone", "staying"):
        add(world.session, name, "clean", {"every": "minute"}, args=[name])
    live_through(world, 25)
    remove(world.session, "gone")
    world.sync("jobs: {clean: {command: 'true'}}" + FILE.partition("  seldom")[0])
    prune(world.later("30m"))
    assert len(world.runs("gone")) == 25
    prune(world.later("1h"))
    assert schedules.names(world.db) == ["often", "seldom", "staying"]
    assert [len(world.runs(name)) for name in ("gone", "seldom", "staying")] == [0, 1, 20]
