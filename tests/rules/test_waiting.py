import pytest

from recur.model.problem import NoRunner, Paused
from recur.model.run import LockState, Origin
from recur.rules.waiting import (
    AwaitingJitter,
    AwaitingRetry,
    BehindLock,
    Deferred,
    QueueFull,
    Ready,
    wait_reason,
)
from tests.rules.records import NOW, a_pause, a_run, a_runner, a_schedule

SOON = NOW + 30
PAUSED = Paused(schedule="a", by="ann", since=NOW - 5, until=None, reason="disk swap")


@pytest.mark.parametrize(
    ("run", "schedule", "facts", "reason"),
    [
        ({}, {}, {}, Ready()),
        ({"ready_at": NOW}, {}, {}, Ready()),
        ({"lock_state": LockState.PAUSED, "ready_at": SOON}, {"pause": a_pause()}, {"runners": []}, PAUSED),
        ({"origin": Origin.TRIGGER}, {"pause": a_pause()}, {}, Ready()),
        ({"lock_state": LockState.WAITING}, {}, {"first_in_line": a_run(id=3)}, BehindLock(lock="a", run=3)),
        (
            {"lock_state": LockState.WAITING},
            {},
            {"first_in_line": a_run(id=3, schedule="b"), "runners": []},
            BehindLock(lock="a", run=3, owner="b"),
        ),
        ({"lock_state": LockState.WAITING}, {}, {}, BehindLock(lock="a", run=None)),
        ({"ready_at": SOON, "attempts": 1}, {}, {"runners": []}, AwaitingRetry(SOON)),
        ({"ready_at": SOON, "attempts": 1}, {"jitter_offset": 90}, {}, AwaitingRetry(SOON)),
        ({"ready_at": SOON}, {"jitter_offset": 90}, {}, AwaitingJitter(SOON)),
        ({"ready_at": SOON}, {"jitter_offset": 10}, {}, Deferred(SOON)),
        ({"ready_at": SOON, "attempts": 2, "attempts_before_requeue": 2}, {}, {}, Deferred(SOON)),
        ({}, {}, {"runners": []}, NoRunner()),
        ({"queue": "heavy"}, {}, {"runners": [a_runner(queues=["default"])]}, NoRunner(queue="heavy")),
        ({"host": "there"}, {}, {}, NoRunner(host="there")),
        ({}, {}, {"queue_limit": 2, "queue_running": 2}, QueueFull(queue="default", limit=2)),
        ({}, {}, {"queue_limit": 2, "queue_running": 1}, Ready()),
        ({}, {}, {"queue_limit": 2, "queue_running": 2, "runners": []}, NoRunner()),
    ],
)
def test_what_a_pending_run_waits_for(run, schedule, facts, reason):
    facts = {"runners": [a_runner()]} | facts
    assert wait_reason(a_run(**run), a_schedule(**schedule), **facts, now=NOW) == reason


def test_a_run_with_no_schedule():
    assert wait_reason(a_run(schedule=None, ready_at=SOON), None, runners=[], now=NOW) == Deferred(SOON)
