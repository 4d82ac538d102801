"""Doing an action of one schedule to all that a selector names."""

from collections.abc import Callable
from typing import TypeVar

from recur.errors import Invalid, RecurError
from recur.queries.selector import Scope, Selector, select
from recur.session import Session, transaction
from recur.store import drafts as drafting
from recur.store import jobs
from recur.store.database import Database
from recur.store.drafts import Drafts
from recur.store.unit_of_work import UnitOfWork

Done = TypeVar("Done")
ActionByName = Callable[[UnitOfWork, str], Done]


def for_each(
    session: Session | UnitOfWork,
    selector: Selector,
    scope: Scope,
    action: ActionByName[Done],
    *,
    dry_run: bool = False,
) -> list[Done]:
    """All of them, or none. A plain word is passed on as it is, so a job does not stand for its schedules."""
    if selector.is_empty:
        raise Invalid("no schedule was named", "give names, globs, or labels")
    if isinstance(session, UnitOfWork) or dry_run or selector.is_plain or session.db.is_at_rest:
        return _for_each(session, selector, scope, action, dry_run=dry_run)
    with session.db.reading():
        drafts = _drafts_if_many(session.db, selector, scope, action)
    if drafts is None:
        return _for_each(session, selector, scope, action)
    names = list(drafts.stored)

    @transaction
    def write(work: UnitOfWork) -> list[Done]:
        work.flush()
        if not drafts.catch_up():
            return _for_each(work, selector, scope, action)
        left = [name for name in names if name in drafts.stored and scope.includes(drafts.stored[name])]
        done = drafts.apply(work, left)
        return [result for name in left for result in done[name]]

    with drafts.prepared(session.actor, names):
        return write(session)


def _drafts_if_many(
    db: Database, selector: Selector, scope: Scope, action: ActionByName[Done]
) -> Drafts[list[Done]] | None:
    chosen = select(db, selector, scope, jobs_too=False)
    if len(chosen) <= drafting.FEW or not all(
        map(scope.includes, chosen)
    ):  # one that is named may be refused
        return None
    their_jobs = jobs.named(db, (schedule.job for schedule in chosen))
    return Drafts(db, lambda work, name: each_of(work, [name], action), chosen, their_jobs, {})


@transaction
def _for_each(
    work: UnitOfWork, selector: Selector, scope: Scope, action: ActionByName[Done], *, dry_run: bool = False
) -> list[Done]:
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
