"""Events: those on record, and new ones as they are committed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from msgspec import Struct

from recur.model.event import ActorKind, Event, EventKind, Level
from recur.model.timing import Instant
from recur.queries.selector import Selection, Selector, whose
from recur.store import events
from recur.store.database import Database
from recur.store.whose import newest
from recur.units import as_time
from recur.wording import printable

_LONGEST_TRANSACTION_SECONDS = 300
_MOST_IN_FLIGHT = 10_000


@dataclass(frozen=True, kw_only=True)
class EventRecord:
    id: int
    time: datetime
    kind: EventKind
    level: Level
    schedule: str | None
    run: int | None
    actor: str
    actor_kind: ActorKind
    message: str
    data: Mapping[str, object] = field(hash=False)


def event_record(event: Event) -> EventRecord:
    return EventRecord(
        id=event.id,
        time=as_time(event.time),
        kind=event.kind,
        level=event.level,
        schedule=event.schedule,
        run=event.run,
        actor=event.actor,
        actor_kind=event.actor_kind,
        message=event.message,
        data=event.data,
    )


class EventFilter(Struct, frozen=True, kw_only=True):
    schedule: Selection = None
    kind: str | None = None  # `run` matches `run.failed`, and every other kind under it


def list_events(
    db: Database,
    wanted: EventFilter,
    *,
    since: Instant | None = None,
    before_id: int | None = None,
    limit: int | None = None,
) -> list[EventRecord]:
    """The newest `limit`, oldest first."""
    return list(map(event_record, _matching(db, wanted, since=since, before_id=before_id, limit=limit)))


def _matching(
    db: Database,
    wanted: EventFilter,
    *,
    since: Instant | None = None,
    after_id: int | None = None,
    before_id: int | None = None,
    limit: int | None = None,
) -> list[Event]:
    selector = Selector.of(wanted.schedule)
    kind = wanted.kind and printable(wanted.kind)  # the databases refuse a lone surrogate
    search = partial(
        events.newest, db, kind=kind, since=since, after_id=after_id, before_id=before_id, limit=limit
    )
    if selector.is_empty:
        return search()
    return newest(whose(db, selector).event_conditions(), lambda each: search(among=each), limit)[::-1]


class EventFeed:
    """Gives each matching event once, starting with those that `list_events` gives.

    On PostgreSQL an id is taken before its transaction commits, so a lower id can appear after a higher
    one. Missing ids are therefore looked for again, until no transaction can still hold them.
    """

    def __init__(
        self, db: Database, wanted: EventFilter, *, since: Instant | None = None, limit: int | None = None
    ) -> None:
        self._wanted = wanted
        self._missing: dict[int, Instant] = {}  # each with the time to give up on it
        with db.reading():
            self.earlier = list_events(db, wanted, since=since, limit=limit)
            self._highest = max(events.last_id(db) - _MOST_IN_FLIGHT, 0)
            self._take_new_ids(db)

    def poll(self, db: Database) -> list[EventRecord]:
        """Those committed since the last poll."""
        wanted = self._wanted
        with db.reading():
            if not (new := self._take_new_ids(db)):
                return []
            matching = _matching(db, wanted, after_id=min(new) - 1)
        return [event_record(event) for event in matching if event.id in new]

    def _take_new_ids(self, db: Database) -> set[int]:
        now = db.now()
        new = events.ids_after(db, self._highest) | events.ids_among(db, self._missing)
        highest = max(self._highest, *new, 0)
        if db.shared:
            passed = range(max(self._highest, highest - _MOST_IN_FLIGHT) + 1, highest)
            missing = self._missing | dict.fromkeys(passed, now + _LONGEST_TRANSACTION_SECONDS)
            self._missing = {id_: end for id_, end in missing.items() if end > now and id_ not in new}
        self._highest = highest
        return new
