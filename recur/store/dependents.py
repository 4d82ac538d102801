"""The runs of schedules that have `after`: those that are undecided, and those of one flow."""

from collections.abc import Collection, Iterable

from recur.model.run import Run
from recur.model.schedule import AnySchedule
from recur.model.timing import Instant, Slot
from recur.store.database import NO_LIMIT, Database, marks
from recur.store.runs import SLOTTED, TABLE

# Spelt as in the partial indexes.
_UNDECIDED = "schedule = ? AND awaits IS NOT NULL"
_BLOCKED_SLOT = f"state = 'blocked' AND {SLOTTED}"


def undecided(db: Database, schedule: str) -> list[Run]:
    """Those that await an upstream, or will go on if one is repaired.

    One that was skipped with its leader is done, unless that leader's run is requeued.
    """
    return TABLE.select(db, f"WHERE {_UNDECIDED} AND state <> 'skipped'", [schedule])


def behind(db: Database, schedule: str, blocker: int) -> list[Run]:
    return TABLE.select(db, f"WHERE {_UNDECIDED} AND blocker = ?", [schedule, blocker])


def awaiting_slots(db: Database, schedule: str) -> list[Run]:
    """Those that await a slot which has no run yet."""
    return TABLE.select(db, f"WHERE {_UNDECIDED} AND blocker IS NULL AND state = 'pending'", [schedule])


def first_awaiting(db: Database, schedule: str, first: Slot) -> list[Run]:
    clauses = f"WHERE {_UNDECIDED} AND state = 'pending' AND slot >= ? ORDER BY slot LIMIT 1"
    return TABLE.select(db, clauses, [schedule, first])


def blocked_from(db: Database, schedule: str, first: Slot) -> list[Run]:
    return TABLE.select(db, f"WHERE {_UNDECIDED} AND state = 'blocked' AND slot >= ?", [schedule, first])


def earliest_window(db: Database, schedule: str) -> Slot | None:
    """Where the first of its undecided runs' windows begins."""
    sql = f"SELECT MIN(COALESCE(since, slot)) FROM runs WHERE {_UNDECIDED} AND {SLOTTED}"
    slot: Slot | None = db.value(sql, [schedule])
    return slot


def held_up(db: Database, names: Collection[str], waiting_since: Instant) -> list[Run]:
    """Each one's last blocked run, unless a later one has succeeded; then its first that has waited."""
    of_each = "FROM runs WHERE schedule IN (…) AND awaits IS NOT NULL AND state = '{}' GROUP BY schedule"
    later_success = (
        "SELECT 1 FROM runs later WHERE later.schedule = runs.schedule AND later.id > runs.id"
        " AND later.state || '' = 'succeeded'"
    )
    blocked = f"WHERE id IN (SELECT MAX(id) {of_each.format('blocked')}) AND NOT EXISTS ({later_success})"
    waiting = TABLE.among(db, f"WHERE id IN (SELECT MIN(id) {of_each.format('pending')})", names)
    return [*TABLE.among(db, blocked, names), *(run for run in waiting if run.created <= waiting_since)]


def blocked_since_success(db: Database, names: Collection[str]) -> list[tuple[str, int, int | None]]:
    """The schedule, id and blocker of each such run, oldest first, for those that have several blocked."""
    is_blocked = "awaits IS NOT NULL AND state = 'blocked'"
    success = (
        "SELECT MAX(id) FROM runs own WHERE own.schedule = runs.schedule AND own.state || '' = 'succeeded'"
    )
    several = (
        f"SELECT schedule AS name, COALESCE(({success}), 0) AS success FROM runs"
        f" WHERE schedule IN (…) AND {is_blocked} GROUP BY schedule HAVING COUNT(*) > 1"
        f" LIMIT {NO_LIMIT}"  # so that it is worked out once; SQLite has MATERIALIZED only from 3.35
    )
    sql = (
        f"WITH several AS ({several}) SELECT schedule, id, blocker FROM several CROSS JOIN runs"
        f" WHERE schedule = name AND {is_blocked} AND id > success ORDER BY id"
    )
    return [(name, run, blocker) for name, run, blocker in db.among(sql, names)]


def has_blocked_slots(db: Database, schedule: str) -> bool:
    return bool(db.value(f"SELECT 1 FROM runs WHERE schedule = ? AND {_BLOCKED_SLOT} LIMIT 1", [schedule]))


def blocks_slots(db: Database, upstream: str) -> bool:
    dependents = "SELECT schedule FROM dependencies WHERE upstream = ?"
    clauses = f"WHERE schedule IN ({dependents}) AND awaits IS NOT NULL AND awaits = ? AND {_BLOCKED_SLOT}"
    return bool(db.value(f"SELECT 1 FROM runs {clauses} LIMIT 1", [upstream, upstream]))


