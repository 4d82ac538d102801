"""Pages of schedules; and of runs and of events, for a reader who goes both ways."""

from recur.model.event import Level
from recur.model.run import RunState
from recur.queries.records import (
    EventRecord,
    RunRecord,
    ScheduleRecord,
    event_record,
    run_records,
    schedule_records,
)
from recur.queries.selector import Scope, Selector, first_matching
from recur.store import paging
from recur.store.database import Database
from recur.store.paging import Page, PageRequest

__all__ = ["Page", "PageRequest", "events_page", "runs_page", "schedules_page"]


def schedules_page(
    db: Database, selector: Selector, scope: Scope, *, after: str, limit: int
) -> list[ScheduleRecord]:
    """By name."""
    with db.reading():
        return schedule_records(db, first_matching(db, selector, scope, after=after, limit=limit))


def runs_page(db: Database, wanted: PageRequest, state: RunState | None = None) -> Page[RunRecord]:
    """The period is of when they were created, as in `recur history`."""
    with db.reading():
        page = paging.of_runs(db, wanted, state)
        return Page(items=run_records(db, page.items), has_newer=page.has_newer, has_older=page.has_older)


def events_page(db: Database, wanted: PageRequest, level: Level | None = None) -> Page[EventRecord]:
    with db.reading():
        page = paging.of_events(db, wanted, level)
    return Page(items=list(map(event_record, page.items)), has_newer=page.has_newer, has_older=page.has_older)
