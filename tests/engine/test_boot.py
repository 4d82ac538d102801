"""Which starts of process 1 an @reboot schedule runs for."""

import pytest

from recur.engine.boot import create_boot_runs
from recur.model.runner import Boot
from recur.store import schedules
from recur.units import DAY

FILE = "schedules: {daemon: {cron: '@reboot', command: start-daemon}}"


def runs_after(world, *, age, kernel="first", init_born=0.5):
    """How many runs there have been, once a runner has started in this boot."""
    create_boot_runs(world.db, world.arrive(), Boot(kernel=kernel, init_born=init_born, age=age))
    world.work_off()
    return len(world.runs())


@pytest.mark.parametrize(("age", "runs"), [(599, 1), (601, 0), (21 * DAY, 0)])
def test_a_new_schedule_runs_only_in_a_young_boot(world, age, runs):
    world.sync(FILE)
    assert runs_after(world, age=age) == runs
    assert runs_after(world.later("1d"), age=age + DAY) == runs
    assert runs_after(world.later("1d"), age=3600, kernel="second") == runs + 1


def test_a_step_of_the_clock_does_not_make_a_schedule_older_than_the_boot(world):
    world.sync(FILE)
    assert runs_after(world, age=3600) == 0
    assert runs_after(world.later("1d"), age=3700) == 0


def test_each_start_of_a_container_is_a_boot(world):
    world.sync(FILE)
    counts = [runs_after(world.later("1m"), age=1, init_born=born) for born in (100, 100, 220, 100, 220)]
    assert counts == [1, 1, 2, 2, 2]


@pytest.mark.parametrize("views", [(0.5, None, 0.5), (None, 0.5, None)])
def test_runners_from_which_process_1_is_hidden_agree_with_the_others(world, views):
    world.sync(FILE)
    for minutes, born in enumerate(views, 1):
        assert runs_after(world.later("1m"), age=60 * minutes, init_born=born) == 1


@pytest.mark.parametrize(("age", "runs"), [(30, 1), (3600, 0)])
def test_a_mark_of_the_released_version_holds_unless_a_container_has_just_started(world, age, runs):
    world.sync(FILE)
    with world.db.writing():
        schedules.mark_booted(world.db, "daemon", "test", "first")
    assert runs_after(world.later("1d"), age=age, init_born=100) == runs
    assert runs_after(world.later("1d"), age=3600, init_born=200) == runs + 1
