"""The state at a glance: runners, schedules, and what is wrong with either."""

import os
from collections.abc import Mapping, Sequence
from enum import StrEnum
from math import ceil

from msgspec import Struct

from recur.engine.holds import holds_one_offs
from recur.errors import Invalid, NotFound
from recur.model.job import Job
from recur.model.problem import StateProblem
from recur.model.run import Run, RunState
from recur.model.schedule import PAUSED_STATES, AnySchedule, Pause, ScheduleState
from recur.model.timing import Instant
from recur.queries import find, health
from recur.queries.health import ScheduleHealth
from recur.queries.schedule_records import RunnerRecord, ScheduleRecord, runner_record, schedule_records
from recur.queries.selector import EVERY_SCHEDULE, Scope, Selector, matching, matching_names, select, whose
from recur.rules.health import LATE_SECONDS, live_runners
from recur.rules.starts import next_start
from recur.rules.waiting import AwaitingRetry
from recur.store import labels, meta, schedules, trouble
from recur.store.database import Database
from recur.store.listing import Listing, RunEnd, run_ends
from recur.store.unit_of_work import Snapshot
from recur.store.whose import Whose

_NO_JOB, _EVERY_JOB = Whose(), Whose(jobs=None)


class ScheduleStatus(ScheduleHealth, frozen=True, kw_only=True):
    last_run: RunEnd | None
    is_retrying: bool  # that run waits to be tried again
    running_since: Instant | None  # of its oldest attempt that is going
    is_catching_up: bool  # a runner is working through its missed slots, one run after another
    next_start: Instant | None  # of its next run, with jitter and past any pause

    @property
    def running(self) -> list[Run]:
        return [run for run in self.unfinished if run.state is RunState.RUNNING]

    @property
    def pending(self) -> list[Run]:
        return [run for run in self.unfinished if run.state is RunState.PENDING]


class Status(Struct, frozen=True, kw_only=True):
    now: Instant
    runners: list[RunnerRecord]
    schedules: list[ScheduleStatus]  # those with a problem first
    problems: list[StateProblem]
    pause_of_all: Pause | None = None

    @property
    def is_healthy(self) -> bool:
        return not self.problems and not any(row.problems for row in self.schedules)


class StatusGroup(StrEnum):
    ALL = "all"  # less removed ones
    TROUBLE = "trouble"
    RUNNING = "running"
    PAUSED = "paused"
    ENDED = "ended"
    REMOVED = "removed"


_STATES_OF: Mapping[StatusGroup, Sequence[ScheduleState]] = {
    StatusGroup.ALL: [state for state in ScheduleState if state is not ScheduleState.REMOVED],
    StatusGroup.PAUSED: PAUSED_STATES,
    StatusGroup.ENDED: [ScheduleState.FINISHED, ScheduleState.CANCELLED],
    StatusGroup.REMOVED: [ScheduleState.REMOVED],
}


class StatusPage(Struct, frozen=True, kw_only=True):
    status: Status
    counts: Mapping[StatusGroup, int]  # of the schedules that match the search
    number: int  # from 1
    pages: int


class ChangedFile(Struct, frozen=True, kw_only=True):
    path: str
    has_includes: bool  # the change may be in one of those


def status(db: Database, selector: Selector = EVERY_SCHEDULE, scope: Scope = Scope.LISTED) -> Status:
    with db.reading():
        unscheduled = _EVERY_JOB if selector.is_empty else whose(db, selector)
        try:
            selected = select(db, selector, scope)
        except NotFound:
            if not (labels.any_run_has(db, unscheduled.labels) if selector.labels else unscheduled.jobs):
                raise
            selected = matching(db, selector, scope)
        return status_of(db, selected, unscheduled)


def status_of(db: Database, selected: Sequence[AnySchedule], unscheduled: Whose = _NO_JOB) -> Status:
    """A run with no schedule counts if it has the labels of `unscheduled`, and its job is there or is a
    selected schedule's.
    """
    with db.reading():
        now = db.now()
        runners = health.runner_statuses(db, now)
        live = live_runners(runners)
        judged = sorted(health.health_of(db, selected, live, now), key=lambda entry: not entry.problems)
        jobs = {*(unscheduled.jobs or ()), *(schedule.job for schedule in selected)}
        of_jobs = [
            problem
            for problem in health.job_problems(db, live, now, unscheduled.labels)
            if unscheduled.jobs is None or problem.job in jobs
        ]
        snapshot = Snapshot(db, now)
        return Status(
            now=now,
            runners=list(map(runner_record, runners)),
            schedules=_rows(snapshot, judged, has_runner=bool(live)),
            problems=[*health.state_problems(db, runners), *of_jobs],
            pause_of_all=holds_one_offs(snapshot),
        )


