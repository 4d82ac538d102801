"""A runner's two errands: syncing on SIGHUP, and delivering alerts."""

import select
import time

from recur.runner.errand import Errand
from recur.runner.log import Log
from recur.runner.systemd import Systemd
from recur.store import alerts
from recur.store.database import Database

_AFTER_FAILURE = 30
_BETWEEN = 0.5
_LAST_DELIVERY = 20


class Errands:
    def __init__(self, log: Log, systemd: Systemd, file: str | None, runner: str) -> None:
        self.owes_boot = True  # there may be @reboot schedules that this runner has not seen
        self._log = log
        self._systemd = systemd
        self._file = file
        self._runner = runner
        self._sync: Errand | None = None
        self._courier: Errand | None = None
        self._courier_rests_until = 0.0
        self._wants_sync = False

    def running(self) -> list[Errand]:
        return [errand for errand in (self._sync, self._courier) if errand]

    def want_sync(self) -> None:
        self._systemd.reloading()
        self._wants_sync = True

    def gather(self) -> None:
        if self._sync and self._sync.has_ended():
            self._sync, self.owes_boot = None, True
            if not self._wants_sync:
                self._systemd.ready()
        if self._wants_sync and not self._sync:
            self._wants_sync = False
            if self._file:
                self._sync = self._begin("sync", "recur.runner.resync", self._file, self._runner)
            else:
                self._log.say("sync.refused", "not synced: this runner was started without a file", "warning")
            if not self._sync:
                self._systemd.ready()
        if self._courier and self._courier.has_ended():
            self._courier_rests_until = time.monotonic() + (
                _AFTER_FAILURE if self._courier.failed else _BETWEEN
            )
            self._courier = None

    def deliver(self, due_in: float | None) -> float:
        """Send the courier if an alert is due. Returns the seconds until that is worth asking again."""
        if due_in is None or self._courier:
            return float("inf")
        wait = max(due_in, self._courier_rests_until - time.monotonic())
        if wait > 0:
            return wait
        self._courier = self._begin("alerts", "recur.runner.courier")
        self._courier_rests_until = time.monotonic() + _BETWEEN
        return _BETWEEN

    def finish(self, db: Database, *, wait: bool) -> None:
        """Give each alert that is still untried its first try."""
        if not self._courier and alerts.any_untried(db):
            self._courier = self._begin("alerts", "recur.runner.courier")
        if courier := self._courier:
            courier.hurry()
            deadline = time.monotonic() + _LAST_DELIVERY * wait
            while not courier.has_ended() and (left := deadline - time.monotonic()) > 0:
                select.select([courier], [], [], left)

    def _begin(self, kind: str, module: str, *arguments: str) -> Errand | None:
        try:
            errand = Errand(self._log, module, *arguments)
        except OSError as error:
            self._log.trouble(kind, f"can't start the process for {kind}: {error.strerror}")
            return None
        self._log.trouble_over(kind, f"the process for {kind} starts again")
        return errand
