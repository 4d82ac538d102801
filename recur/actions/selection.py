"""Doing an action of one schedule to all that a selector names."""

from collections.abc import Callable
from typing import TypeVar

from recur.errors import Invalid, RecurError
from recur.queries.selector import Scope, Selector, select
from recur.session import transaction
from recur.store.unit_of_work import UnitOfWork

Done = TypeVar("Done")
ActionByName = Callable[[UnitOfWork, str], Done]


@transaction
def for_each(
    work: UnitOfWork, selector: Selector, scope: Scope, action: ActionByName[Done], *, dry_run: bool = False
) -> list[Done]:
    """All of them, or none. A plain word is passed on as it is, so a job does not stand for its schedules."""
    if selector.is_empty:
        raise Invalid("no schedule was named", "give names, globs, or labels")
    work.dry_run = dry_run
    if selector.is_plain:
        return each_of(work, list(dict.fromkeys(selector.patterns)), action)
    chosen = work.remember(select(work.db, selector, scope, jobs_too=False))
    return each_of(work, [schedule.name for schedule in chosen], action)


def each_of(work: UnitOfWork, names: list[str], action: ActionByName[Done]) -> list[Done]:
    """It goes on past a schedule whose provider must be asked, so that all are asked in one round."""
    results = []
    for name in names:
        try:
            results.append(action(work, name))
        except RecurError:
            if not work.provider_requests:
                raise
    return results
