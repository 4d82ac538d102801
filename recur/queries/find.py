"""Finding the one schedule, job or run that a name or an id stands for."""

from msgspec import Struct

from recur.errors import NotFound, nearest
from recur.model.job import Job
from recur.model.run import Run
from recur.model.schedule import AnySchedule
from recur.store import jobs, runs, schedules
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot


def is_run_id(name_or_id: str) -> bool:
    return name_or_id.isascii() and name_or_id.isdigit() and len(name_or_id) < 30


def schedule_if_any(db: Database, name: str) -> AnySchedule | None:
    return next(iter(schedules.named(db, [name])), None) if _may_be_a_name(name) else None


def has_job(db: Database, name: str) -> bool:
    return _may_be_a_name(name) and bool(jobs.named(db, [name]))


def _may_be_a_name(name: str) -> bool:
    return name.isprintable()  # the databases reject a NUL, or half a character


def schedule(db: Database, name: str) -> AnySchedule:
    if stored := schedule_if_any(db, name):
        return stored
    if is_run_id(name):
        raise NotFound(
            f"{name} is a run's id, not a schedule's name", f"`recur show {name}` gives its schedule"
        )
    if has_job(db, name):
        users = ", ".join(user.name for user in schedules.of_job(db, name)[:5])
        raise NotFound(f"{name!r} is a job, not a schedule", users and f"name one of its schedules: {users}")
    raise no_such(
        "schedule", name, schedules.names(db), "`recur status` lists them; `recur sync` adds the file's"
    )


def job(snapshot: Snapshot, name: str) -> Job:
    """For a one-off, or a dynamic schedule, of it."""
    db = snapshot.db
    snapshot.load_jobs(filter(_may_be_a_name, [name]))
    if name in snapshot.jobs:
        return snapshot.job(name)
    if stored := schedule_if_any(db, name):
        raise NotFound(f"{name!r} is a schedule, not a job", f"name its job: {stored.job}")
    raise no_such("job", name, jobs.names(db), "define it under `jobs` in the file, and run `recur sync`")


def run(db: Database, run_id: int) -> Run:
    if stored := runs.get(db, run_id):
        return stored
    raise NotFound(f"there is no run {run_id}", "`recur history` lists the runs that are kept")


def no_such(what: str, name: str, known: list[str], otherwise: str) -> NotFound:
    close = nearest(name, known)
    return NotFound(f"there is no {what} named {name!r}", f"did you mean {close}?" if close else otherwise)


class Runnable(Struct, frozen=True):
    """A live schedule, or a job that none uses."""

    name: str
    schedule: AnySchedule | None
    _snapshot: Snapshot

    def job(self) -> Job:
        """Raises Unreadable if it is missing or damaged."""
        return self._snapshot.job_of(self.schedule) if self.schedule else self._snapshot.job(self.name)

    def shared_job(self) -> Job:
        """Before the schedule's own keys are laid over it."""
        return self._snapshot.job(self.schedule.job if self.schedule else self.name)


def runnables(db: Database) -> list[Runnable]:
    with db.reading():
        snapshot = Snapshot(db, db.now())
        snapshot.jobs = jobs.every(db)
        live = [each for each in schedules.every(db) if each.is_live]
    unused = sorted(snapshot.jobs.keys() - {each.job for each in live})
    return [
        *(Runnable(each.name, each, snapshot) for each in live),
        *(Runnable(name, None, snapshot) for name in unused),
    ]


def runnable(db: Database, name: str) -> Runnable:
    is_job = has_job(db, name) and not schedule_if_any(db, name)
    return Runnable(name, None if is_job else schedule(db, name), Snapshot(db, db.now()))
