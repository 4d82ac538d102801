import pytest

from recur.model.job import Job, Misfire, Overlap
from recur.rules.overlap import Ahead, Verdict, judge


@pytest.mark.parametrize(
    ("job", "ahead", "always_queue", "verdict"),
    [
        (Job(), None, False, Verdict.START),
        (Job(), Ahead(has_own=True), False, Verdict.SKIP),
        (Job(), Ahead(), False, Verdict.WAIT),
        (Job(), Ahead(has_backfill=True), False, Verdict.GO_NEXT),
        (Job(), Ahead(has_own=True, has_backfill=True), False, Verdict.SKIP),
        (Job(), Ahead(has_own=True), True, Verdict.WAIT),
        (Job(overlap=Overlap.SKIP), Ahead(), False, Verdict.SKIP),
        (Job(overlap=Overlap.SKIP), Ahead(has_backfill=True), False, Verdict.SKIP),
        (Job(overlap=Overlap.SKIP), Ahead(has_backfill=True, only_backfill=True), False, Verdict.GO_NEXT),
        (Job(misfire=Misfire.ALL), Ahead(has_own=True), False, Verdict.WAIT),
        (Job(overlap=Overlap.CONCURRENT), Ahead(), True, Verdict.START),
        (Job(overlap=Overlap.QUEUE, max_backlog=2), Ahead(waiting=1), False, Verdict.WAIT),
        (Job(overlap=Overlap.QUEUE, max_backlog=2), Ahead(waiting=2), False, Verdict.SKIP),
        (Job(overlap=Overlap.REPLACE), Ahead(), False, Verdict.REPLACE),
        (Job(overlap=Overlap.REPLACE), Ahead(), True, Verdict.WAIT),
    ],
)
def test_verdict(job, ahead, always_queue, verdict):
    assert judge(job, ahead, always_queue=always_queue) is verdict
