"""Undoing what a clock that ran ahead left in the future. The runs that it caused stay: they happened."""

from recur.model.declared import Instant
from recur.model.recorded import Schedule
from recur.ops.shared.change import Change
from recur.rules.stretch import stretch_of
from recur.store import ranges, runs

CLOCK_TOLERANCE = 60
"""A record from further in the future than this was written under a wrong clock."""


def is_in_the_future(change: Change, schedule: Schedule) -> bool:
    # A change's own `now` grows old while providers are asked, so it has only the first word.
    written = schedule.touched - CLOCK_TOLERANCE
    return written > change.now and written > change.db.now()


def brought_back(change: Change, schedule: Schedule) -> Schedule:
    """Without its cursor, which the caller places again."""
    now, db = change.now, change.db
    for recorded in ranges.touching(db, schedule.name, schedule.series, first=now):
        if recorded.recorded > now + CLOCK_TOLERANCE:
            ranges.TABLE.delete(db, [recorded])
            if past := stretch_of(recorded).through(now):
                size, exact = past.tally()
                change.ranges.append(recorded._replace(last=past.last, size=size, exact=exact, recorded=now))
    waiting = [run for run in runs.unfinished_of(db, [schedule.name]) if run.slot <= now < run.ready]
    runs.save(db, [run._replace(ready=now) for run in waiting])

    def by_now(instant: Instant | None) -> Instant | None:
        return instant and min(instant, now)

    return schedule._replace(
        cursor=None if schedule.cursor is None or schedule.cursor > now else schedule.cursor,
        touched=now,
        created=min(schedule.created, now),
        began=min(schedule.began, now),
        grace_from=min(schedule.grace_from, now),
        timing_since=min(schedule.timing_since, now),
        succeeded=by_now(schedule.succeeded),
        told=by_now(schedule.told),
    )
