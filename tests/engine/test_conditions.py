import pytest

from recur.actions import pause, runs
from recur.model.outcome import Ending, Outcome
from recur.queries.explain import explain
from recur.queries.gaps import gaps
from recur.queries.history import attempt_output
from recur.queries.records import run_records
from recur.queries.selector import Selector
from recur.render.explain import ExplanationText
from recur.render.gaps import gap_text
from recur.rules.repairs import Requeue
from recur.store import alerts


def hourly(world, only_if="test -e ready", more=""):
    world.sync(f"schedules:\n  a: {{every: hour, command: work, only_if: {only_if}, {more}}}")
    (check,) = world.at("2027-03-10T01:00Z").step()
    return check


def answer(world, check, **how):
    del world.going[check.ref.key]
    return world.step([(check.ref, Outcome(check.ref.key, Ending.EXIT, ended=world.now, **how))])


def test_a_yes_starts_the_job_as_the_first_attempt(world):
    check = hourly(world, more="on_start: hello")
    assert (check.job.command, check.variables["RECUR_STAMP"]) == ("test -e ready", "20270310T010000")
    assert not world.events("run.started")
    assert [start.job.command for start in world.end()] == ["work", "hello"]
    world.end()
    (run,) = run_records(world.db, world.runs())
    assert (run.state, len(run.attempts), len(world.events("run.started"))) == ("succeeded", 1, 1)


def test_a_yes_that_is_recorded_twice_starts_one_job(world):
    check = hourly(world)
    outcome = (check.ref, Outcome(check.ref.key, Ending.EXIT, exit_code=0))
    assert (len(world.step([outcome])), world.step([outcome])) == (1, [])


def test_a_no_skips_the_run_and_is_no_failure_or_success(world):
    hourly(world, more="retry: 3, on_failure: page, on_success: cheer")
    assert world.end(code=1) == []
    (run,) = world.runs()
    health = world.schedule("a").health
    assert (run.state, run.reason, health.failures, health.last_success_at) == (
        "skipped",
        "condition",
        0,
        None,
    )
    assert not gaps(world.db)


def test_each_retry_is_checked(world):
    hourly(world, more="retry: 1")
    world.end()
    world.end(code=3)
    assert [start.job.command for start in world.later("30s").step()] == ["test -e ready"]


def test_a_no_before_a_retry_leaves_the_run_failed(world):
    world.sync("""
        schedules:
          a: {every: hour, command: work, only_if: check, retry: 3, on_failure: page, notify: {command: cat}}
          b: {after: a, command: follow}
    """)
    world.at("2027-03-10T01:00Z").step()
    world.end()
    world.end(code=3, output=b"disk full")
    world.later("30s").step()
    (hook,) = world.end(code=1)
    assert (hook.variables["RECUR_EXIT_CODE"], hook.variables["RECUR_OUTPUT"]) == ("3", "disk full")
    (run,) = world.runs("a")
    assert (run.state, run.reason, run.attempts, run.ended) == ("failed", "exit", 1, world.now)
    assert (world.schedule("a").health.failures, world.runs("b")[0].state) == (1, "blocked")
    assert [gap.repair for gap in gaps(world.db)] == [Requeue((run.id,))]
    (alert,) = alerts.TABLE.select(world.db, "WHERE kind = 'failed'")
    verdict, about_run, *_ = ExplanationText(explain(world.db, "a")).body
    assert verdict.endswith("ran, and failed.") and "disk full" in alert.body
    for text in (about_run, alert.body, world.events("run.failed")[0].message):
        assert "exit 3: not retried, since its `only_if` said no" in text


def test_a_no_after_a_failed_check_skips_the_run(world):
    hourly(world, more="retry: 1")
    world.end(code=2)
    world.later("30s").work_off(code=1)
    assert world.runs()[0].state == "skipped"


def test_a_no_after_a_requeue_leaves_the_failure_standing(world):
    world.sync("""
        schedules:
          a: {every: hour, command: work, only_if: check}
          b: {every: hour, after: a, command: report}
    """)
    world.at("2027-03-10T01:00Z").step()
    world.end()
    world.end(code=3, output=b"disk full")
    (run,) = world.runs("a")
    for _ in range(2):
        runs.requeue(world.session, [run.id])
        world.work_off(code=1)
        assert (world.run(run.id).state, world.runs("b")[0].state) == ("failed", "blocked")
        assert [gap.repair for gap in gaps(world.db)] == [Requeue((run.id,))]
    verdict, about_run, *_ = ExplanationText(explain(world.db, "a")).body
    assert verdict.endswith("ran, and failed.")
    assert about_run.endswith("(exit 3: not retried, since its `only_if` said no).")
    assert attempt_output(world.db, run.id, None).output.since() == b"disk full"
    runs.requeue(world.session, [run.id])
    world.work_off()
    assert [run.state for run in world.runs()] == ["succeeded", "succeeded"]


