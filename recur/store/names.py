"""Renaming, in every table that holds a schedule's name. Each mapping gives the old name by the new."""

from collections.abc import Mapping

from recur.store.database import Database


def rename_schedules(db: Database, old_names: Mapping[str, str]) -> None:
    """Runs, claims, missed slots and boots follow by their foreign keys."""
    pairs = list(old_names.items())
    db.execute_many("DELETE FROM tombstones WHERE name = ?", [(name,) for name in old_names])
    for table, column in (
        ("schedules", "name"),
        ("tombstones", "name"),
        ("events", "schedule"),
        ("alerts", "schedule"),
    ):
        db.execute_many(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", pairs)


def rename_own_jobs(db: Database, old_names: Mapping[str, str]) -> None:
    """In the runs of renamed schedules whose jobs are named after them."""
    rows = [(name, name, old_name) for name, old_name in old_names.items()]
    db.execute_many("UPDATE runs SET job = ? WHERE schedule = ? AND job = ?", rows)


def rename_unscheduled(db: Database, old_names: Mapping[str, str]) -> None:
    """In jobs' runs that have no schedule. One whose key is taken under the new name stays as it is."""
    is_taken = "SELECT 1 FROM runs other WHERE other.key = runs.key AND other.job = ?"
    db.execute_many(
        f"UPDATE runs SET job = ? WHERE schedule IS NULL AND job = ? AND NOT EXISTS ({is_taken})",
        [(name, old_name, name) for name, old_name in old_names.items()],
    )
    db.execute_many("UPDATE failures SET job = ? WHERE schedule IS NULL AND job = ?", list(old_names.items()))
    db.execute_many("UPDATE events SET job = ? WHERE job = ?", list(old_names.items()))


def delete_unused(db: Database, name: str) -> None:
    """Free the name of a schedule that has no history."""
    db.execute("DELETE FROM schedules WHERE name = ?", [name])
