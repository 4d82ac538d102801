"""The jobs whose stored keys mention a variable."""

from recur.model.declared import Keys
from recur.store.database import Database
from recur.store.table import load


def of_variables(db: Database) -> list[tuple[Keys, Keys]]:
    """A job's keys, and those that a schedule lays over them, wherever either has a `${`."""
    rows = db.rows(
        "SELECT jobs.keys, COALESCE(schedules.job_keys, '{}') FROM jobs"
        " LEFT JOIN schedules ON schedules.job = jobs.name AND NOT schedules.removed"
        " WHERE jobs.keys LIKE ?"
        " UNION ALL SELECT (SELECT keys FROM jobs WHERE name = job), job_keys FROM schedules"
        " WHERE job_keys LIKE ? AND NOT removed",  # with OR, every job would be joined first
        ["%${%", "%${%"],
    )
    return [(load(shared), load(own)) for shared, own in rows]
