"""The state's time, told without asking the state."""

import time

from recur.model.declared import Instant, Keys
from recur.runner.supervisor.system import uptime
from recur.store.database import Database

_STALLED = 6  # a runner looks at the clock every second


class Clock:
    """A shared state has its server's clock, which we follow by elapsed time: this host's may be wrong."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._at_boot: Instant | None = None
        self.compare()
        self._last_look = self.now(), time.monotonic()

    def compare(self) -> None:
        if self._db.shared:
            self._at_boot = self._db.now() - uptime()

    def now(self) -> Instant:
        return time.time() if self._at_boot is None else self._at_boot + uptime()

    def lapse(self) -> Keys:
        """The time lost since this was last asked, if we stalled, were suspended, or the clock leapt."""
        then, elapsed_then = self._last_look
        self._last_look = now, elapsed = self.now(), time.monotonic()
        if now - then <= _STALLED:
            return {}
        unfelt = (now - then) - (elapsed - elapsed_then)
        return {"kind": "clock" if unfelt > _STALLED else "late", "from": then, "to": now}

    def skew(self) -> float:
        """The state's time less this host's."""
        return 0 if self._at_boot is None else self.now() - time.time()
