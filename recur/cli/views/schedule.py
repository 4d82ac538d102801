"""One schedule in full."""

from collections.abc import Iterator
from contextlib import suppress

from recur.cli.layout import facts
from recur.cli.terminal import Screen
from recur.cli.views.marks import stamp
from recur.cli.views.runs import history_lines
from recur.cli.views.status import state_cell, trouble_lines
from recur.cli.views.timings import clock_note, in_brief, in_words, job_in_words, overrides_in_words
from recur.errors import RecurError
from recur.model.declared import Instant, Job
from recur.model.recorded import Schedule
from recur.ops.reports import details, upcoming
from recur.ops.reports.details import TrackRecord
from recur.ops.reports.overview import Overview
from recur.ops.shared.session import Session
from recur.ops.shared.wording import local, what_next
from recur.store import runs
from recur.units import format_elapsed, plural

_NEXT_SLOTS = 3
_LAST_RUNS = 5


def schedule_lines(screen: Screen, session: Session, found: Overview) -> Iterator[str]:
    [row], db, now = found.schedules, session.db, found.now
    schedule = row.schedule
    yield f"{screen.paint(schedule.name, 'bold')}  {screen.paint(*state_cell(row))}"
    if found.all_troubles:
        yield ""
        yield from trouble_lines(screen, found.all_troubles, named=False)
    yield ""
    job, record = details.job_keys_of(db, schedule), details.track_record(db, schedule.name)
    with suppress(TypeError, ValueError):  # the policies matter even at their defaults
        policy = Job.from_keys(job)
        job = job | {"misfire": policy.misfire, "overlap": policy.overlap_policy}
    yield from facts(
        screen,
        [
            ("when", in_words(schedule.timing)),
            ("written", None if "every" in schedule.timing else in_brief(schedule.timing)),
            ("overridden", _overrides(schedule) and (_overrides(schedule), "warning")),
            ("paused", _pause(schedule) and (_pause(schedule), "warning")),
            ("next", _next(session, schedule, now)),
            ("note", clock_note(schedule.timing, now)),
            ("job", schedule.job if schedule.job != schedule.name else None),
            *job_in_words(details.masked_job(job)),
            ("succeeded", _success(schedule, record, now)),
            ("takes", _durations(record)),
            ("source", _source(schedule)),
        ],
    )
    if last := runs.history(db, schedule=schedule.name, limit=_LAST_RUNS):
        yield ""
        yield from history_lines(screen, db, last, named=False)


def _overrides(schedule: Schedule) -> str:
    undo = f"to undo: recur reschedule {schedule.name} --reset"
    return f"{overrides_in_words(schedule.overrides)}\n{undo}" if schedule.overrides else ""


def _pause(schedule: Schedule) -> str:
    if not (pause := schedule.pause) or "by" not in pause:
        return ""
    text = f"by {pause['by']}, from {local(pause['from'], schedule.zone)}"
    text += f" until {local(pause['until'], schedule.zone)}" if pause.get("until") else ""
    return text + (f": {pause['reason']}" if pause.get("reason") else "")


def _next(session: Session, schedule: Schedule, now: Instant) -> str:
    if schedule.state != "active" or schedule.cursor is None:
        return what_next(schedule, now)
    slots = [schedule.cursor]
    if "provider" not in schedule.timing:  # looking should not run users' code
        with suppress(RecurError, TypeError, ValueError):
            slots = upcoming.slots_of(session, schedule, _NEXT_SLOTS) or slots
    return "\n".join(stamp(slot, schedule.zone, now) for slot in slots)


def _success(schedule: Schedule, record: TrackRecord, now: Instant) -> str | None:
    if record.success_rate is None:
        return None
    judged = plural(record.succeeded + record.failed, "run")
    text = f"{record.success_rate:.0%}, {record.succeeded} of the last {judged}"
    return text + (f"\nlast on {stamp(schedule.succeeded, schedule.zone, now)}" if schedule.succeeded else "")


def _durations(record: TrackRecord) -> str | None:
    if record.typical_duration is None or record.longest_duration is None:
        return None
    typical, longest = map(format_elapsed, (record.typical_duration, record.longest_duration))
    return f"typically {typical}, at most {longest}"


def _source(schedule: Schedule) -> str:
    source = "the file" if schedule.source == "file" else "`recur add`"
    count = plural(schedule.run_count, "scheduled run")
    return f"{source}; version {schedule.version}, series {schedule.series}, {count}"
