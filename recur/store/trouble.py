"""Remembered failures and episodes, and searches for the runs and schedules that may be stuck."""

from collections.abc import Iterable, Sequence

from recur.model.job import HookName, Labels
from recur.model.run import Run, RunState
from recur.model.timing import Instant
from recur.model.trouble import Episode, Failure
from recur.store import labels, runs
from recur.store.database import Database, SqlCondition, marks
from recur.store.schedules import RECENT
from recur.store.table import Table

FAILURES = Table("failures", Failure)
EPISODES = Table("episodes", Episode)

_MOST_LATE = 100  # an overloaded runner has no time to load them all
_SKIPPED = "state || '' = 'skipped' AND reason = 'overlap'"  # the concatenation keeps it off that index

# Failures


def failure_before(db: Database, run: Run, hook: HookName | None) -> Failure | None:
    """Of the same hook or, with none, of the same work as this run."""
    if run.schedule:
        return FAILURES.first(db, "WHERE schedule = ? AND hook = ?", [run.schedule, hook])
    of_job = "WHERE schedule IS NULL AND job = ?"
    if hook:
        return FAILURES.first(db, f"{of_job} AND lock IS NULL AND hook = ?", [run.job, hook])
    of_same_run = FAILURES.first(db, "WHERE run = ? AND hook IS NULL", [run.id])  # its lock may be edited
    return of_same_run or FAILURES.first(db, f"{of_job} AND lock = ?", [run.job, run.lock])


def failures_of(db: Database, schedules: Iterable[str]) -> list[Failure]:
    return FAILURES.among(db, "WHERE schedule IN (…) ORDER BY id", schedules)


def failures_of_jobs(db: Database, having: Labels) -> list[tuple[Failure, int]]:
    """The newest of each job's, and of each of its hooks', with how many it stands for."""
    labelled = labels.on_each_run("failures.run", having)
    sql = (
        f"SELECT MAX(id), COUNT(*) FROM failures WHERE schedule IS NULL AND {labelled.sql} GROUP BY job, hook"
    )
    counts: dict[int, int] = dict(db.rows(sql, labelled.values))
    newest = FAILURES.among(db, "WHERE id IN (…) ORDER BY id", counts)
    return [(failure, counts[failure.id]) for failure in newest]


def delete_failures(db: Database, name: str) -> int:
    """Those of a schedule, and of a job's runs that have none."""
    return db.execute(
        "DELETE FROM failures WHERE schedule = ? OR (schedule IS NULL AND job = ?)", [name, name]
    )


def delete_failures_of_runs(db: Database, among: SqlCondition) -> int:
    """Of those runs that have no schedule."""
    selected = f"SELECT 1 FROM runs WHERE id = failures.run AND {among.sql}"
    return db.execute(f"DELETE FROM failures WHERE schedule IS NULL AND EXISTS ({selected})", among.values)


# Runs that may be stuck


def running_since(db: Database) -> dict[int, Instant]:
    """By run, when each open attempt began."""
    return dict(db.rows("SELECT run, started FROM attempts WHERE ended IS NULL"))


def running_without_timeout(db: Database) -> dict[int, Instant]:
    """By run, when each such attempt began."""
    return dict(db.rows("SELECT run, started FROM attempts WHERE ended IS NULL AND deadline IS NULL"))


def longest_success(db: Database, run: Run, among_last: int) -> float | None:
    """In seconds, of the last successes before the run, of its schedule or else its job."""
    owner = "schedule = ?" if run.schedule else "schedule IS NULL AND job = ?"
    earlier = f"{owner} AND id < ? AND state || '' = 'succeeded'"
    latest = f"SELECT id FROM runs WHERE {earlier} ORDER BY id DESC LIMIT ?"
    sql = f"SELECT MAX(ended - started) FROM attempts WHERE run IN ({latest}) AND reason IS NULL"
    seconds: float | None = db.value(sql, [run.name, run.id, among_last])
    return seconds


