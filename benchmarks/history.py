"""States with a past, written straight into the tables, since to live a million runs would take too long."""

from collections.abc import Callable, Sequence

from benchmarks.contenders.recur import Recur
from benchmarks.scratch import Scratch
from recur.model.run import Run
from recur.model.schedule import Schedule
from recur.store import runs, schedules
from recur.store.database import Database
from recur.store.location import open_state
from recur.structs import replace

FAILING_EVERY = 53  # a prime, so that failures fall on every schedule in turn

_RUNS = """
WITH RECURSIVE numbers (number) AS (SELECT 1 UNION ALL SELECT number + 1 FROM numbers WHERE number < ?1),
slots AS (SELECT name, job, number, next_run - (?1 + 1 - number) * ?2 AS slot
          FROM numbers CROSS JOIN schedules)
INSERT INTO runs (schedule, series, job, slot, origin, created, number, missed, state, lock, queue,
                  always_queue, ready_at, attempts, attempts_before_requeue, ended)
SELECT name, 1, job, slot, 'schedule', slot, number, 0, 'succeeded', job, 'default', 0, slot, 1, 0, slot + 1.5
FROM slots
"""
_FAILURES = "UPDATE runs SET state = 'failed', reason = 'exit' WHERE id % ? = 0"
_CLAIMS = "INSERT INTO claims (schedule, series, identity, run) SELECT schedule, 1, slot, id FROM runs"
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
_HEADS = """
UPDATE runs SET head = (SELECT id FROM runs AS root WHERE root.schedule = ?1 AND root.number = runs.number)
WHERE schedule <> ?1
"""
_BLOCKED = """
UPDATE runs SET state = 'blocked', reason = 'upstream', attempts = 0, awaits = upstream,
    blocker = (SELECT id FROM runs AS leader WHERE leader.schedule = upstream AND leader.number = ?1)
FROM dependencies WHERE dependencies.schedule = runs.schedule AND number = ?1
"""


def name(number: int) -> str:
    return f"report-{number}"


def build(
    scratch: Scratch,
    count: int,
    total: int,
    *,
    failing_every: int = FAILING_EVERY,
    keys: Callable[[int], dict[str, object]] = lambda _: {},
    **settings: object,
) -> None:
    """Sync `count` schedules, and give them `total` runs within the last 28 days. Their ids start at 1.

    Each run has an attempt and its two events. Those whose id divides by `failing_every` have failed.
    `keys` gives more keys for the schedule of each number.
    """
    each = total // count
    period, cron = (240, "{0}-59/4 * * * *") if count <= 100 else (6 * 3600, "{1} {2}-23/6 * * *")
    entries = {
        name(n): {"cron": cron.format(n % 4, n % 60, n // 60 % 6), "command": f"true {n}"} | keys(n)
        for n in range(count)
    }
    Recur().write(scratch, entries, **settings)
    Recur().timed(scratch, "sync")
    with opened(scratch) as db, db.writing():
        db.execute("PRAGMA cache_size = -1000000")  # for this connection alone
        db.execute(_RUNS, [each, period])
        db.execute(_FAILURES, [failing_every])
        db.execute(_CLAIMS)
        db.execute(_ATTEMPTS)
        db.execute(_EVENTS)
        stored = {schedule.name: backdated(schedule, each * period) for schedule in schedules.every(db)}
        for run in reversed(runs.history(db, limit=10 * count)):
            assert run.schedule
            stored[run.schedule] = _after(stored[run.schedule], run)
        schedules.save(db, stored.values())


def build_pipeline(scratch: Scratch, leaders: Sequence[int], slots: int) -> None:
    """Schedule 0 has the slots, and each later one follows the schedule whose number is given for it."""
    count, timing = len(leaders) + 1, {"cron": "0 */6 * * *"}
    build(scratch, count, count * slots, keys=lambda _: dict(timing))
    timings = [timing, *({"after": name(leader)} for leader in leaders)]
    Recur().write(scratch, {name(n): {**each, "command": f"true {n}"} for n, each in enumerate(timings)})
    Recur().timed(scratch, "sync")
    with opened(scratch) as db, db.writing():
        db.execute(_HEADS, [name(0)])


def block_pipeline(scratch: Scratch, number: int) -> None:
    """The run of schedule 0 with this number fails, and blocks every follower's."""
    with opened(scratch) as db, db.writing():
        failed = "UPDATE runs SET state = 'failed', reason = 'exit' WHERE schedule = ? AND number = ?"
        db.execute(failed, [name(0), number])
        db.execute(_BLOCKED, [number])


def opened(scratch: Scratch) -> Database:
    return open_state(scratch.env["RECUR_DB"])


def backdated(schedule: Schedule, seconds: int) -> Schedule:
    """As if it had been saved that much earlier."""
    then = schedule.created - seconds
    series, cursor = replace(schedule.series, started_at=then), replace(schedule.cursor, timing_since=then)
    return replace(schedule, created=then, updated_at=then, series=series, cursor=cursor)


def _after(schedule: Schedule, run: Run) -> Schedule:
    health = replace(schedule.health, last_run=run.id, recent=(*schedule.health.recent, run.state))
    if run.state == "failed":
        health = replace(health, failures=health.failures + 1, failed_run=run.id)
    else:
        health = replace(health, failures=0, failed_run=None, last_success_at=run.ended)
    series = replace(schedule.series, run_count=run.number)
    return replace(schedule.accounting_for(run.slot), series=series, health=health)
