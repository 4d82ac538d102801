"""Clearing the failures that no coming run is sure to clear."""

from recur.actions.common import wrong_state
from recur.model.event import EventKind
from recur.queries import find
from recur.session import transaction
from recur.store import jobs, schedules, trouble
from recur.store.unit_of_work import UnitOfWork
from recur.units import plural


@transaction
def dismiss(work: UnitOfWork, name: str) -> int:
    """Forget its failed hooks, and its failed runs that have no schedule. Returns how many."""
    db = work.db
    schedule = find.schedule_if_any(db, name)
    if not (schedule or find.has_job(db, name)):
        raise find.no_such(
            "schedule or job", name, schedules.names(db) + jobs.names(db), "`recur status` lists them"
        )
    count = trouble.delete_failures(db, name)
    if not count:
        raise wrong_state(
            f"{name} has no failed hook, and no failed run without a schedule",
            "`recur status` says how to clear any other trouble",
        )
    message = f"dismissed {plural(count, 'failure')}" + ("" if schedule else f" of {name}")
    work.emit(EventKind.TROUBLE_DISMISSED, message, name if schedule else None, count=count)
    return count