def first_in_line(db: Database, queues: Sequence[str], ready_by: Instant) -> list[Run]:
    """Each owner's first run that waits only for room, and each lock's first waiter.

    Only of those that were ready by then, and are not backfills.
    """
    ready = "ready_at <= ? AND origin <> 'backfill'"
    for_room = (
        "SELECT MIN(id) FROM runs WHERE state = 'pending' AND lock_state = 'holding'"
        f" AND queue IN ({marks(queues)}) AND {ready} GROUP BY schedule, job"
    )
    first = (
        "SELECT id FROM runs WHERE lock = waited.lock AND lock_state = 'waiting' AND origin <> 'backfill'"
        " ORDER BY ready_at, id LIMIT 1"
    )
    # The empty concatenation keeps the search on the index by time.
    waited = f"SELECT DISTINCT lock || '' AS lock FROM runs WHERE lock_state = 'waiting' AND {ready}"
    rows = db.rows(
        f"{for_room} UNION ALL SELECT ({first}) FROM ({waited}) waited", [*queues, ready_by, ready_by]
    )
    return list(runs.by_id(db, (run_id for (run_id,) in rows)).values())


def retried_since(db: Database, failed_by: Instant) -> dict[int, Instant]:
    """By run that holds its lock, when its first attempt since any requeue failed, if that was by then."""
    first = "SELECT ended FROM attempts WHERE run = runs.id AND number = runs.attempts_before_requeue + 1"
    retried = "lock_state IS NOT NULL AND lock_state = 'holding' AND attempts > attempts_before_requeue"
    return dict(db.rows(f"SELECT id, ({first}) FROM runs WHERE {retried} AND ({first}) <= ?", [failed_by]))


def last_with_its_turn(db: Database, schedule: str) -> Run | None:
    """Its newest run that was not skipped for overlap, and does not wait for its lock or an upstream."""
    has_had_turn = f"NOT ({_SKIPPED}) AND COALESCE(lock_state, '') NOT IN ('waiting', 'upstream')"
    return runs.TABLE.first(db, f"WHERE schedule = ? AND {has_had_turn} ORDER BY id DESC", [schedule])


def overlap_skips(
    db: Database, schedule: str, after_id: int, ended_after: Instant
) -> tuple[int, int, Instant]:
    """How many it has, the id of the newest, and when the first ended."""
    skips = f"schedule = ? AND id > ? AND ended > ? AND {_SKIPPED}"
    sql = f"SELECT COUNT(*), MAX(id), MIN(ended) FROM runs WHERE {skips}"
    [(count, newest, since)] = db.rows(sql, [schedule, after_id, ended_after])
    return count, newest or 0, since or 0


# Schedules that may have a problem which no event marks


def due_before(db: Database, instant: Instant) -> list[str]:
    sql = "SELECT name FROM schedules WHERE due < ? ORDER BY due LIMIT ?"
    return [name for (name,) in db.rows(sql, [instant, _MOST_LATE])]


def ready_in(db: Database, queues: Sequence[str]) -> list[Run]:
    """The first of each schedule's runs that wait for a runner, in each of these queues."""
    ready = "state = 'pending' AND lock_state = 'holding' AND queue IN (…) AND schedule IS NOT NULL"
    firsts = f"SELECT MIN(id) FROM runs WHERE {ready} GROUP BY schedule, queue"
    return runs.TABLE.among(db, f"WHERE id IN ({firsts})", queues)


def slow_signs(written_after: Instant) -> SqlCondition:
    """That a schedule has holidays, a write in the future, or a skipped last run. No index finds these."""
    skipped_last = f"%{RECENT.encode((RunState.SKIPPED,))}"
    return SqlCondition(
        "(timing LIKE ? OR updated_at > ? OR recent LIKE ?)", ['%"holidays"%', written_after, skipped_last]
    )


def with_slow_signs(db: Database, written_after: Instant) -> list[str]:
    signs = slow_signs(written_after)
    return [
        name
        for (name,) in db.rows(f"SELECT name FROM schedules WHERE NOT removed AND {signs.sql}", signs.values)
    ]


def with_failures(db: Database) -> list[str]:
    return [name for (name,) in db.rows("SELECT DISTINCT schedule FROM failures WHERE schedule IS NOT NULL")]
