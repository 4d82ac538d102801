"""The outbox. Alerts wait in channels, and a courier leases a whole channel at a time."""

from collections.abc import Iterable
from typing import NamedTuple

from recur.model.declared import Instant
from recur.model.recorded import Alert
from recur.store.database import Database
from recur.store.table import Table

TABLE = Table("alerts", Alert)


class Channel(NamedTuple):
    """The alerts, or the pings, that wait for one receiver."""

    name: str
    of_pings: bool
    oldest: Instant
    newest: Instant
    tries: int
    first_untried: int | None
    leased_until: Instant | None
    resting_until: Instant | None  # after a failure


_CHANNELS = (
    "SELECT channel, MIN(kind) = 'ping', MIN(created), MAX(created), MAX(tries),"
    " MIN(CASE WHEN tries = 0 THEN id END),"
    " MAX(CASE WHEN courier IS NOT NULL THEN due END), MAX(CASE WHEN tries > 0 THEN due END)"
    " FROM alerts WHERE channel IN ({}) GROUP BY channel"
)


def earliest_due(db: Database) -> Instant | None:
    due: Instant | None = db.value("SELECT MIN(due) FROM alerts")
    return due


def undelivered(db: Database) -> tuple[int, str | None]:
    """How many alerts have failed to go out, and one of the errors."""
    [(count, error)] = db.rows("SELECT COUNT(*), MAX(error) FROM alerts WHERE error IS NOT NULL")
    return count, error


def any_untried(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM alerts WHERE tries = 0 LIMIT 1"))


def last_id(db: Database) -> int:
    return int(db.value("SELECT MAX(id) FROM alerts") or 0)


def channels_due(db: Database, now: Instant, horizon: Instant) -> list[Channel]:
    """Those with an alert that is due by now, or not until after the horizon."""
    due = "SELECT channel FROM alerts WHERE due <= ? UNION SELECT channel FROM alerts WHERE due > ?"
    return list(map(Channel._make, db.rows(_CHANNELS.format(due), [now, horizon])))


def channels_untried(db: Database) -> list[Channel]:
    return list(map(Channel._make, db.rows(_CHANNELS.format("SELECT channel FROM alerts WHERE tries = 0"))))


def channels_named(db: Database, names: Iterable[str]) -> list[Channel]:
    return list(map(Channel._make, db.among(_CHANNELS.format("…"), names)))


def postpone(db: Database, channel: str, now: Instant, until: Instant) -> None:
    db.execute("UPDATE alerts SET due = ? WHERE channel = ? AND due <= ?", [until, channel, now])


def lease(db: Database, channel: str, courier: str, until: Instant) -> None:
    db.execute("UPDATE alerts SET courier = ?, due = ? WHERE channel = ?", [courier, until, channel])


def renew(db: Database, channel: str, courier: str, until: Instant) -> None:
    db.execute("UPDATE alerts SET due = ? WHERE channel = ? AND courier = ?", [until, channel, courier])


def leased(db: Database, channel: str, courier: str, limit: int) -> list[Alert]:
    return TABLE.select(
        db, "WHERE channel = ? AND courier = ? ORDER BY id LIMIT ?", [channel, courier, limit]
    )


def count_leased(db: Database, channel: str, courier: str) -> dict[str, int]:
    """By kind, in the order of each kind's first."""
    sql = "SELECT kind, COUNT(*) FROM alerts WHERE channel = ? AND courier = ? GROUP BY kind ORDER BY MIN(id)"
    return dict(db.rows(sql, [channel, courier]))


def delete_leased(db: Database, channel: str, courier: str) -> None:
    db.execute("DELETE FROM alerts WHERE channel = ? AND courier = ?", [channel, courier])


def holds(db: Database, channel: str, courier: str) -> bool:
    return bool(
        db.value("SELECT 1 FROM alerts WHERE channel = ? AND courier = ? LIMIT 1", [channel, courier])
    )


def release(db: Database, channel: str, due: Instant, tries: int, error: str | None) -> None:
    """Those that came during the lease share the fate of those ahead of them."""
    db.execute(
        "UPDATE alerts SET courier = NULL, due = ?, tries = ?, error = ? WHERE channel = ?",
        [due, tries, error, channel],
    )


def delete_outside(db: Database, channel: str, first: Instant, last: Instant) -> list[str | None]:
    """Delete those made at any other time. Returns the schedule of each."""
    outside = "FROM alerts WHERE channel = ? AND created NOT BETWEEN ? AND ?"
    schedules = [name for (name,) in db.rows(f"SELECT schedule {outside}", [channel, first, last])]
    db.execute(f"DELETE {outside}", [channel, first, last])
    return schedules


def delete_undelivered(db: Database) -> int:
    return db.execute("DELETE FROM alerts WHERE error IS NOT NULL")
