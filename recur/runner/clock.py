"""The state's time, told without asking the state."""

import time

from recur.model.declared import Instant
from recur.runner.supervisor.system import uptime
from recur.store.database import Database


class Clock:
    """A shared state has its server's clock, which we follow by elapsed time: this host's may be wrong."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._at_boot: Instant | None = None
        self.compare()

    def compare(self) -> None:
        if self._db.shared:
            self._at_boot = self._db.now() - uptime()

    def now(self) -> Instant:
        return time.time() if self._at_boot is None else self._at_boot + uptime()

    def skew(self) -> float:
        """The state's time less this host's."""
        return 0 if self._at_boot is None else self.now() - time.time()