def test_a_no_after_a_requeue_leaves_a_stopped_run_cancelled(world):
    run_id = hourly(world, more="on_failure: page").ref.run
    world.end()
    runs.cancel_run(world.session, run_id)
    world.end(ending="stopped")
    runs.requeue(world.session, [run_id])
    world.step()
    assert world.end(code=1) == []
    assert (world.run(run_id).state, len(gaps(world.db))) == ("cancelled", 1)


def test_a_no_after_a_requeue_leaves_a_replaced_run_replaced(world):
    run_id = hourly(world, more="overlap: replace").ref.run
    world.end()
    world.later("1h").step()
    world.end(ending="stopped")
    world.work_off()
    runs.requeue(world.session, [run_id])
    world.work_off(code=1)
    [gap] = gaps(world.db)
    assert gap_text(gap, world.now) == "run 1 was replaced by a later one (overlap: replace)"


@pytest.mark.parametrize("codes", [[1], [2], [0, 0]], ids=["skipped", "its check failed", "succeeded"])
def test_a_no_after_a_requeue_skips_a_run_that_left_nothing_unfinished(world, codes):
    hourly(world)
    for code in codes:
        world.end(code=code)
    runs.requeue(world.session, [world.runs()[0].id], force=True)
    world.work_off(code=1)
    assert world.runs()[0].state == "skipped"


@pytest.mark.parametrize(
    ("how", "state", "words"),
    [
        ({"exit_code": 0, "result": "true"}, "running", None),
        ({"exit_code": 0, "result": '["a.csv"]'}, "running", None),
        ({"exit_code": 0, "result": "false"}, "skipped", None),
        ({"exit_code": 0, "result": "0"}, "skipped", None),
        ({"exit_code": 1}, "skipped", None),
        ({"exit_code": 0}, "failed", "returned None"),
        ({"exit_code": 1, "exception": "OSError: gone"}, "failed", "OSError: gone: in its `only_if`"),
        ({"exit_code": 127}, "failed", "exit 127: in its `only_if`"),
    ],
)
def test_what_a_call_answers(world, how, state, words):
    answer(world, hourly(world, "{call: 'app:is_ready'}"), **how)
    assert world.runs()[0].state == state
    assert [words in event.message for event in world.events("run.failed")] == ([True] if words else [])


def test_a_wait_uses_no_place_or_retry_and_goes_on_at_a_yes(world):
    world.sync("""
        concurrency: 1
        schedules:
          a: {every: hour, command: work, only_if: {command: check, wait: 30m, poll: 5m}}
          b: {every: hour, command: other}
    """)
    world.at("2027-03-10T01:00Z").step()
    assert [start.job.command for start in world.end(code=1)] == ["other"]
    assert run_records(world.db, world.runs("a"))[0].waiting.kind == "condition"
    assert world.later("4m").end() == []
    assert [start.job.command for start in world.later("1m").step()] == ["check"]
    (job,) = world.end()
    assert (job.job.command, job.variables["RECUR_ATTEMPT"]) == ("work", "1")


def test_a_wait_that_runs_out_fails_the_run_and_a_requeue_waits_afresh(world):
    hourly(world, "{command: check, wait: 150s}", "retry: 2")
    world.end(code=1)
    for pause_length in ("1m", "1m", "30s"):
        assert len(world.later(pause_length).step()) == 1
        world.end(code=1)
    (run,) = world.runs()
    assert (run.state, run.reason, run.attempts) == ("failed", "condition", 1)
    assert len(world.events("run.waiting")) == 1
    runs.requeue(world.session, [run.id])
    world.work_off(code=1)
    assert world.run(run.id).condition_deadline == world.now + 150


def test_a_yes_during_a_pause_is_asked_again_after_it(world):
    hourly(world)
    pause.pause(world.session, Selector(("a",)))
    assert world.end() == []
    pause.resume(world.session, Selector(("a",)))
    assert [start.job.command for start in world.step()] == ["test -e ready"]


def test_a_run_that_is_cancelled_during_its_check_never_starts(world):
    check = hourly(world)
    runs.cancel_run(world.session, check.ref.run)
    assert (world.end(), world.runs()[0].state) == ([], "cancelled")


def test_a_yes_that_no_runner_took_up_in_time_is_asked_again(world):
    check = hourly(world)
    yes = (check.ref, Outcome(check.ref.key, Ending.EXIT, ended=world.now, exit_code=0))
    del world.going[check.ref.key]
    assert [start.job.command for start in world.later("10m").step([yes])] == ["test -e ready"]
    assert [start.job.command for start in world.end()] == ["work"]


@pytest.mark.parametrize(
    ("only_if", "words"),
    [("check", "was skipped at"), ("{command: check, wait: 1m}", "when its `wait` ran out")],
)
def test_why_does_not_take_a_check_for_the_job(world, only_if, words):
    hourly(world, only_if)
    world.end(code=1)
    world.later("1m").work_off(code=1)
    verdict, about_run = ExplanationText(explain(world.db, "a")).body
    assert verdict.endswith("did not run.") and words in about_run
