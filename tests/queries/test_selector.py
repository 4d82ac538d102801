import pytest

from recur.actions.pause import pause
from recur.actions.schedules import cancel_series
from recur.errors import NotFound
from recur.queries.selector import Scope, Selector, select
from recur.queries.status import get_schedule

JOBS = "jobs: {shared: {command: 'true'}}\n"


@pytest.fixture
def db(world):
    def sync(*names):
        world.sync(
            JOBS + "schedules:\n" + "".join(f"  {name}: {{every: day, job: shared}}\n" for name in names)
        )

    sync("active", "cancelled", "paused", "removed")
    pause(world.session, Selector(("cancelled", "paused")))
    cancel_series(world.session, "cancelled")
    sync("active", "cancelled", "paused")
    return world.db


def test_what_patterns_select(db):
    for patterns, scope, names in [
        ("", Scope.LISTED, "active cancelled paused"),
        ("", Scope.ALL, "active cancelled paused removed"),
        ("*ed", Scope.LISTED, "cancelled paused"),
        ("*", Scope.PAUSABLE, "active"),
        ("shared", Scope.PAUSABLE, "active"),
        ("shared", Scope.RESUMABLE, "paused"),
        ("removed paused [ap]*", Scope.LISTED, "removed paused active"),
    ]:
        selected = select(db, Selector(tuple(patterns.split())), scope)
        assert [schedule.name for schedule in selected] == names.split(), (patterns, scope)


def test_a_pattern_that_selects_nothing_is_refused(db):
    for pattern, scope, words in [
        ("activ", Scope.LISTED, "did you mean active"),
        ("r*", Scope.LISTED, "stands for no schedule"),
        ("p*", Scope.PAUSABLE, "no schedule that is active"),
    ]:
        with pytest.raises(NotFound, match=words):
            select(db, Selector((pattern,)), scope)


def test_only_a_runner_that_names_a_dedicated_queue_serves_it(world):
    world.sync("""
        queues: {gpu: {limit: 1, dedicated: true}, slow: {limit: 1}}
        schedules:
          train: {every: 1m, command: "true", queue: gpu}
          tidy: {every: 1m, command: "true", queue: slow}
    """)
    assert [start.variables["RECUR_JOB"] for start in world.later("1m").step()] == ["tidy"]
    assert [problem.kind for problem in get_schedule(world.db, "train").problems] == ["unserved"]
    world.stop_runner()
    assert get_schedule(world.db, "train").last_run.waiting.queue == "gpu"
    world.arrive(queues=["gpu"])
    assert [start.variables["RECUR_JOB"] for start in world.step()] == ["train"]
