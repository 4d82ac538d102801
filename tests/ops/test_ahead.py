"""A step that is taken just before its slot."""

import pytest

from recur.ops.engine import step
from recur.ops.engine.step import Ahead
from recur.store import runs
from tests.support.world import instant

SLOT = instant("2027-03-10T00:02Z")


def minutely(world, *names):
    world.at("2027-03-10T00:01:30Z")
    world.sync("schedules:\n" + "".join(f"  {name}: {{every: minute, command: 'true'}}\n" for name in names))
    world.step()


def test_its_runs_are_dated_at_the_slot_and_unseen_until_the_commit(world):
    minutely(world, "a")
    other, seen = world.another_session(), []
    world.step(ahead=Ahead(SLOT, 1, lambda: seen.append(runs.history(other.db))))
    assert seen == [[]]
    assert [(run.slot, run.created, run.state) for run in runs.history(other.db)] == [(SLOT, SLOT, "running")]


def test_it_leaves_no_trace_if_it_is_given_up(world):
    def give_up():
        raise InterruptedError

    minutely(world, "a")
    before = world.schedule("a"), world.events()
    with pytest.raises(InterruptedError):
        world.step(ahead=Ahead(SLOT, 1, give_up))
    assert (world.schedule("a"), world.events()) == before and not world.runs()


@pytest.mark.parametrize(("ends_in_time", "state"), [(True, "running"), (False, "skipped")])
def test_overlap_is_judged_only_once_the_slot_has_come(world, ends_in_time, state):
    minutely(world, "slow", "quick")
    orders = {order.variables["RECUR_JOB"]: order for order in world.at("2027-03-10T00:02Z").step()}
    world.end(orders["quick"])
    [early] = world.at("2027-03-10T00:02:59Z").step(ahead=Ahead(SLOT + 60, 2, lambda: None))
    assert early.variables["RECUR_JOB"] == "quick" and len(world.runs("slow")) == 1
    if ends_in_time:
        world.end(orders["slow"])
    world.at("2027-03-10T00:03Z").step()
    assert world.fates("slow")[-1] == ("2027-03-10T00:03Z", state)


def test_the_agenda_counts_the_crowd_and_one_step_takes_it_all(world):
    crowd = step.BATCH + 50
    minutely(world, *(f"s{number}" for number in range(crowd)))
    assert step.step(world.db, world.runner, str).agenda[:2] == (SLOT, crowd)
    world.step(ahead=Ahead(SLOT, crowd, lambda: None))
    assert len(world.runs()) == crowd
