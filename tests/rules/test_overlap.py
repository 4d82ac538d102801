import pytest

from recur.model.job import Job, Misfire, Overlap
from recur.rules.overlap import Verdict, judge

BUSY = {"busy": True, "waiting": 0, "only_backfill": False, "always_queue": False}


@pytest.mark.parametrize(
    ("job", "lock", "verdict"),
    [
        (Job(), {"busy": False}, Verdict.START),
        (Job(), {}, Verdict.SKIP),
        (Job(), {"only_backfill": True}, Verdict.GO_NEXT),
        (Job(), {"always_queue": True}, Verdict.WAIT),
        (Job(misfire=Misfire.ALL), {}, Verdict.WAIT),
        (Job(overlap=Overlap.CONCURRENT), {"always_queue": True}, Verdict.START),
        (Job(overlap=Overlap.QUEUE, max_backlog=2), {"waiting": 1}, Verdict.WAIT),
        (Job(overlap=Overlap.QUEUE, max_backlog=2), {"waiting": 2}, Verdict.SKIP),
        (Job(overlap=Overlap.REPLACE), {}, Verdict.REPLACE),
        (Job(overlap=Overlap.REPLACE), {"always_queue": True}, Verdict.WAIT),
    ],
)
def test_verdict(job, lock, verdict):
    assert judge(job, **BUSY | lock) is verdict
