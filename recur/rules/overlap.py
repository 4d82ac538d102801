"""What a new run does about the unfinished ones under its lock."""

from collections.abc import Iterable
from enum import Enum, auto

import msgspec
from msgspec import Struct

from recur.model.job import Arguments, Job, Overlap
from recur.model.run import Run, RunState
from recur.model.schedule import AnySchedule
from recur.model.timing import Instant, Slot


class Verdict(Enum):
    START = auto()
    WAIT = auto()
    GO_NEXT = auto()
    SKIP = auto()
    REPLACE = auto()


def lock_of(job_name: str, job: Job, schedule: AnySchedule | None, args: Arguments | None = None) -> str:
    """`args` are a one-off's. With other arguments it is other work, so it has its own lock."""
    if schedule and schedule.definition:
        return schedule.definition.lock_for(schedule.name, job)
    if args and not job.lock:
        from hashlib import blake2b  # it loads OpenSSL, which a runner with no one-offs can do without

        digest = blake2b(msgspec.json.encode(args, order="sorted"), digest_size=8).hexdigest()
        return f"{job_name} with {digest}"
    return job.lock or job_name


class Ahead(Struct, frozen=True, kw_only=True):
    """The unfinished runs under a new run's lock."""

    waiting: int = 0  # how many of them wait for the lock
    has_own: bool = False  # one of its own schedule, backfills aside, or a triggered one of its job
    has_backfill: bool = False
    only_backfill: bool = False


def judge(job: Job, ahead: Ahead | None, *, always_queue: bool) -> Verdict:
    policy = job.overlap_policy
    if ahead is None or policy is Overlap.CONCURRENT:
        return Verdict.START
    if always_queue or (policy is Overlap.QUEUE and ahead.waiting < job.max_backlog):
        return Verdict.WAIT
    if policy is Overlap.REPLACE:
        return Verdict.REPLACE
    # It goes before a backfill, or repairing old gaps would make new ones.
    if policy is Overlap.SKIP_OWN and not ahead.has_own:
        return Verdict.GO_NEXT if ahead.has_backfill else Verdict.WAIT
    return Verdict.GO_NEXT if ahead.only_backfill else Verdict.SKIP


def may_expire(run: Run, job: Job) -> bool:
    """Whether `max_age` limits its wait behind another schedule's run."""
    return job.max_age is not None and job.overlap_policy is Overlap.SKIP_OWN and not run.always_queue


def has_expired(run: Run, job: Job, *, now: Instant) -> bool:
    has_waited = run.state is RunState.PENDING and run.blocker is not None and not run.awaits
    return has_waited and may_expire(run, job) and now - run.slot > (job.max_age or 0)


def covered(since: Slot | None, earlier: Iterable[Run]) -> list[Run]:
    """The unbroken row of runs, skipped for overlap, that ends at `since`, where a new run's window begins.

    `earlier` and the result are newest first.
    """
    row = []
    for skipped in earlier:
        if skipped.slot != since or not skipped.is_overlap_skip or skipped.covered_by:
            break
        row.append(skipped)
        since = skipped.since
    return row
