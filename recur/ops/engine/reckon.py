"""What one due schedule owes: at most one run, and ranges for the slots that get none."""

from typing import NamedTuple

from recur.errors import ProviderFailed
from recur.model.declared import Instant, Job, Keys, Slot
from recur.model.recorded import Range, Run, Schedule
from recur.ops.alerts import health, notices
from recur.ops.engine import course, lines, provided
from recur.ops.engine.course import Course
from recur.ops.shared.change import Change
from recur.rules import misfire
from recur.rules.misfire import Decision
from recur.rules.overlap import Verdict, judge
from recur.rules.stretch import Stretch
from recur.store import runs
from recur.store.runs import LineUp
from recur.timing import search
from recur.units import HOUR

ASKING_LEASE = 30
"""Seconds for which other runners leave a schedule to the one that is asking its provider."""


class Situation(NamedTuple):
    job: Job
    line_up: LineUp | None  # under its lock
    through: Instant  # no slot later than this is due
    absence: Keys  # the last time in which no runner could act


class Reckoning(NamedTuple):
    """Nothing of this is written yet."""

    schedule: Schedule  # with its cursor past the rest
    ranges: tuple[Range, ...] = ()
    run: Run | None = None
    replaces: bool = False  # the earlier runs under its lock


def reckon(change: Change, schedule: Schedule, situation: Situation) -> Reckoning:
    job, now = situation.job, change.now
    try:
        ahead = course.course_from_cursor(change, schedule, _horizon(schedule, situation))
    except provided.Unasked:
        return Reckoning(schedule._replace(revisit=now + ASKING_LEASE))
    except ProviderFailed as failure:
        notices.provider_failed(change, schedule, job, failure)
        return Reckoning(provided.after_failure(schedule, failure, now))
    if schedule.provider_error:
        schedule = schedule._replace(held_back={"kind": "provider", "to": now})
    if schedule.cursor is None:
        schedule = course.advanced(schedule, ahead, schedule.ask_after or now)
    due = ahead.owed(schedule)
    if due is None:
        return Reckoning(schedule._replace(revisit=None))

    decision = misfire.decide(due, schedule, job, now=now)
    if decision.halt:
        notices.halted(change, schedule, job, due)
        return Reckoning(schedule._replace(halted=now, revisit=None))
    if job.misfire == "all" and _is_awaiting(change, schedule):
        # Look again at each new slot, so that a backlog behind a stuck run halts in time.
        coming = ahead.line.after(max(due.last, now - schedule.jitter_offset))
        return Reckoning(
            schedule._replace(revisit=now + HOUR if coming is None else coming + schedule.jitter_offset)
        )
    return _carried_out(change, schedule, situation, ahead, due, decision)


def _horizon(schedule: Schedule, situation: Situation) -> Instant:
    """The latest instant at which a slot is due."""
    cursor, job = schedule.cursor, situation.job
    is_catching_up = job.misfire == "all" and cursor is not None and cursor <= (schedule.backlog or 0)
    if cursor is not None and is_catching_up and job.max_age is None and "provider" in schedule.timing:
        return cursor  # or the provider would list the whole backlog again for each of its runs
    # Rounding must not leave a due cursor just short of due.
    return situation.through - schedule.jitter_offset + 1e-6 if schedule.jitter_offset else situation.through


def _is_awaiting(change: Change, schedule: Schedule) -> bool:
    run = runs.get(change.db, schedule.awaiting) if schedule.awaiting else None
    return run is not None and run.state == "pending"


def _carried_out(
    change: Change, schedule: Schedule, situation: Situation, ahead: Course, due: Stretch, decision: Decision
) -> Reckoning:
    job = situation.job
    cause = _cause(schedule, situation, due.first) if decision.missed else {}
    ranges = tuple(
        recorded
        for reason, slots in decision.passed
        for recorded in course.as_ranges(change, schedule, ahead.timing, slots, reason, cause)
    )
    run, verdict = None, None
    if decision.run is not None:
        run = _run_for(change, schedule, ahead, decision.run, ranges)
        # After a pause, the catch-up waits for the runs that the pause held, not to be skipped behind them.
        is_patient = decision.catch_up and (job.misfire == "all" or cause.get("kind") == "pause")
        run = run._replace(origin="catch-up", patient=is_patient) if decision.catch_up else run
        schedule, run, verdict = _admitted(change, schedule, situation, run)
    handled = due.last if decision.run is None else decision.run
    schedule = course.advanced(course.with_accounted(schedule, handled), ahead, handled)
    if decision.missed:
        schedule = schedule._replace(backlog=due.last if job.misfire == "all" else None)
        schedule = notices.missed(change, schedule, job, decision, cause, is_blocked=verdict is Verdict.SKIP)
    return Reckoning(schedule, ranges, run, verdict is Verdict.REPLACE)


def _cause(schedule: Schedule, situation: Situation, first: Slot) -> Keys:
    for cause in (schedule.held_back, situation.absence):
        if cause and first + schedule.jitter_offset <= cause["to"]:
            return cause
    return {"kind": "backlog" if situation.job.misfire == "all" and schedule.last_run else "late"}


def _run_for(change: Change, schedule: Schedule, ahead: Course, slot: Slot, ranges: tuple[Range, ...]) -> Run:
    stood_for = [recorded for recorded in ranges if recorded.reason == "coalesced"]
    first = stood_for[0].first if stood_for else slot
    # Its window begins at the last slot that was handled, so that none is left out across a change of timing.
    since = max(
        (recorded.last for recorded in ranges if recorded.last < first), default=schedule.accounted_through
    )
    if since is None or not schedule.began - 1 < since < first:
        since = search.previous(ahead.whole, first)
    return Run(
        id=0,
        schedule=schedule.name,
        series=schedule.series,
        job=schedule.job,
        slot=slot,
        origin="schedule",
        created=change.now,
        number=schedule.run_count + 1,
        since=since,
        missed=sum(recorded.size for recorded in stood_for),
        ready=change.now,
    )


def _admitted(
    change: Change, schedule: Schedule, situation: Situation, run: Run
) -> tuple[Schedule, Run, Verdict]:
    job, line_up = situation.job, situation.line_up
    _, waiting, only_backfill = line_up or LineUp(0, 0)
    verdict = judge(
        job, busy=bool(line_up), waiting=waiting, only_backfill=only_backfill, patient=run.patient
    )
    if verdict is Verdict.GO_NEXT:
        run = run._replace(ready=0)
    run = lines.in_line(change, run, job, schedule, has_turn=verdict is Verdict.START)
    if verdict is Verdict.SKIP:
        run = run._replace(state="skipped", reason="overlap", number=0, line=None, ended=change.now)
        return health.with_result(schedule, run), run, verdict
    return schedule._replace(run_count=run.number), run, verdict
