"""What a new run does about the unfinished ones under its lock."""

from enum import Enum, auto

from recur.model.job import Job, Overlap
from recur.model.schedule import AnySchedule


class Verdict(Enum):
    START = auto()
    WAIT = auto()
    GO_NEXT = auto()
    SKIP = auto()
    REPLACE = auto()


def lock_of(job_name: str, job: Job, schedule: AnySchedule | None) -> str:
    if schedule and schedule.definition:
        return schedule.definition.lock_for(schedule.name, job)
    return job.lock or job_name


def judge(job: Job, *, busy: bool, waiting: int, only_backfill: bool, always_queue: bool) -> Verdict:
    """`busy` is whether the lock has any unfinished run; `waiting`, how many of those wait for it."""
    policy = job.overlap_policy
    if not busy or policy is Overlap.CONCURRENT:
        return Verdict.START
    if always_queue or (policy is Overlap.QUEUE and waiting < job.max_backlog):
        return Verdict.WAIT
    if policy is Overlap.REPLACE:
        return Verdict.REPLACE
    return Verdict.GO_NEXT if only_backfill else Verdict.SKIP  # or repairing old gaps would make new ones
