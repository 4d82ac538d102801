"""Everything that can be run: each live schedule, and each job that none of them uses."""

from typing import NamedTuple

from recur.model.declared import Job, Keys
from recur.model.recorded import Schedule
from recur.ops.shared import find
from recur.ops.shared.view import job_of
from recur.store import jobs, schedules
from recur.store.database import Database


class Runnable(NamedTuple):
    name: str
    schedule: Schedule | None
    shared_keys: Keys | None  # its job's, if that is in the state

    def job(self) -> Job:
        """Raises Refused if it is missing or damaged."""
        return job_of(self.schedule.job if self.schedule else self.name, self.shared_keys, self.schedule)


def live_schedules(db: Database) -> list[Schedule]:
    return [one for one in schedules.every(db) if one.state not in ("removed", "cancelled")]


def everything(db: Database) -> list[Runnable]:
    with db.reading():
        stored, live = jobs.every(db), live_schedules(db)
    unused = sorted(stored.keys() - {one.job for one in live})
    return [
        *(Runnable(one.name, one, stored.get(one.job)) for one in live),
        *(Runnable(name, None, stored[name]) for name in unused),
    ]


def named(db: Database, name: str) -> Runnable:
    with db.reading():
        is_job = find.has_job(db, name) and not find.schedule_if_any(db, name)
        schedule = None if is_job else find.schedule(db, name)
        job = schedule.job if schedule else name
        return Runnable(name, schedule, jobs.named(db, [job]).get(job))