def chain_of_blockers(db: Database, run_id: int) -> list[tuple[int, str, bool]]:
    """That run, the one that holds it up, and so on for up to 250.

    Each is an id, a schedule, and whether it is a follower's run that is held up in turn.
    """
    link = (
        "id, schedule, CASE WHEN awaits IS NOT NULL THEN blocker END,"
        " head IS NOT NULL AND (state = 'blocked' OR lock_state = 'upstream')"
    )
    sql = (
        f"WITH RECURSIVE chain (link, name, above, is_held, depth) AS ("
        f"SELECT {link}, 1 FROM runs WHERE id = ?"
        f" UNION ALL SELECT {link}, depth + 1 FROM chain JOIN runs ON id = above WHERE depth < 250)"
        " SELECT link, name, is_held FROM chain ORDER BY depth"
    )
    return db.rows(sql, [run_id])


def not_only_following(db: Database) -> set[str]:
    """The schedules that have an upstream other than a leader."""
    return {name for (name,) in db.rows("SELECT schedule FROM dependencies WHERE NOT is_leader")}


def with_undecided(db: Database, waiting_since: Instant) -> list[str]:
    """The schedules with a run that is blocked, or has waited since then."""
    sql = (
        "SELECT DISTINCT schedule FROM runs WHERE awaits IS NOT NULL AND (state = 'blocked' OR created <= ?)"
    )
    return [name for (name,) in db.rows(sql, [waiting_since])]


def long_blocked(db: Database, before: Instant) -> list[str]:
    """The schedules with runs that ended before then, and would still go on."""
    sql = "SELECT DISTINCT schedule FROM runs WHERE awaits IS NOT NULL AND ended < ?"
    return [name for (name,) in db.rows(sql, [before])]


def give_up(db: Database, schedule: str, before: Instant, needed_from: Slot | None) -> None:
    """Those runs no longer go on by themselves."""
    sql = f"UPDATE runs SET awaits = NULL WHERE {_UNDECIDED} AND ended < ? AND slot < ?"
    db.execute(sql, [schedule, before, needed_from or NO_LIMIT])


def in_flow(db: Database, head: int, schedule: str) -> Run | None:
    """That schedule's run, among a head and its followers."""
    return TABLE.first(db, "WHERE head = ? AND schedule = ?", [head, schedule]) or TABLE.first(
        db, "WHERE id = ? AND schedule = ?", [head, schedule]
    )


def of_heads(db: Database, heads: Iterable[int]) -> list[Run]:
    return TABLE.among(db, "WHERE head IN (…)", heads)


def in_flows(db: Database, schedule: str, heads: Collection[int]) -> list[Run]:
    """A follower's runs in a few flows."""
    return TABLE.select(db, f"WHERE head IN ({marks(heads)}) AND schedule = ?", [*heads, schedule])


def latest(db: Database, schedule: AnySchedule, before: Slot | None, limit: int) -> list[Run]:
    """The runs of its latest slots, newest first."""
    clauses = f"WHERE schedule = ? AND series = ? AND {SLOTTED} AND slot < ? ORDER BY slot DESC LIMIT ?"
    return TABLE.select(db, clauses, [schedule.name, schedule.series.number, before or NO_LIMIT, limit])


def in_window(db: Database, schedule: AnySchedule, since: Slot, last: Slot) -> list[Run]:
    """The runs of the slots after `since` and through `last`. Of two for one slot, the later comes last."""
    clauses = f"WHERE schedule = ? AND series = ? AND {SLOTTED} AND slot > ? AND slot <= ? ORDER BY slot"
    return [
        run
        for series in range(1, schedule.series.number + 1)
        for run in TABLE.select(db, clauses, [schedule.name, series, since, last])
    ]


def unfollowed(db: Database, leader: AnySchedule, follower: AnySchedule, after: Slot) -> list[Run]:
    """The leader's ended runs, of later slots than that and not skipped, for which the follower has none."""
    followed = "SELECT 1 FROM claims WHERE claims.schedule = ? AND claims.series = ? AND identity = runs.slot"
    clauses = (
        f"WHERE schedule = ? AND series = ? AND {SLOTTED} AND slot > ? AND ended IS NOT NULL"
        f" AND state <> 'skipped' AND NOT EXISTS ({followed}) ORDER BY slot"
    )
    values = [leader.name, leader.series.number, after, follower.name, follower.series.number]
    return TABLE.select(db, clauses, values)
