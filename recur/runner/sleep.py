"""A runner's sleep: until a time has passed, or something has happened."""

import select
import time
from collections.abc import Sequence
from typing import Protocol

from recur.model.declared import Keys
from recur.runner.clock import Clock
from recur.runner.log import Log
from recur.runner.systemd import Systemd
from recur.runner.workload import Workload
from recur.store.doorbell import Doorbell

_TICK = 1.0  # timeouts ignore suspend and steps of the clock, so we look at the clock this often
_GLANCE = 0.01


class Readable(Protocol):
    def fileno(self) -> int: ...


class Sleeper:
    def __init__(
        self, clock: Clock, doorbell: Doorbell, workload: Workload, systemd: Systemd, log: Log
    ) -> None:
        self._clock = clock
        self._doorbell = doorbell
        self._workload = workload
        self._systemd = systemd
        self._log = log

    def sleep(self, seconds: float, watched: Sequence[Readable | int], *, needs_room: bool) -> Keys:
        """Ends early if one of `watched` is readable, the doorbell rings or is gone, or a process ends.

        It also ends at a lapse of the clock, and returns that. In a rush of starts, ends are left to gather,
        to share a commit and leave the processor to the starts; if it `needs_room`, only until half are in.
        """
        workload, supervision = self._workload, self._workload.supervision
        began, began_at, ended = time.monotonic(), self._clock.now(), len(workload.ended)
        while (left := seconds - max(time.monotonic() - began, self._clock.now() - began_at)) > 0:
            patience = supervision.patience()
            # The kernel may oversleep by a thousandth, so the last stretch is slept by itself.
            nap = min(left * 0.998 if left > 0.02 else left, _TICK, self._systemd.watchdog or _TICK)
            nap = nap if patience is None else min(nap, patience)
            if is_rushed := workload.rush() > _GLANCE:
                ready = select.select(
                    [*watched, self._doorbell], [], [], min(nap, _GLANCE if needs_room else 4 * _GLANCE)
                )[0]
            else:
                nap = min(nap, workload.rush()) if len(workload.ended) > ended else nap
                ready = select.select([*watched, self._doorbell, supervision], [], [], nap)[0]
            if lapse := self._clock.lapse():
                return lapse
            if (ready and ready != [supervision]) or not self._doorbell.is_hanging():
                break
            self._systemd.feed_watchdog()
            self._log.flush()
            if ready or is_rushed or patience is not None:
                workload.gather()
            new = len(workload.ended) - ended
            if new and (not workload.rush() or (needs_room and new >= workload.running)):
                break
        return {}
