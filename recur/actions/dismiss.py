"""Clearing the failures that no coming run is sure to clear."""

from recur.actions.common import wrong_state
from recur.errors import Invalid
from recur.model.event import EventKind
from recur.queries import find
from recur.queries.selector import Selector, schedules_and_jobs, whose
from recur.session import transaction
from recur.store import trouble
from recur.store.unit_of_work import UnitOfWork
from recur.units import plural


@transaction
def dismiss(work: UnitOfWork, which: Selector | str) -> int:
    """Forget failed hooks, and failed runs that have no schedule. Returns how many."""
    selector = Selector.of(which)
    if selector.is_empty:
        raise Invalid("no schedule or job was named", "give names, globs, or labels")
    count = sum(_dismiss(work, name) for name in schedules_and_jobs(work.db, selector))
    conditions = whose(work.db, selector).unscheduled_conditions() if selector.labels else []
    if labelled := sum(trouble.delete_failures_of_runs(work.db, each) for each in conditions):
        message = f"dismissed {plural(labelled, 'failure')} of {selector}"
        work.emit(EventKind.TROUBLE_DISMISSED, message, count=labelled)
    count += labelled
    if not count:
        raise wrong_state(
            f"{selector} has no failed hook, and no failed run without a schedule",
            "`recur status` says how to clear any other trouble",
        )
    return count


def _dismiss(work: UnitOfWork, name: str) -> int:
    if count := trouble.delete_failures(work.db, name):
        schedule = find.schedule_if_any(work.db, name)
        message = f"dismissed {plural(count, 'failure')}" + ("" if schedule else f" of {name}")
        work.emit(EventKind.TROUBLE_DISMISSED, message, name if schedule else None, count=count)
    return count
