"""Jobs, by name. One that can't be read is None."""

from collections.abc import Iterable, Mapping

from recur.model.job import Job
from recur.store.database import Database, Row
from recur.store.table import json_codec, upsert_sql

COLUMNS = ("name", "keys", "has_variables")

_JOB = json_codec(Job)


def named(db: Database, names: Iterable[str]) -> dict[str, Job | None]:
    return _decode(db.among("SELECT name, keys FROM jobs WHERE name IN (…)", names))


def every(db: Database) -> dict[str, Job | None]:
    return _decode(db.rows("SELECT name, keys FROM jobs"))


def with_variables(db: Database) -> dict[str, Job | None]:
    return _decode(db.rows("SELECT name, keys FROM jobs WHERE has_variables"))


def names(db: Database) -> list[str]:
    return [name for (name,) in db.rows("SELECT name FROM jobs ORDER BY name")]


def put(db: Database, jobs: Mapping[str, Job]) -> None:
    db.execute_many(upsert_sql("jobs", COLUMNS, ["name"]), encode(jobs))


def encode(jobs: Mapping[str, Job]) -> list[Row]:
    return [(name, _JOB.encode(job), has_variables(job)) for name, job in jobs.items()]


def delete(db: Database, names: Iterable[str]) -> None:
    db.execute_many("DELETE FROM jobs WHERE name = ?", [(name,) for name in names])


def has_variables(job: Job) -> bool:
    """Whether a URL of its `notify` or `ping` names a variable."""
    return any("${" in url for url in job.urls)


def _decode(rows: list[Row]) -> dict[str, Job | None]:
    jobs: dict[str, Job | None] = {}
    for name, text in rows:
        try:
            jobs[name] = _JOB.decode(str(text))
        except ValueError:
            jobs[name] = None
    return jobs
