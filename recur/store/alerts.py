"""The outbox. Alerts wait in channels, and a notifier leases a whole channel at a time."""

from collections.abc import Iterable

from msgspec import Struct

from recur.model.alert import Address, Alert, AlertKind
from recur.model.timing import Instant
from recur.store.database import Database, Row
from recur.store.table import Codec, Table, json_codec

_ADDRESS = json_codec(Address)


def _decode_address(text: str) -> Address:
    """A damaged one has no target, so its alert fails like any other and can be discarded."""
    try:
        return _ADDRESS.decode(text)
    except ValueError:
        return Address(target="")


TABLE = Table("alerts", Alert, {"address": Codec(_ADDRESS.encode, _decode_address)})


class Channel(Struct, frozen=True):
    """The alerts, or the pings, that wait for one receiver."""

    name: str
    kind: AlertKind  # of any one of them: pings, and outputs, have channels to themselves
    oldest: Instant
    newest: Instant
    tries: int
    first_untried: int | None
    leased_until: Instant | None
    retry_at: Instant | None  # after a failure

    @property
    def of_pings(self) -> bool:
        return self.kind is AlertKind.PING


class FailedAlerts(Struct, frozen=True):
    """The alerts that have failed to go out, with one of their errors."""

    count: int
    error: str
    fix: str | None


_REFUSED = "'refused'"  # the channel of those that are kept only to be reported, and never sent
EARLIEST_DUE = f"SELECT MIN(due) FROM alerts WHERE channel != {_REFUSED}"
_CHANNELS = (
    "SELECT channel, MIN(kind), MIN(created), MAX(created), MAX(tries),"
    " MIN(CASE WHEN tries = 0 THEN id END),"
    " MAX(CASE WHEN notifier IS NOT NULL THEN due END), MAX(CASE WHEN tries > 0 THEN due END)"
    f" FROM alerts WHERE channel IN ({{}}) AND channel != {_REFUSED} GROUP BY channel"
)
_LEASED = "channel = ? AND notifier = ?"


def undelivered(db: Database) -> FailedAlerts | None:
    failed = "FROM alerts WHERE error IS NOT NULL"
    order = f"channel = {_REFUSED}, id"  # discarding the refused would drop those that can still be sent
    rows = db.rows(f"SELECT (SELECT COUNT(*) {failed}), error, error_fix {failed} ORDER BY {order} LIMIT 1")
    return FailedAlerts(*rows[0]) if rows else None


def failing_channels(db: Database) -> set[str]:
    return {channel for (channel,) in db.rows("SELECT DISTINCT channel FROM alerts WHERE error IS NOT NULL")}


def any_untried(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM alerts WHERE tries = 0 LIMIT 1"))


def last_id(db: Database) -> int:
    return int(db.value("SELECT MAX(id) FROM alerts") or 0)


def channels_due(db: Database, now: Instant, horizon: Instant) -> list[Channel]:
    """Those with an alert that is due by now, or not until after the horizon."""
    due = "SELECT channel FROM alerts WHERE due <= ? UNION SELECT channel FROM alerts WHERE due > ?"
    return _channels(db.rows(_CHANNELS.format(due), [now, horizon]))


def channels_untried(db: Database) -> list[Channel]:
    return _channels(db.rows(_CHANNELS.format("SELECT channel FROM alerts WHERE tries = 0")))


def channels_named(db: Database, names: Iterable[str]) -> list[Channel]:
    return _channels(db.among(_CHANNELS.format("…"), names))


def _channels(rows: list[Row]) -> list[Channel]:
    return [Channel(name, AlertKind(kind), *rest) for name, kind, *rest in rows]


def postpone(db: Database, channel: str, now: Instant, until: Instant) -> None:
    db.execute("UPDATE alerts SET due = ? WHERE channel = ? AND due <= ?", [until, channel, now])


def lease(db: Database, channel: str, notifier: str, until: Instant) -> None:
    db.execute("UPDATE alerts SET notifier = ?, due = ? WHERE channel = ?", [notifier, until, channel])


def renew(db: Database, channel: str, notifier: str, until: Instant) -> None:
    db.execute(f"UPDATE alerts SET due = ? WHERE {_LEASED}", [until, channel, notifier])


def leased(db: Database, channel: str, notifier: str, limit: int) -> list[Alert]:
    return TABLE.select(db, f"WHERE {_LEASED} ORDER BY id LIMIT ?", [channel, notifier, limit])


def count_leased(db: Database, channel: str, notifier: str) -> dict[AlertKind, int]:
    """By kind, in the order of each kind's first."""
    sql = f"SELECT kind, COUNT(*) FROM alerts WHERE {_LEASED} GROUP BY kind ORDER BY MIN(id)"
    return {AlertKind(kind): count for kind, count in db.rows(sql, [channel, notifier])}


def delete_leased(db: Database, channel: str, notifier: str) -> None:
    db.execute(f"DELETE FROM alerts WHERE {_LEASED}", [channel, notifier])


def mark_refused(
    db: Database, channel: str, notifier: str, error: str, fix: str, only: int | None, made_by: Instant | None
) -> int:
    """All that are leased, or only the one with this id, or those made by then. Returns how many."""
    return db.execute(
        f"UPDATE alerts SET channel = {_REFUSED}, notifier = NULL, body = '', tries = tries + 1, error = ?,"
        f" error_fix = ? WHERE {_LEASED} AND id = COALESCE(?, id) AND created <= COALESCE(?, created)",
        [error, fix, channel, notifier, only, made_by],
    )


def delete_refused(db: Database, made_by: Instant) -> None:
    db.execute(f"DELETE FROM alerts WHERE channel = {_REFUSED} AND created <= ?", [made_by])


def move(db: Database, channel: str, notifier: str, *, like: Alert, only: int | None) -> None:
    """Release all that are leased, or only the one with this id, into the channel of another alert."""
    values = [like.channel, _ADDRESS.encode(like.address), like.due, like.tries, like.error]
    db.execute(
        "UPDATE alerts SET notifier = NULL, channel = ?, address = ?, due = ?, tries = ?, error = ?"
        f" WHERE {_LEASED} AND id = COALESCE(?, id)",
        [*values, channel, notifier, only],
    )


def is_leased_by(db: Database, channel: str, notifier: str) -> bool:
    return bool(db.value(f"SELECT 1 FROM alerts WHERE {_LEASED} LIMIT 1", [channel, notifier]))


def release(
    db: Database, channel: str, due: Instant, tries: int = 0, error: str | None = None, fix: str | None = None
) -> None:
    """Alerts that came during the lease get the same result as those ahead of them."""
    db.execute(
        "UPDATE alerts SET notifier = NULL, due = ?, tries = ?, error = ?, error_fix = ? WHERE channel = ?",
        [due, tries, error, fix, channel],
    )


def delete_outside(db: Database, channel: str, first: Instant, last: Instant) -> list[str | None]:
    """Delete those made at any other time. Returns the schedule of each."""
    outside = "FROM alerts WHERE channel = ? AND created NOT BETWEEN ? AND ?"
    schedules = [name for (name,) in db.rows(f"SELECT schedule {outside}", [channel, first, last])]
    db.execute(f"DELETE {outside}", [channel, first, last])
    return schedules


def delete_undelivered(db: Database) -> int:
    return db.execute("DELETE FROM alerts WHERE error IS NOT NULL")
