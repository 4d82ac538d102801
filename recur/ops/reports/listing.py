"""One page of the overview, at a cost that hardly grows with the number of schedules."""

from typing import NamedTuple

from recur.ops.engine import presence
from recur.ops.engine.wrong_clock import CLOCK_TOLERANCE
from recur.ops.reports.overview import LATE, Overview, overview_of
from recur.store import listing, schedules
from recur.store.database import Database
from recur.store.listing import Group, Limits


class Listing(NamedTuple):
    overview: Overview
    counts: dict[Group, int]  # of the schedules that match the search
    page: int  # from 1
    pages: int


def page_of(db: Database, *, search: str = "", group: Group = "all", page: int = 1, size: int) -> Listing:
    """`search` is any part of a schedule's name or its job's. A page past the end gives the last."""
    with db.reading():
        limits = _limits(db)
        counts = listing.counts(db, search, limits)
        pages = max(-(-counts[group] // size), 1)
        page = min(max(page, 1), pages)
        names = listing.names(db, search, group, limits, size, (page - 1) * size)
        return Listing(overview_of(db, schedules.named(db, names)), counts, page, pages)


def _limits(db: Database) -> Limits:
    now, keepers = db.now(), presence.live_runners(db)
    had_time = keepers and all(one.started < now - LATE for one in keepers)
    served = [one.queues for one in keepers]
    queues = None if None in served else [queue for some in served for queue in some or ()]
    return Limits(now, now + CLOCK_TOLERANCE, now - LATE if had_time else None, queues)
