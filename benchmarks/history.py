"""States with a past, written straight into the tables, since to live a million runs would take too long."""

from benchmarks.contenders.recur import Recur
from benchmarks.scratch import Scratch
from recur.model.recorded import RESULT_LETTERS, Run, Schedule
from recur.store import runs, schedules
from recur.store.database import Database
from recur.store.location import open_state

FAILING_EVERY = 53  # a prime, so that failures fall on every schedule in turn

_RUNS = """
WITH RECURSIVE numbers (number) AS (SELECT 1 UNION ALL SELECT number + 1 FROM numbers WHERE number < ?1),
slots AS (SELECT name, job, number, cursor - (?1 + 1 - number) * ?2 AS slot FROM numbers CROSS JOIN schedules)
INSERT INTO runs (schedule, series, job, slot, origin, created, number, missed, state, lock, queue,
                  patient, ready, attempts, renewed, ended)
SELECT name, 1, job, slot, 'schedule', slot, number, 0, 'succeeded', job, 'default', 0, slot, 1, 0, slot + 1.5
FROM slots
"""
_FAILURES = "UPDATE runs SET state = 'failed', reason = 'exit' WHERE id % ? = 0"
_ATTEMPTS = """
INSERT INTO attempts (run, number, key, runner, host, started, ran, lock, ended, exit_code, reason, released)
SELECT id, 1, id, 'runner', 'host', created, '{"command":"true"}', lock, ended, state = 'failed', reason, 0
FROM runs
"""
_EVENTS = """
INSERT INTO events (time, kind, level, schedule, run, actor, message, data)
SELECT IIF(is_end, ended, created), 'run.' || IIF(is_end, state, 'started'), 'info', schedule, id,
       'runner@host', 'run ' || id || ' ' || IIF(is_end, state, 'started'), '{}'
FROM runs CROSS JOIN (SELECT 0 AS is_end UNION ALL SELECT 1)
"""


def name(number: int) -> str:
    return f"report-{number}"


def build(
    scratch: Scratch, count: int, total: int, *, failing_every: int = FAILING_EVERY, **settings: object
) -> None:
    """Sync `count` schedules, and give them `total` runs within the last 28 days. Their ids start at 1.

    Each run has an attempt and its two events. Those whose id divides by `failing_every` have failed.
    """
    each = total // count
    period, cron = (240, "{0}-59/4 * * * *") if count <= 100 else (6 * 3600, "{1} {2}-23/6 * * *")
    entries = {
        name(n): {"cron": cron.format(n % 4, n % 60, n // 60 % 6), "command": f"true {n}"}
        for n in range(count)
    }
    Recur().write(scratch, entries, **settings)
    Recur().timed(scratch, "sync")
    with opened(scratch) as db, db.writing():
        db.execute("PRAGMA cache_size = -1000000")  # for this connection alone
        db.execute(_RUNS, [each, period])
        db.execute(_FAILURES, [failing_every])
        db.execute(_ATTEMPTS)
        db.execute(_EVENTS)
        stored = {one.name: backdated(one, each * period, cursor=one.cursor) for one in schedules.every(db)}
        for run in reversed(runs.history(db, limit=10 * count)):
            assert run.schedule
            stored[run.schedule] = _after(stored[run.schedule], run)
        schedules.TABLE.put(db, stored.values())


def opened(scratch: Scratch) -> Database:
    return open_state(scratch.env["RECUR_DB"])


def backdated(schedule: Schedule, seconds: int, *, cursor: int | None) -> Schedule:
    """As if it had been saved that much earlier."""
    then = schedule.created - seconds
    return schedule._replace(created=then, began=then, timing_since=then, touched=then, cursor=cursor)


def _after(schedule: Schedule, run: Run) -> Schedule:
    noted = schedule._replace(
        run_count=run.number,
        accounted_through=run.slot,
        last_run=run.id,
        recent=schedule.recent + RESULT_LETTERS[run.state],
    )
    if run.state == "failed":
        return noted._replace(failures=schedule.failures + 1, failed_run=run.id)
    return noted._replace(failures=0, failed_run=None, succeeded=run.ended)
