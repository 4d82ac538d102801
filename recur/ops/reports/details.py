"""A closer look at one schedule: its job without the secrets, and how its runs have gone."""

from statistics import median
from typing import NamedTuple

from recur.config.targets import mask
from recur.model.declared import Keys
from recur.model.recorded import UNREADABLE, Schedule
from recur.rules import merge
from recur.store import attempts, jobs, runs
from recur.store.database import Database

RECENT_RUNS = 100


class TrackRecord(NamedTuple):
    """Over the newest `RECENT_RUNS` runs."""

    succeeded: int
    failed: int
    typical_duration: float | None  # the median of the successful attempts, in seconds
    longest_duration: float | None

    @property
    def success_rate(self) -> float | None:
        """From 0 to 1. Skipped and cancelled runs count for neither side."""
        judged = self.succeeded + self.failed
        return self.succeeded / judged if judged else None


def track_record(db: Database, name: str) -> TrackRecord:
    recent = runs.history(db, schedule=name, limit=RECENT_RUNS)
    succeeded = [run.id for run in recent if run.state == "succeeded"]
    lasts = [tried[-1] for tried in attempts.of_runs(db, succeeded).values()]
    durations = [max(last.ended - last.started, 0) for last in lasts if last.ended is not None]
    failed = sum(run.state == "failed" for run in recent)
    return TrackRecord(
        len(succeeded), failed, median(durations) if durations else None, max(durations, default=None)
    )


def job_keys_of(db: Database, schedule: Schedule) -> Keys:
    """The job as this schedule runs it, secrets and all."""
    shared = jobs.named(db, [schedule.job]).get(schedule.job, {})
    return merge.job_keys(shared, schedule.job_keys, schedule.overrides)


def masked_job(job_keys: Keys) -> Keys:
    """With no `env` value, and only enough of each target to recognise it by."""
    keys = dict(job_keys)
    if UNREADABLE in keys:
        keys[UNREADABLE] = "***"  # the damaged text may hold any of them
    if keys.get("env"):
        keys["env"] = dict.fromkeys(keys["env"], "***")
    if keys.get("notify"):
        keys["notify"] = list(map(mask, keys["notify"]))
    if keys.get("ping"):
        keys["ping"] = mask(keys["ping"])
    return keys
