"""The outbox."""

from recur.model.declared import Instant
from recur.model.recorded import Alert
from recur.store.database import Database
from recur.store.table import Table

TABLE = Table("alerts", Alert)


def earliest_due(db: Database) -> Instant | None:
    due: Instant | None = db.value("SELECT MIN(due) FROM alerts")
    return due


def undelivered(db: Database) -> tuple[int, str | None]:
    """How many alerts have failed to go out, and one of the errors."""
    [(count, error)] = db.rows("SELECT COUNT(*), MAX(error) FROM alerts WHERE error IS NOT NULL")
    return count, error


def any_untried(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM alerts WHERE tries = 0 LIMIT 1"))