def _rows(snapshot: Snapshot, judged: Sequence[ScheduleHealth], *, has_runner: bool) -> list[ScheduleStatus]:
    db, now = snapshot.db, snapshot.now
    owners = {entry.schedule.name: entry.schedule for entry in judged}
    started = trouble.running_since(db)
    last_runs = run_ends(db, (each.health.last_run for each in owners.values() if each.health.last_run))
    unfinished_last = [run for entry in judged for run in entry.unfinished if run.id in last_runs]
    waits = health.wait_reasons(db, unfinished_last, owners)
    snapshot.load_jobs(each.job for each in owners.values() if each.hold.pauses)

    def job_of(schedule: AnySchedule) -> Job:
        return snapshot.job_or_default(schedule.job, schedule)

    def row(entry: ScheduleHealth) -> ScheduleStatus:
        schedule, last_run = entry.schedule, entry.schedule.health.last_run or 0
        starts = [started[run.id] for run in entry.unfinished if run.id in started]
        return ScheduleStatus(
            schedule=schedule,
            problems=entry.problems,
            unfinished=entry.unfinished,
            last_run=last_runs.get(last_run),
            is_retrying=isinstance(waits.get(last_run), AwaitingRetry),
            running_since=min(starts) if starts else None,
            next_start=next_start(schedule, job_of, now=now),
            is_catching_up=has_runner and _has_backlog(entry, now),
        )

    return list(map(row, judged))


def _has_backlog(entry: ScheduleHealth, now: Instant) -> bool:
    schedule = entry.schedule
    return (
        any(run.id == schedule.cursor.awaited_run for run in entry.unfinished)
        and schedule.state is ScheduleState.ACTIVE
        and schedule.next_run is not None
        and schedule.due_time(schedule.next_run) <= now
    )


def get_schedule(db: Database, name: str) -> ScheduleRecord | None:
    """Even a removed one."""
    with db.reading():
        schedule = find.schedule_if_any(db, name)
        return schedule_records(db, [schedule])[0] if schedule else None


def list_schedules(
    db: Database, selector: Selector, scope: Scope, *, job: str | None = None
) -> list[ScheduleRecord]:
    """By name."""
    with db.reading():
        selected = [schedule for schedule in matching(db, selector, scope) if job in (None, schedule.job)]
        return schedule_records(db, selected)


def status_page(
    db: Database,
    *,
    search: str = "",
    selector: Selector = EVERY_SCHEDULE,
    group: StatusGroup = StatusGroup.ALL,
    number: int = 1,
    size: int,
) -> StatusPage:
    """`search` is any part of a schedule's name or its job's. A page past the end gives the last.

    Only the schedules on the page, and those whose trouble is in doubt, are loaded.
    """
    with db.reading():
        listing = Listing(db, search, None if selector.is_empty else matching_names(db, selector))
        by_state, running, troubled = listing.count_states(), listing.running(), _troubled(db, listing)
        counts = {each: sum(by_state[state] for state in _STATES_OF.get(each, ())) for each in StatusGroup}
        counts |= {StatusGroup.TROUBLE: len(troubled), StatusGroup.RUNNING: len(running)}
        pages = max(ceil(counts[group] / size), 1)
        number = min(max(number, 1), pages)
        if states := _STATES_OF.get(group):
            first = [name for name, state in troubled.items() if state in states]
            members = [*first, *listing.first_in(states, number * size)]
        else:
            members = running if group is StatusGroup.RUNNING else list(troubled)
        names = sorted(dict.fromkeys(members), key=troubled.__contains__, reverse=True)
        shown = schedules.named(db, names[(number - 1) * size : number * size])
        return StatusPage(status=status_of(db, shown, _EVERY_JOB), counts=counts, number=number, pages=pages)


def _troubled(db: Database, listing: Listing) -> dict[str, ScheduleState]:
    """By name."""
    now, live = db.now(), health.live_runners(db)
    suspects = listing.suspects(now=now, due_before=now - LATE_SECONDS if live else None)
    doubtful = (name for name, _, is_sure in suspects if not is_sure)
    judged = health.health_of(db, schedules.named(db, doubtful), live, now)
    healthy = {entry.schedule.name for entry in judged if not entry.problems}
    return {name: state for name, state, _ in suspects if name not in healthy}


def changed_file(db: Database) -> ChangedFile | None:
    """None also if the file can't be read from here, or if a refused sync already reports it."""
    synced = meta.SYNCED_FILE.get(db)
    if not (synced and synced.fingerprint) or meta.SYNC_REFUSAL.get(db):
        return None
    path, includes = synced.path, synced.includes
    try:
        times = os.stat(path)
        if not includes and times.st_mtime == synced.modified and times.st_ctime < synced.time:
            return None
        from recur.config import sources

        paths = [path, *(included for pattern in includes for included in sources.matching(pattern))]
        # On a host that missed a deploy, a sync would undo the deploy.
        is_behind = db.shared and max(map(os.path.getmtime, paths)) < synced.modified
    except (OSError, Invalid):
        return None
    if is_behind or not all(os.access(each, os.R_OK) for each in paths):
        return None
    if sources.fingerprint(path, includes) == synced.fingerprint:
        return None
    return ChangedFile(path=path, has_includes=bool(includes))
