"""Two real connections, forced to meet in each order: the second begins while the first is uncommitted."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import pytest

from recur.actions.reschedule import reschedule
from recur.actions.runs import requeue
from recur.actions.schedules import cancel_series, restart
from recur.errors import Refused
from recur.queries.invariants import violations

both_orders = pytest.mark.parametrize("order", [1, -1], ids=["as-written", "reversed"])


@pytest.fixture(autouse=True)
def a_run_is_going(world):
    world.sync("schedules: {job: {every: hour, command: 'true'}}")
    world.at("2027-03-10T01:00Z").step()
    yield
    assert violations(world.db) == []


def race(world, order, *actions):
    """Returns each action's result or refusal, in the order written."""
    first_is_inside, second_has_begun = Event(), Event()
    both_are_connected = Barrier(2)

    def take_part(action, is_first):
        session = world.another_session()
        both_are_connected.wait(10)
        db, announce, writing = session.db, session.db.announce, session.db.writing

        def linger():
            first_is_inside.set()
            assert second_has_begun.wait(10)
            announce()

        def begin(**how):
            assert first_is_inside.wait(10)
            second_has_begun.set()
            return writing(**how)

        if is_first:
            db.announce = linger
        else:
            db.writing = begin
        try:
            return action(session)
        except Refused as refusal:
            return refusal
        finally:
            db.close()

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(take_part, actions[::order], [True, False]))[::order]


@both_orders
def test_a_reschedule_against_a_run_that_is_finishing(world, order):
    race(
        world,
        order,
        lambda session: reschedule(session, "job", {"at": ":20"}),
        lambda session: world.end(db=session.db),
    )
    schedule = world.schedule("job")
    assert (world.cursor("job"), schedule.version, schedule.series.run_count, schedule.health.recent) == (
        "2027-03-10T01:20Z",
        2,
        1,
        ("succeeded",),
    )


@both_orders
def test_a_requeue_against_a_cancel(world, order):
    world.end(code=1)
    requeued, _ = race(
        world,
        order,
        lambda session: requeue(session, [1]),
        lambda session: cancel_series(session, "job"),
    )
    assert (world.run(1).state, isinstance(requeued, Refused)) == (
        ("cancelled", False) if order == 1 else ("failed", True)
    )


@both_orders
def test_a_restart_against_the_end_of_a_run_of_the_old_series(world, order):
    cancel_series(world.session, "job")
    race(
        world,
        order,
        lambda session: restart(session, "job"),
        lambda session: world.end(code=1, db=session.db),
    )
    schedule = world.schedule("job")
    assert (
        world.run(1).state,
        schedule.series.number,
        schedule.series.run_count,
        schedule.health.failures,
    ) == ("failed", 2, 0, 0)


def test_a_run_of_the_old_series_still_holds_the_lock(world):
    cancel_series(world.session, "job")
    restart(world.session, "job")
    assert world.later("1h").step() == []
    assert world.run(2).blocker == 1


@both_orders
def test_two_reschedules_from_one_version(world, order):
    moves = [
        lambda session, at=at: reschedule(session, "job", {"at": at}, if_version=1) for at in (":10", ":20")
    ]
    winner, loser = race(world, order, *moves)[::order]
    assert "is at version 2, not 1" in loser.cause
    assert [event.data for event in world.events("schedule.rescheduled")] == [winner.facts]
    assert world.cursor("job") == ("2027-03-10T01:10Z" if order == 1 else "2027-03-10T01:20Z")
