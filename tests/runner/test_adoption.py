"""A job outlives its runner, and the next runner records the truth about it."""

import time

from recur.actions.runs import cancel_run
from tests.process.harness import is_alive, kill
from tests.support.waiting import eventually


def crash(runner):
    runner.kill()
    runner.wait()


def test_an_adopted_run_keeps_its_lock_and_its_result(site_on_each_store):
    site = site_on_each_store
    site.define("schedules: {held: {every: 1s, command: $HELD}}")
    runner = site.runner(host="here")
    [run, *_] = eventually(site.runs)
    pid, supervisor = site.pids(run.id)
    crash(runner)
    site.says(site.runner(host="here"), f"skipped: run {run.id} is unfinished")
    assert [running.id for running in site.runs(state="running")] == [run.id]
    site.release()
    assert site.ended(run.id) == ("failed", "exit", 7)
    assert site.output(run.id) == f"{pid} {supervisor}\nlate\n"
    assert len(site.events("runner.lost")) == 1


def test_a_run_that_ended_unseen_does_not_block_the_next_slot(site):
    site.define("schedules: {held: {every: 1s, command: $HELD}}")
    runner = site.runner()
    [run, *_] = eventually(site.runs)
    _, supervisor = site.pids(run.id)
    crash(runner)
    site.release()
    eventually(lambda: not is_alive(supervisor) and site.db.value("SELECT due FROM schedules") < time.time())
    before = len(site.runs())
    assert site.launch(once=True).wait(30) == 0
    assert site.ended(run.id) == ("failed", "exit", 7)
    assert [run.state for run in site.runs()[before:]] == ["failed"]


def test_an_adopted_run_times_out_or_is_cancelled(site):
    site.define("""
        schedules:
          slow: {$NEVER, command: $HELD, timeout: 1s}
          held: {$NEVER, command: $HELD}
    """)
    runner = site.runner()
    (held, held_pid, _), (slow, slow_pid, _) = site.held(), site.held("slow")
    crash(runner)
    cancel_run(site.session, held)
    site.runner()
    assert site.ended(held) == ("cancelled", "cancelled", 143)
    assert site.ended(slow) == ("failed", "timeout", 143)
    assert not is_alive(held_pid) and not is_alive(slow_pid)


def test_a_run_is_interrupted_when_everything_was_killed(site):
    site.define("schedules: {held: {$NEVER, command: $HELD}}")
    runner = site.runner()
    run, pid, supervisor = site.held()
    crash(runner)
    kill(supervisor)
    kill(pid)
    site.release()
    following = site.trigger("held")
    site.runner()
    assert site.ended(run) == ("failed", "interrupted", None)
    assert site.ended(following) == ("failed", "exit", 7)


def test_a_job_finishes_its_work_without_its_supervisor(site):
    site.define("schedules: {held: {$NEVER, command: $HELD}, quick: {$NEVER, command: 'true'}}")
    site.runner()
    run, _, supervisor = site.held()
    kill(supervisor)
    assert site.ended(site.trigger("quick"))[0] == "succeeded" and site.run(run).state == "running"
    site.release()
    assert site.ended(run) == ("failed", "interrupted", None) and (site.folder / "finished").exists()


def test_waiting_for_a_trigger_neither_waits_for_other_runs_nor_harms_them(site):
    site.define("schedules: {held: {$NEVER, command: $HELD}, quick: {$NEVER, command: echo hello}}")
    runner = site.runner()
    run, pid, _ = site.held()
    crash(runner)
    assert site("trigger", "quick", "--wait").stdout == "hello\n" and is_alive(pid)
    site.release()
    site.runner()
    assert site.ended(run) == ("failed", "exit", 7)
