"""What a new run does about the unfinished ones under its lock."""

from enum import Enum

from recur.model.declared import Job
from recur.model.recorded import Schedule


class Verdict(Enum):
    START = "start"
    WAIT = "wait"
    GO_NEXT = "go next"
    SKIP = "skip"
    REPLACE = "replace"


def lock_of(job_name: str, job: Job, schedule: Schedule | None) -> str:
    if job.lock:
        return job.lock
    if schedule and ("args" in schedule.job_keys or "env" in schedule.job_keys):
        return f"{job_name} for {schedule.name}"
    return job_name


def judge(job: Job, *, busy: bool, waiting: int, only_backfill: bool, patient: bool) -> Verdict:
    """`busy` is whether the lock has any unfinished run; `waiting`, how many of those wait for it."""
    policy = job.overlap_policy
    if not busy or policy == "concurrent":
        return Verdict.START
    if patient or (policy == "queue" and waiting < job.max_backlog):
        return Verdict.WAIT
    if policy == "replace":
        return Verdict.REPLACE
    return Verdict.GO_NEXT if only_backfill else Verdict.SKIP  # or mending old gaps would make new ones
