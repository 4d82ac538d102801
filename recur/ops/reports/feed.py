"""Events as they are committed, each once.

On PostgreSQL an id is taken before its transaction commits, so a lower id can appear after a higher
one. The ids that were passed over are therefore looked for again, until no transaction can hold them.
"""

from collections.abc import Callable

from recur.model.declared import Instant
from recur.model.recorded import Event
from recur.store import event_ids
from recur.store.database import Database

_LONGEST_TRANSACTION = 300
_MOST_IN_FLIGHT = 10_000


class Feed:
    def __init__(self, db: Database, matching: Callable[..., list[Event]]) -> None:
        """It starts after what `db` sees now. `matching(after_id=…)` gives the events that are wanted."""
        self._db = db
        self._matching = matching
        self._awaited: dict[int, Instant] = {}  # each with the time to give up on it
        self._highest = max(event_ids.newest(db) - _MOST_IN_FLIGHT, 0)
        self._arrivals()

    def news(self) -> list[Event]:
        with self._db.reading():
            arrived = self._arrivals()
            found = self._matching(after_id=min(arrived) - 1) if arrived else []
        return [event for event in found if event.id in arrived]

    def _arrivals(self) -> set[int]:
        db, now = self._db, self._db.now()
        arrived = event_ids.after(db, self._highest) | event_ids.among(db, self._awaited)
        highest = max(self._highest, *arrived, 0)
        if db.shared:
            passed = range(max(self._highest, highest - _MOST_IN_FLIGHT) + 1, highest)
            awaited = self._awaited | dict.fromkeys(passed, now + _LONGEST_TRANSACTION)
            self._awaited = {one: end for one, end in awaited.items() if end > now and one not in arrived}
        self._highest = highest
        return arrived
