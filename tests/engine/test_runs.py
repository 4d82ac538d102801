"""Overlap, queues, retries and hooks."""

import pytest

from recur.actions.runs import trigger
from recur.engine.boot import create_boot_runs
from recur.model.job import Retry
from recur.model.runner import Boot
from tests.support.world import backfill, told

MINUTELY = "schedules: {{job: {{every: minute, command: 'true', {}}}}}"


def tick(world, times):
    return [start for _ in range(times) for start in world.later("1m").step()]


def states(world):
    return [run.state for run in world.runs()]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", ["running", "skipped", "skipped", "skipped"]),
        ("overlap: queue, max_backlog: 2", ["running", "pending", "pending", "skipped"]),
        ("overlap: concurrent", ["running"] * 4),
        ("overlap: replace", ["running", "cancelled", "cancelled", "pending"]),
    ],
)
def test_slots_that_come_while_a_run_is_going(world, keys, expected):
    world.sync(MINUTELY.format(keys))
    tick(world, 4)
    assert states(world) == expected
    assert {run.blocker for run in world.runs() if run.state == "skipped"} <= {1}
    assert world.schedule("job").series.run_count == 4 - expected.count("skipped")


def test_replace_starts_only_once_the_earlier_process_is_gone(world):
    world.sync(MINUTELY.format("overlap: replace, retry: 3"))
    [first] = tick(world, 2)
    assert world.stops == {first.ref.key}
    [second] = world.end(ending="stopped", code=143)
    assert (world.run(1).state, world.run(1).reason, second.ref.run) == ("cancelled", "replaced", 2)


def test_a_trigger_is_never_skipped_or_replaced(world):
    world.sync(MINUTELY.format("overlap: replace"))
    trigger(world.session, "job")
    assert "behind run 1" in told(world, trigger(world.session, "job"))
    tick(world, 1)
    assert (states(world), world.stops) == (["running", "pending", "pending"], set())
    world.work_off()
    assert states(world) == ["succeeded"] * 3


@pytest.mark.parametrize(
    ("job", "second", "expected"),
    [
        ("", "", ["pending", "running"]),
        ("overlap: skip", "", ["running", "skipped"]),
        ("", "args: [2]", ["running", "running"]),
        ("", "env: {A: b}", ["running", "running"]),
        ("lock: disk", "args: [2]", ["pending", "running"]),
    ],
)
def test_what_counts_as_the_same_work(world, job, second, expected):
    world.sync(f"""
        jobs: {{shared: {{command: 'true', {job}}}}}
        schedules: {{a: {{job: shared, every: minute}}, b: {{job: shared, every: minute, {second}}}}}
    """)
    tick(world, 1)
    assert sorted(states(world)) == expected


def test_a_renamed_lock_still_keeps_a_job_from_overlapping_itself(world):
    world.sync(MINUTELY.format(""))
    tick(world, 1)
    world.sync(MINUTELY.format("lock: other"))
    assert tick(world, 1) == []


def test_limits_of_a_queue_and_of_the_runner(world):
    entries = "".join(
        f"  {name}{n}: {{every: minute, command: 'true', queue: {name}}}\n"
        for name in ("heavy", "default")
        for n in range(3)
    )
    world.sync(f"concurrency: 4\nqueues: {{heavy: 2}}\nschedules:\n{entries}")
    world.arrive(queues=["heavy"])
    assert [start.job.queue for start in tick(world, 1)] == ["heavy", "heavy"]
    world.arrive()
    assert [start.job.queue for start in world.step()] == ["default", "default"]
    world.work_off()
    assert states(world) == ["succeeded"] * 6


def test_retries_hold_the_lock_and_on_failure_fires_once(world):
    world.sync(MINUTELY.format("retry: 3, on_retry: retrying, on_failure: failing"))
    starts = tick(world, 1)
    while world.run(1).is_unfinished:
        starts += world.end(code=3, output=b"disk full\n") + world.later("30s").step()
    mine = [start for start in starts if start.ref.run == 1]
    assert [start.job.command for start in mine] == ["true", "retrying"] * 3 + ["true", "failing"]
    facts = [mine[-1].variables[f"RECUR_{name}"] for name in ("ATTEMPT", "EXIT_CODE", "REASON", "OUTPUT")]
    assert facts == ["4", "3", "exit", "disk full\n"]
    assert (world.run(1).state, world.run(2).state, world.run(2).blocker) == ("failed", "skipped", 1)


@pytest.mark.parametrize(("failures", "delay"), [(1, 30), (2, 60), (8, 3600), (5000, 3600), (5001, None)])
def test_backoff(failures, delay):
    assert Retry(times=5000).delay_after(failures) == delay


