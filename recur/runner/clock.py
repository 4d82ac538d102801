"""The state's clock, read without a query."""

import time

from recur.model.declared import Instant, Keys
from recur.process.system import uptime
from recur.store.database import Database

_STALL_SECONDS = 6  # a healthy runner reads the clock every second


class Clock:
    """A shared state uses its server's clock, which is estimated from an offset to this host's uptime.

    This host's wall clock is not used then, because it may be wrong.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._offset: float | None = None
        self.synchronise()
        self._last_check = self.now(), time.monotonic()

    def synchronise(self) -> None:
        if self._db.shared:
            self._offset = self._db.now() - uptime()

    def now(self) -> Instant:
        return time.time() if self._offset is None else self._offset + uptime()

    def check_for_gap(self) -> Keys:
        """The time lost since the last check, if we stalled, were suspended, or the clock jumped."""
        before, monotonic_before = self._last_check
        self._last_check = now, monotonic = self.now(), time.monotonic()
        if now - before <= _STALL_SECONDS:
            return {}
        jump = (now - before) - (monotonic - monotonic_before)
        return {"kind": "clock" if jump > _STALL_SECONDS else "late", "from": before, "to": now}

    def skew(self) -> float:
        """The state's time minus this host's."""
        return 0 if self._offset is None else self.now() - time.time()
