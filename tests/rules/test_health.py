import pytest

from recur.model.problem import FileDiffers, NoRunner, SilentRunner, SyncRefused, UndeliveredAlerts
from recur.model.run import RunState
from recur.model.runner import RunnerState
from recur.rules.health import RunnerStatus, blocker_of, schedule_problems, state_problems
from tests.rules.records import INTERNAL_STALL, NOW, PROVIDER_STALL, a_pause, a_run, a_runner, a_schedule

DEFAULT_ONLY = [a_runner(queues=["default"])]
REFUSAL = SyncRefused(time=NOW, cause="a typo")
UNDELIVERED = UndeliveredAlerts(count=2, error="refused")


@pytest.mark.parametrize(
    ("schedule", "facts", "kinds"),
    [
        ({}, {}, []),
        ({"pause": a_pause(), "position": NOW - 900}, {}, []),
        ({"fault": "unreadable", "failed_run": 7}, {}, ["broken"]),
        ({"removed": True, "fault": "unreadable"}, {}, []),
        ({"cancellations": {1: NOW}, "failed_run": 7}, {}, []),
        ({"halted_at": NOW, "failed_run": 7, "overdue": True}, {}, ["halted", "failing", "overdue"]),
        ({"check_at": NOW - 1}, {"runners": []}, ["overdue"]),
        ({"check_at": NOW + 1}, {}, []),
        ({"check_at": NOW - 1, "failed_run": 7, "failures": 1}, {}, ["failing"]),
        ({"stall": PROVIDER_STALL}, {}, ["provider"]),
        ({"stall": INTERNAL_STALL, "recheck_at": NOW + 60, "position": NOW - 900}, {}, ["internal"]),
        ({"updated_at": NOW + 61}, {}, ["clock"]),
        ({"updated_at": NOW + 60}, {}, []),
        ({"position": NOW - 61}, {}, ["late"]),
        ({"position": NOW - 60}, {}, []),
        ({"position": NOW - 61, "jitter_offset": 30}, {}, []),
        ({"position": NOW - 900, "recheck_at": NOW + 5}, {}, []),
        ({"position": NOW - 900, "updated_at": NOW - 5}, {}, []),
        ({"position": NOW - 900}, {"runners": [a_runner(started=NOW - 5)]}, []),
        ({"position": NOW - 900}, {"runners": []}, []),
        ({}, {"runners": DEFAULT_ONLY, "unfinished": [a_run(queue="heavy")] * 2}, ["unserved"]),
        ({}, {"runners": DEFAULT_ONLY, "unfinished": [a_run(queue="heavy", state=RunState.RUNNING)]}, []),
        ({}, {"runners": [], "unfinished": [a_run(queue="heavy")]}, []),
    ],
)
def test_a_schedules_problems(schedule, facts, kinds):
    problems = schedule_problems(a_schedule(**schedule), **{"runners": [a_runner()]} | facts, now=NOW)
    assert [problem.kind for problem in problems] == kinds


@pytest.mark.parametrize(
    ("unfinished", "is_requeued"), [([], False), ([a_run(id=8)], False), ([a_run()], True)]
)
def test_a_failed_run_may_be_requeued_already(unfinished, is_requeued):
    [failing] = schedule_problems(a_schedule(failed_run=7), runners=[], unfinished=unfinished, now=NOW)
    assert (failing.run, failing.is_requeued) == (7, is_requeued)


@pytest.mark.parametrize(
    ("schedule", "runners", "kind"),
    [
        ({"failed_run": 7, "overdue": True}, [a_runner()], None),
        ({"fault": "unreadable", "pause": a_pause()}, [], "broken"),
        ({"pause": a_pause(), "halted_at": NOW}, [], "paused"),
        ({"pause": a_pause(until=NOW)}, [], "no-runner"),
        ({"halted_at": NOW}, [], "halted"),
        ({"stall": PROVIDER_STALL}, [], "no-runner"),
        ({"stall": PROVIDER_STALL}, [a_runner()], "provider"),
        ({"stall": INTERNAL_STALL}, [a_runner()], "internal"),
        ({"provider_queue": "heavy"}, DEFAULT_ONLY, "no-runner"),
    ],
)
def test_what_blocks_due_slots(schedule, runners, kind):
    blocker = blocker_of(a_schedule(**schedule), runners=runners, now=NOW)
    assert (blocker and blocker.kind) == kind


def status(state="up", file_differs=False, **runner):
    return RunnerStatus(runner=a_runner(**runner), state=RunnerState(state), file_differs=file_differs)


@pytest.mark.parametrize(
    ("runners", "refusal", "undelivered", "problems"),
    [
        ([status()], None, None, []),
        ([], None, UNDELIVERED, [NoRunner(), UNDELIVERED]),
        ([status("stopped")], None, None, [NoRunner()]),
        ([status(only=7)], None, None, [NoRunner(has_temporary=True)]),
        (
            [status(), status("silent", host="far")],
            None,
            None,
            [SilentRunner(runner="r1", host="far", seen=NOW, running=0)],
        ),
        ([status(file_differs=True)] * 2, None, None, [FileDiffers(host="here")]),
        ([status(file_differs=True)], REFUSAL, None, [REFUSAL]),
    ],
)
def test_the_states_problems(runners, refusal, undelivered, problems):
    assert list(state_problems(runners, refusal, undelivered)) == problems
