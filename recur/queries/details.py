"""One schedule in full: its job without the secrets, its next slots, and how its runs have gone."""

from collections.abc import Mapping
from statistics import median

from msgspec import Struct

from recur.config.targets import mask
from recur.masking import FREE_TEXT, Secrets
from recur.model.definition import KEYS
from recur.model.keys import KeyValues, Syntax
from recur.model.run import RunState
from recur.model.schedule import AnySchedule
from recur.model.timing import Calendar, Slot
from recur.queries import find, pipeline, upcoming
from recur.queries.records import RunRecord, run_records
from recur.queries.schedule_records import ScheduleRecord, records_of_judged
from recur.queries.status import ScheduleStatus, Status, status_of
from recur.session import Session
from recur.store import meta, runs
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.structs import replace
from recur.timing.calendar import merge_calendars

_RECENT_RUNS = 100
_NEXT_SLOTS = 3


class TrackRecord(Struct, frozen=True, kw_only=True):
    succeeded: int
    failed: int
    typical_seconds: float | None  # the median of the successful attempts
    longest_seconds: float | None

    @property
    def success_rate(self) -> float | None:
        """From 0 to 1. Skipped and cancelled runs count for neither side."""
        judged = self.succeeded + self.failed
        return self.succeeded / judged if judged else None


class ScheduleDetails(Struct, frozen=True, kw_only=True):
    status: Status  # of this schedule alone
    record: ScheduleRecord
    job_keys: KeyValues  # as this schedule runs its job, masked
    policies: KeyValues  # `misfire` and `overlap`, even at their defaults; a follower has neither
    next_slots: list[Slot]  # from its cursor, which may be past
    recent_runs: list[RunRecord]  # newest first
    track_record: TrackRecord  # of those runs
    graph: pipeline.Graph | None

    @property
    def row(self) -> ScheduleStatus:
        return self.status.schedules[0]


def schedule_details(
    session: Session, name: str, *, most_steps: int = pipeline.MOST_STEPS
) -> ScheduleDetails:
    db = session.db
    with db.reading():
        schedule = find.schedule(db, name)
        job = Snapshot(db, db.now()).job_or_default(schedule.job, schedule)
        secrets = Secrets.of(job)
        recent = _recent_runs(db, schedule)
        status = status_of(db, [schedule])
        return ScheduleDetails(
            status=status,
            record=records_of_judged(db, status.schedules)[0],
            job_keys=KeyValues(
                (name, _masked(name, value, secrets)) for name, value in KeyValues.of(job).items()
            ),
            policies=KeyValues(
                {} if schedule.root else {"misfire": job.misfire, "overlap": job.overlap_policy}
            ),
            next_slots=_next_slots(session, schedule),
            recent_runs=recent,
            track_record=_track_record(recent),
            graph=pipeline.graph(db, schedule.name, most_steps),
        )


def typical_seconds(db: Database, schedule: AnySchedule) -> float | None:
    has_succeeded = schedule.health.last_success_at is not None
    return _track_record(_recent_runs(db, schedule)).typical_seconds if has_succeeded else None


def _recent_runs(db: Database, schedule: AnySchedule) -> list[RunRecord]:
    name = schedule.name
    return run_records(db, runs.history(db, schedule=name, limit=_RECENT_RUNS), {name: schedule})


def _next_slots(session: Session, schedule: AnySchedule) -> list[Slot]:
    if schedule.root and schedule.state.is_on_schedule:
        schedule = find.schedule(session.db, schedule.root)
    if not schedule.state.is_on_schedule or schedule.next_run is None:
        return []
    is_known = upcoming.known_timeline(schedule) is not None  # showing a schedule never runs its provider
    return (is_known and upcoming.slots_of(session, schedule, _NEXT_SLOTS)) or [schedule.next_run]


def _track_record(recent: list[RunRecord]) -> TrackRecord:
    succeeded = [run for run in recent if run.state is RunState.SUCCEEDED]
    durations = [
        max((last.ended - last.started).total_seconds(), 0)
        for run in succeeded
        if (last := run.last_attempt) and last.ended
    ]
    return TrackRecord(
        succeeded=len(succeeded),
        failed=sum(run.state is RunState.FAILED for run in recent),
        typical_seconds=median(durations) if durations else None,
        longest_seconds=max(durations, default=None),
    )


def _masked(name: str, value: object, secrets: Secrets) -> object:
    """No secret or `env` value, and only enough of each target to recognise it by."""
    match KEYS[name].syntax, value:
        case Syntax.ENV, Mapping() as variables:
            return dict.fromkeys(variables, "***")
        case Syntax.TARGETS, tuple() as targets:
            return tuple(map(mask, targets))
        case Syntax.PING, str() as url:
            return mask(url)
    return secrets.mask_value(value) if KEYS[name].syntax in FREE_TEXT else value


def holiday_calendars(db: Database, whole: Calendar) -> dict[str, Calendar]:
    """The file's named calendars that have holidays, and exclude no day that `whole` does not."""

    def days(*parts: Calendar) -> Calendar:
        return replace(merge_calendars(parts), holidays_version="")

    calendars = meta.CALENDARS.get(db).items()
    return {name: part for name, part in calendars if part.holidays and days(whole, part) == days(whole)}