def test_an_attempt_uses_the_job_as_it_is_then(world):
    world.sync(MINUTELY.format("retry: 1"))
    tick(world, 1)
    world.end(code=1)
    world.sync(MINUTELY.format("retry: 1").replace("'true'", "edited"))
    assert [start.job.command for start in world.later("30s").step()] == ["edited"]


def test_a_failing_hook_is_recorded_and_changes_nothing(world):
    world.sync(MINUTELY.format("on_success: {call: 'app:done'}, args: [1], env: {TOKEN: hunter22}"))
    tick(world, 1)
    [hook] = world.end()
    assert (hook.job.call, hook.job.command, hook.job.args) == ("app:done", None, None)
    world.end(code=9, output=b"bad token hunter22")
    [event] = world.events("hook.failed")
    assert (event.data["output"], states(world)) == ("bad token ${TOKEN}", ["succeeded"])


@pytest.mark.parametrize(
    ("ending", "keys", "state", "attempts"),
    [
        ("interrupted", "", "failed", 1),
        ("interrupted", "retry: 1", "pending", 1),
        ("unbegun", "", "running", 1),
    ],
)
def test_an_attempt_whose_end_is_unknown_or_that_never_began(world, ending, keys, state, attempts):
    world.sync(MINUTELY.format(keys))
    tick(world, 1)
    world.end(ending=ending, code=None)
    assert (world.run(1).state, world.run(1).attempts, len(world.events("run.started"))) == (
        state,
        attempts,
        1,
    )


def test_an_outcome_recorded_twice_counts_once(world):
    world.sync(MINUTELY.format(""))
    [start] = tick(world, 1)
    world.end(code=1)
    world.going[start.ref.key] = start
    world.end(ending="unbegun")
    assert (states(world), world.schedule("job").health.failures) == (["failed"], 1)


def test_runs_that_were_concurrent_take_turns_once_the_job_is_not(world):
    world.sync(MINUTELY.format("overlap: concurrent, retry: 1"))
    tick(world, 2)
    world.end(code=1)
    world.sync(MINUTELY.format("overlap: queue, retry: 1"))
    assert [start.ref.run for start in world.later("30s").step()] == [1]
    assert [start.ref.run for start in world.end()] == [2]


@pytest.mark.parametrize(
    ("keys", "boots"), [("", 2), ("max_runs: 1", 1), ("exclude: wed", 0), ("queue: other", 0)]
)
def test_reboot_runs_once_in_each_boot(world, keys, boots):
    world.sync(f"queues: {{other: 1}}\nschedules: {{job: {{cron: '@reboot', command: 'true', {keys}}}}}")
    for kernel in ("first", "first", "second"):
        boot = Boot(kernel=kernel, init_born=0, age=30)
        create_boot_runs(world.db, world.later("1m").arrive(queues=["default"]), boot)
        world.work_off()
    assert states(world) == ["succeeded"] * boots


def test_a_backlog_moves_on_when_another_schedule_replaces_its_run(world):
    world.sync("""
        schedules:
          a: {cron: 10 * * * *, command: 'true', lock: disk, misfire: all}
          b: {cron: "5,20 0 * * *", command: 'true', lock: disk, overlap: replace}
    """)
    for minute in ("05", "10", "20"):
        world.at(f"2027-03-10T00:{minute}Z").step()
    world.work_off()
    world.at("2027-03-10T01:10Z").work_off()
    assert world.fates("a") == [("2027-03-10T00:10Z", "cancelled"), ("2027-03-10T01:10Z", "succeeded")]


def test_a_run_keeps_its_job_and_lock_when_its_schedule_changes_job(world):
    text = "defaults: {retry: 1}\njobs: {x: {command: x}, y: {command: y}}\n"
    text += "schedules: {s: {every: minute, job: %s}}"
    world.sync(text % "x")
    tick(world, 1)
    world.sync(text % "y")
    trigger(world.session, "x")
    assert (world.step(), world.run(1).job) == ([], "x")
    assert [start.job.command for start in world.end(code=1) + world.later("30s").step()] == ["x", "y"]


def test_a_backfill_makes_no_new_gap(world):
    world.sync(MINUTELY.format(""))
    backfill(world.session, "job", world.now - 180, world.now)
    tick(world, 2)
    assert states(world) == ["running", "pending", "pending", "pending", "skipped"]
    assert [start.ref.run for start in world.work_off()] == [4, 2, 3]


def test_the_database_refuses_a_second_open_attempt_under_one_lock(world):
    world.sync("schedules: {a: {every: minute, command: x}, b: {every: minute, command: x}}")
    tick(world, 1)
    with pytest.raises(world.db.data_errors, match=r"attempts[._](one_per_)?lock"):
        world.db.execute("UPDATE attempts SET lock = 'a'")
