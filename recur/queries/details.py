"""One schedule in full: its job without the secrets, its next slots, and how its runs have gone."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import Any

from recur.config.targets import mask
from recur.errors import RecurError
from recur.model.declared import Job, Keys, Slot
from recur.model.recorded import UNREADABLE, Schedule
from recur.ops.shared import find
from recur.ops.shared.session import Session
from recur.queries import upcoming
from recur.queries.records import RunRecord, run_records
from recur.queries.status import ScheduleStatus, Status, status_of
from recur.rules import merge
from recur.store import jobs, meta, runs
from recur.store.database import Database
from recur.timing.calendars import merge_calendars

_RECENT_RUNS = 100
_NEXT_SLOTS = 3


@dataclass(frozen=True, kw_only=True)
class TrackRecord:
    succeeded: int
    failed: int
    typical_seconds: float | None  # the median of the successful attempts
    longest_seconds: float | None

    @property
    def success_rate(self) -> float | None:
        """From 0 to 1. Skipped and cancelled runs count for neither side."""
        judged = self.succeeded + self.failed
        return self.succeeded / judged if judged else None


@dataclass(frozen=True, kw_only=True)
class ScheduleDetails:
    status: Status  # of this schedule alone
    job_keys: Keys  # as this schedule runs its job, masked
    policies: Keys  # `misfire` and `overlap`, even at their defaults
    next_slots: list[Slot]  # from its cursor, which may be past
    recent_runs: list[RunRecord]  # newest first
    track_record: TrackRecord  # of those runs

    @property
    def row(self) -> ScheduleStatus:
        return self.status.schedules[0]


def schedule_details(session: Session, name: str) -> ScheduleDetails:
    db = session.db
    with db.reading():
        schedule = find.schedule(db, name)
        shared = jobs.named(db, [schedule.job]).get(schedule.job, {})
        job_keys = merge.job_keys(shared, schedule.job_keys, schedule.overrides)
        recent = run_records(db, runs.history(db, schedule=name, limit=_RECENT_RUNS), {name: schedule})
        return ScheduleDetails(
            status=status_of(db, [schedule]),
            job_keys=_masked(job_keys),
            policies=_policies(job_keys),
            next_slots=_next_slots(session, schedule),
            recent_runs=recent,
            track_record=_track_record(recent),
        )


def _policies(job_keys: Keys) -> Keys:
    with suppress(TypeError, ValueError):
        job = Job.from_keys(job_keys)
        return {"misfire": job.misfire, "overlap": job.overlap_policy}
    return {}


def _next_slots(session: Session, schedule: Schedule) -> list[Slot]:
    if schedule.state != "active" or schedule.cursor is None:
        return []
    if "provider" not in schedule.timing:  # a query runs no user's code unless it must
        with suppress(RecurError, TypeError, ValueError):
            return upcoming.slots_of(session, schedule, _NEXT_SLOTS) or [schedule.cursor]
    return [schedule.cursor]


def _track_record(recent: list[RunRecord]) -> TrackRecord:
    succeeded = [run for run in recent if run.state == "succeeded"]
    durations = [
        max((last.ended - last.started).total_seconds(), 0)
        for run in succeeded
        if (last := run.last_attempt) and last.ended
    ]
    return TrackRecord(
        succeeded=len(succeeded),
        failed=sum(run.state == "failed" for run in recent),
        typical_seconds=median(durations) if durations else None,
        longest_seconds=max(durations, default=None),
    )


def _masked(job_keys: Keys) -> Keys:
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


def holiday_calendars(db: Database, exclude: Mapping[str, Any]) -> dict[str, Keys]:
    """The file's named calendars that have holidays, and exclude no day that `exclude` does not."""
    whole = merge_calendars([dict(exclude)])

    def is_part(calendar: Keys) -> bool:
        merged = merge_calendars([whole, calendar])
        return all(merged.get(part) == whole.get(part) for part in ("weekdays", "dates", "holidays"))

    calendars = meta.get(db, "calendars") or {}
    return {name: days for name, days in calendars.items() if days.get("holidays") and is_part(days)}
