"""The state's clock, read without a query."""

import time

from recur.model.cause import ClockJump, RunnerBusy
from recur.model.timing import Instant
from recur.process.system import uptime
from recur.store.database import Database

Gap = ClockJump | RunnerBusy

_STALL_SECONDS = 6  # a healthy runner reads the clock every second


class StateClock:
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

    def check_for_gap(self) -> Gap | None:
        """Whether time was lost since the last check: we stalled, were suspended, or the clock jumped."""
        before, monotonic_before = self._last_check
        self._last_check = now, monotonic = self.now(), time.monotonic()
        if now - before <= _STALL_SECONDS:
            return None
        jump = (now - before) - (monotonic - monotonic_before)
        return ClockJump(start=before, end=now) if jump > _STALL_SECONDS else RunnerBusy()

    def skew(self) -> float:
        """The state's time minus this host's."""
        return 0 if self._offset is None else self.now() - time.time()
