"""Finding and deleting history that is past keeping."""

from recur.model.declared import Instant, Slot
from recur.store.database import Database, marks


def names_after(db: Database, name: str, limit: int) -> list[str]:
    return [
        found
        for (found,) in db.rows(
            "SELECT name FROM schedules WHERE name > ? ORDER BY name LIMIT ?", [name, limit]
        )
    ]


def old_runs(
    db: Database, schedule: str | None, before: Instant, spared: int, limit: int
) -> list[tuple[int, Slot, str]]:
    """The id, slot and origin of runs that ended before then, less the schedule's newest `spared`."""
    whose, values = ("schedule = ?", [schedule]) if schedule else ("schedule IS NULL", [])
    oldest_spared = f"SELECT id FROM runs WHERE {whose} ORDER BY id DESC LIMIT 1 OFFSET {spared - 1}"
    sql = (
        f"SELECT id, slot, origin FROM runs WHERE {whose} AND id < "
        f"({oldest_spared}) AND ended < ? ORDER BY id LIMIT ?"
    )
    return db.rows(sql, [*values, *values, before, limit])


def delete_runs(db: Database, ids: list[int], before: Instant) -> None:
    """With their attempts, and the ranges that they stood for. One that was requeued meanwhile stays."""
    if ids:
        db.execute(f"DELETE FROM runs WHERE id IN ({marks(ids)}) AND ended < ?", [*ids, before])


def old_ranges(db: Database, schedule: str, before: Instant, limit: int) -> list[tuple[int, Slot]]:
    """The id and last slot of ranges that no run stands for, recorded before then."""
    sql = (
        "SELECT id, last FROM ranges WHERE schedule = ? AND last < ? AND recorded < ? AND run IS NULL LIMIT ?"
    )
    return db.rows(sql, [schedule, before, before, limit])


def delete_ranges(db: Database, ids: list[int]) -> None:
    if ids:
        db.execute(f"DELETE FROM ranges WHERE id IN ({marks(ids)})", ids)


def delete_events(db: Database, before: Instant, limit: int) -> int:
    return db.execute(
        "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE time < ? LIMIT ?)", [before, limit]
    )


def delete_runners(db: Database, before: Instant) -> None:
    busy = "SELECT runner FROM attempts WHERE ended IS NULL"
    db.execute(f"DELETE FROM runners WHERE stopped < ? AND id NOT IN ({busy})", [before])
