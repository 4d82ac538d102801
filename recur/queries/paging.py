"""Pages of schedules; and of runs and of events, for a reader who goes both ways."""

from recur.model.event import Level
from recur.model.run import Run, RunState
from recur.queries.events import EventRecord, event_record
from recur.queries.records import RunRecord, run_records
from recur.queries.schedule_records import ScheduleRecord, schedule_records
from recur.queries.selector import Scope, Selector, first_matching, queue_names, run_conditions, whose
from recur.store import one_offs, paging
from recur.store.database import Database, SqlCondition
from recur.store.paging import Page, PageRequest

__all__ = [
    "Page",
    "PageRequest",
    "events_page",
    "one_offs_page",
    "pending_one_offs",
    "runs_page",
    "schedules_page",
]

_ANY = [SqlCondition("TRUE")]


def schedules_page(
    db: Database, selector: Selector, scope: Scope, *, after: str, limit: int
) -> list[ScheduleRecord]:
    """By name."""
    with db.reading():
        return schedule_records(db, first_matching(db, selector, scope, after=after, limit=limit))


def runs_page(
    db: Database, wanted: PageRequest, selector: Selector, state: RunState | None
) -> Page[RunRecord]:
    """The period is of when they were created, as in `recur history`."""
    with db.reading():
        among = _ANY if selector.is_empty else run_conditions(db, selector)
        return _as_records(db, paging.of_runs(db, wanted, among, state))


def one_offs_page(
    db: Database, wanted: PageRequest, selector: Selector, state: RunState | None
) -> Page[RunRecord]:
    """Of the runs that have no schedule."""
    with db.reading():
        return _as_records(db, paging.of_runs(db, wanted, _unscheduled(db, selector), state))


def pending_one_offs(db: Database, selector: Selector, limit: int) -> list[RunRecord]:
    """Those that are due first."""
    with db.reading():
        queues = queue_names(db)
        pending = [
            run for each in _unscheduled(db, selector) for run in one_offs.soonest(db, each, queues, limit)
        ]
        return run_records(db, sorted(pending, key=lambda run: (run.ready_at, run.id))[:limit])


def _unscheduled(db: Database, selector: Selector) -> list[SqlCondition]:
    return [one_offs.UNSCHEDULED] if selector.is_empty else whose(db, selector).unscheduled_conditions()


def _as_records(db: Database, page: Page[Run]) -> Page[RunRecord]:
    return Page(items=run_records(db, page.items), has_newer=page.has_newer, has_older=page.has_older)


def events_page(
    db: Database, wanted: PageRequest, selector: Selector, level: Level | None
) -> Page[EventRecord]:
    with db.reading():
        among = _ANY if selector.is_empty else whose(db, selector).event_conditions()
        page = paging.of_events(db, wanted, among, level)
    return Page(items=list(map(event_record, page.items)), has_newer=page.has_newer, has_older=page.has_older)
