"""Finding and deleting history that is past keeping."""

from recur.model.timing import Instant, Slot
from recur.store.database import NO_LIMIT, Database, marks
from recur.store.runs import UNFINISHED


def end_of_page(db: Database, after: str, size: int) -> str | None:
    """The last of the next so many schedules' names."""
    page = "SELECT name FROM schedules WHERE name > ? ORDER BY name LIMIT ?"
    last: str | None = db.value(f"SELECT MAX(name) FROM ({page}) page", [after, size])
    return last


def candidates(db: Database, after: str, last: str, before: Instant, spared: int) -> list[str]:
    """The schedules of that page that may have something to prune."""
    many_runs = f"SELECT id FROM runs WHERE schedule = name ORDER BY id LIMIT 1 OFFSET {spared}"
    old_missed = "SELECT 1 FROM missed_slots WHERE schedule = name AND last < ? AND run IS NULL"
    sql = (
        "SELECT name FROM schedules WHERE name > ? AND name <= ? AND created < ?"
        f" AND (removed OR ({many_runs}) IS NOT NULL OR EXISTS ({old_missed})) ORDER BY name"
    )
    return [name for (name,) in db.rows(sql, [after, last, before, before])]


def delete_if_long_removed(db: Database, name: str, before: Instant) -> bool:
    """A dynamic schedule, with its history: applications add and remove them without end."""
    busy = f"SELECT 1 FROM runs WHERE schedule = name AND {UNFINISHED}"
    is_due = f"name = ? AND removed AND source = 'dynamic' AND updated_at < ? AND NOT EXISTS ({busy})"
    if not db.value(f"SELECT 1 FROM schedules WHERE {is_due}", [name, before]):
        return False
    with db.writing():
        last_slot = "COALESCE(accounted_through, pruned_through)"
        db.execute(
            f"INSERT INTO tombstones SELECT name, created, {last_slot}, handled FROM schedules"
            f" WHERE {is_due} AND {last_slot} IS NOT NULL ON CONFLICT DO NOTHING",
            [name, before],
        )
        return db.execute(f"DELETE FROM schedules WHERE {is_due}", [name, before]) > 0


def last_run_made(db: Database, before: Instant) -> int:
    sql = "SELECT id FROM runs WHERE created < ? ORDER BY created DESC, id DESC LIMIT 1"
    return int(db.value(sql, [before]) or 0)


def old_runs(
    db: Database,
    schedule: str | None,
    before: Instant,
    last_id: int,
    spared: int,
    limit: int,
    needed_from: Slot | None,
) -> list[tuple[int, Slot, str]]:
    """The id, slot and origin of runs that ended before then, less the schedule's newest `spared`.

    `last_id` keeps the search from going on through all its later runs. Slots from `needed_from` on stay.
    """
    whose, values = ("schedule = ?", [schedule]) if schedule else ("schedule IS NULL", [])
    oldest_spared = f"SELECT id FROM runs WHERE {whose} ORDER BY id DESC LIMIT 1 OFFSET {spared - 1}"
    if schedule is None:
        # Any number of old one-offs may still be pending, so this goes by the index of those that ended.
        sql = (
            f"SELECT id, slot, origin FROM runs WHERE {whose} AND ended IS NOT NULL AND ended < ?"
            f" AND id + 0 < ({oldest_spared}) ORDER BY schedule, ended LIMIT ?"
        )
        return db.rows(sql, [before, limit])
    sql = (
        f"SELECT id, slot, origin FROM runs WHERE {whose} AND id <= ? AND id < ({oldest_spared})"
        " AND ended < ? AND slot + 0 < ? ORDER BY id LIMIT ?"
    )
    return db.rows(sql, [*values, last_id, *values, before, needed_from or NO_LIMIT, limit])


def delete_runs(db: Database, ids: list[int], before: Instant) -> None:
    """With their attempts, and the slots that they stood for. One that was requeued meanwhile stays."""
    if ids:
        db.execute(f"DELETE FROM runs WHERE id IN ({marks(ids)}) AND ended < ?", [*ids, before])


def old_missed_slots(
    db: Database, schedule: str, before: Instant, limit: int, needed_from: Slot | None
) -> list[tuple[int, Slot]]:
    """The id and last slot of the missed slots that no run stands for, recorded before then."""
    sql = (
        "SELECT id, last FROM missed_slots"
        " WHERE schedule = ? AND last < ? AND recorded < ? AND run IS NULL LIMIT ?"
    )
    return db.rows(sql, [schedule, min(before, needed_from or before), before, limit])


def delete_missed_slots(db: Database, ids: list[int]) -> None:
    if ids:
        db.execute(f"DELETE FROM missed_slots WHERE id IN ({marks(ids)})", ids)


def delete_events(db: Database, before: Instant, limit: int) -> int:
    return db.execute(
        "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE time < ? LIMIT ?)", [before, limit]
    )


def delete_runners(db: Database, before: Instant) -> None:
    busy = "SELECT runner FROM attempts WHERE ended IS NULL"
    db.execute(f"DELETE FROM runners WHERE stopped < ? AND id NOT IN ({busy})", [before])
