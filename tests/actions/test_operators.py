"""Pausing, requeuing, cancelling, restarting, and dynamic schedules."""

import pytest

from recur.actions import reschedule
from recur.actions.pause import pause, resume
from recur.actions.runs import requeue, requeue_failed, trigger
from recur.actions.schedules import add, cancel_series, remove, restart
from recur.errors import NotFound, Refused
from recur.queries.invariants import violations
from recur.queries.selector import Selector
from tests.support.world import told

FILE = """
jobs: {clean: {call: 'app:clean'}}
schedules:
  a: {every: hour, command: 'true', retry: 1}
  b: {every: year, command: 'true'}
"""
DAILY = {"every": "day", "at": "03:00"}


@pytest.fixture(autouse=True)
def synced(world):
    world.sync(FILE)
    yield
    assert violations(world.db) == []


def fail(world):
    """Run 1 of `a` fails both its attempts."""
    world.at("2027-03-10T01:00Z").step()
    world.end(code=1)
    world.later("30s").work_off(code=1, output=b"no")


def test_a_pause_holds_a_retry_and_frees_its_lock(world):
    world.at("2027-03-10T01:00Z").step()
    pause(world.session, Selector(("a",)), reason="migration")
    world.end(code=1)
    assert world.later("2h").step() == []
    trigger(world.session, "a")
    assert [start.ref.run for start in world.work_off()] == [2]
    message = told(world, resume(world.session, Selector(("a",))))
    assert "1 held run will start; 2 slots came due, and one run follows" in message
    world.step()
    assert "paused by operator@test (migration)" in world.events("slots.missed")[0].message
    world.work_off()
    assert [run.state for run in world.runs("a")] == ["succeeded"] * 3


def test_a_pause_runs_out(world):
    pause(world.session, Selector(("a",)), until="90m")
    assert world.at("2027-03-10T01:30Z").step() == []
    assert len(world.later("30s").step()) == 1


def test_resume_can_discard_what_came_due(world):
    pause(world.session, Selector(("a",)))
    resume(world.at("2027-03-10T02:30Z").session, Selector(("a",)), skip=True)
    assert world.step() == []
    assert world.ranges("a") == [("2027-03-10T01:00Z", "2027-03-10T02:00Z", 2, "discarded")]


def test_resume_all_lifts_only_what_pause_all_paused(world):
    pause(world.session, Selector(("b",)))
    pause(world.session, Selector())
    resume(world.session, Selector())
    assert [world.schedule(name).state for name in "ab"] == ["active", "paused"]


def test_several_names_are_paused_together_or_not_at_all(world):
    with pytest.raises(NotFound, match="did you mean b"):
        pause(world.session, Selector(("a", "bb")))
    assert world.schedule("a").state == "active"


def test_a_requeue_keeps_id_slot_and_attempts_and_renews_retries(world):
    fail(world)
    requeue(world.session, [1])
    [start] = world.step()
    assert (start.ref.run, start.ref.attempt) == (1, 3)
    assert start.variables["RECUR_SLOT"] == "2027-03-10T01:00:00+00:00"
    world.end(code=1)
    assert (world.run(1).state, world.schedule("a").series.run_count) == ("pending", 1)


def test_what_requeue_refuses(world):
    world.at("2027-03-10T01:00Z").step()
    with pytest.raises(Refused, match="still running"):
        requeue(world.session, [1])
    world.end()
    with pytest.raises(Refused, match="add `force`"):
        requeue(world.session, [1])
    with pytest.raises(NotFound, match="no run 99"):
        requeue(world.session, [1, 99], force=True)
    cancel_series(world.session, "a")
    restart(world.session, "a")
    with pytest.raises(Refused, match="cancelled series"):
        requeue(world.session, [1], force=True)


def test_failed_runs_are_requeued_in_bulk_oldest_first(world):
    for name in ("b", "clean", "b"):
        trigger(world.session, name)
        world.later("1m").work_off(code=1)
    assert [run.id for run in requeue_failed(world.session, since=world.now - 150).runs] == [2, 3]
    assert [run.id for run in requeue_failed(world.session, "b").runs] == [1]


@pytest.mark.parametrize(("kill", "state"), [(False, "failed"), (True, "cancelled")])
def test_a_cancelled_series_lets_its_run_finish_without_retries(world, kill, state):
    world.at("2027-03-10T01:00Z").step()
    trigger(world.session, "a")
    cancel_series(world.session, "a", kill=kill)
    world.step()
    assert bool(world.stops) == kill
    world.end(code=143, ending="stopped" if kill else "exit")
    assert [run.state for run in world.runs()] == [state, "cancelled"]


@pytest.mark.parametrize(
    "act",
    [
        trigger,
        reschedule.reevaluate,
        reschedule.skip,
        lambda session, name: pause(session, Selector((name,))),
        lambda session, name: resume(session, Selector((name,))),
    ],
)
def test_a_cancelled_schedule_can_only_be_restarted(world, act):
    cancel_series(world.session, "a")
    with pytest.raises(Refused, match="recur restart a"):
        act(world.session, "a")


def test_a_restart_with_nothing_to_run_changes_nothing(world):
    reschedule.reschedule(world.session, "a", {"until": "2027-03-10 01:30"})
    with pytest.raises(Refused, match="only a cancelled or finished"):
        restart(world.session, "a")
    world.at("2027-03-10T02:00Z").work_off()
    before = world.schedule("a")
    with pytest.raises(Refused, match="no slot to come"):
        restart(world.session, "a")
    assert world.schedule("a") == before


def test_add_may_be_repeated_and_replaces_as_sync_would(world):
    add(world.session, "t-1", "clean", DAILY, args=[1])
    [start] = [start for start in world.at("2027-03-10T03:00Z").work_off() if start.job.call]
    assert start.job.args == [1]
    pause(world.session, Selector(("t-1",)))
    before = world.schedule("t-1")
    assert add(world.session, "t-1", "clean", DAILY, args=[1]).schedules == [before]
    [moved] = add(world.session, "t-1", "clean", DAILY | {"at": "04:00"}, args=[1]).schedules
    assert (moved.state, moved.series.run_count, world.cursor("t-1")) == ("paused", 1, "2027-03-10T04:00Z")
    assert "t-1" not in world.sync()


def test_add_with_restart_begins_a_new_series(world):
    world.sync("jobs: {clean: {command: 'true', overlap: skip}}", force=True)
    add(world.session, "t-1", "clean", DAILY)
    cancel_series(world.session, "t-1")
    [anew] = add(world.session, "t-1", "clean", DAILY, restart=True).schedules
    assert (anew.series.number, anew.state) == (2, "active")
    assert "share the lock 'clean'" in told(world, add(world.session, "t-2", "clean", DAILY))
    assert remove(world.session, "t-1").schedules[0].state == "removed"


def test_add_and_remove_leave_the_file_alone(world):
    with pytest.raises(Refused, match="comes from the file"):
        add(world.session, "a", "clean", DAILY)
    with pytest.raises(Refused, match="comes from the file"):
        remove(world.session, "a")
    with pytest.raises(NotFound, match="did you mean clean"):
        add(world.session, "t-1", "claen", DAILY)
