"""The schedules and runs that a name stands for."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from recur.errors import NotFound
from recur.model.recorded import Run, Schedule
from recur.ops.shared import find
from recur.store import runs, schedules
from recur.store.database import Database

_PAGE = 200


def schedule_or_job(db: Database, name: str) -> tuple[str | None, str | None]:
    """The name in its place, and None in the other. A schedule comes before a job of the same name."""
    if not find.schedule_if_any(db, name) and find.has_job(db, name):
        return None, name
    return find.schedule(db, name).name, None


def expanded(
    db: Database, names: Iterable[str], fits: Callable[[Schedule], bool], kind: str = ""
) -> list[str]:
    """With each job or glob replaced by its schedules that fit. `kind` says which those are."""
    found = []
    for name in names:
        if any(sign in name for sign in "*?["):
            matches = schedules.named(db, [one for one in schedules.names(db) if fnmatchcase(one, name)])
        elif not find.schedule_if_any(db, name) and find.has_job(db, name):
            matches = schedules.of_job(db, name)
        else:
            found.append(name)
            continue
        if not (fitting := sorted(one.name for one in matches if fits(one))):
            raise NotFound(
                f"{name!r} stands for no schedule{kind and f' that is {kind}'}", "`recur status` lists them"
            )
        found += fitting
    return found


def latest_run(db: Database, name: str, *, pending_too: bool = False) -> Run:
    """The newest that has started. With `pending_too`, one that is about to start comes first."""
    schedule, job = schedule_or_job(db, name)
    before = None
    while page := runs.history(db, schedule=schedule, job=job, before_id=before, limit=_PAGE):
        for run in page:
            if run.attempts or (pending_too and run.line == "turn"):
                return run
        before = page[-1].id
    raise NotFound(f"no run of {name} has started", f"`recur trigger {name} --wait` runs it now")
