"""The process that empties the outbox.

A runner starts it when an alert is due, and closes its input to have it finish.
The main thread alone uses the state. Each channel is sent by a thread of its own, outside any transaction.
"""

import os
import queue
import select
import threading
import time
from collections import Counter
from collections.abc import Callable

from recur.errors import RecurError, Unavailable
from recur.model.recorded import Level
from recur.ops.alerts import digest, outbox
from recur.ops.alerts.outbox import Parcel, Receipt
from recur.ops.shared.change import changing
from recur.ops.shared.session import this_host
from recur.ops.shared.wording import printable
from recur.runner import sending
from recur.runner.errand import report
from recur.store import alerts, meta
from recur.store.database import Database
from recur.store.location import locate, open_state

_TICK = 0.1
_LINGER = 5  # so that frequent pings don't start a process each
_AT_ONCE = 64  # channels of alerts, and as many again of pings
_MOST_THREADS = 6 * _AT_ONCE  # receivers that never finish keep theirs, until this process ends
_PATIENCE = 10  # with a state that can't be written, once nothing is being sent


class Courier:
    def __init__(
        self, db: Database, say: Callable[[str, str, Level], None], *, limit: float = sending.TIME_LIMIT
    ) -> None:
        self._db = db
        self._say = say
        self._limit = limit
        self._id = os.urandom(6).hex()
        self._state_id = meta.get(db, "id")
        self._out: dict[str, Parcel] = {}  # by channel, until its receipt is committed
        self._returned: queue.SimpleQueue[Receipt] = queue.SimpleQueue()
        self._receipts: list[Receipt] = []
        self._renewed = time.monotonic()
        self._hurried_through: int | None = None

    @property
    def is_sending(self) -> bool:
        return len(self._out) > len(self._receipts)

    def hurry(self) -> None:
        """From now on, give one try to each alert that is here and has had none, and take on nothing else."""
        if self._hurried_through is None:
            self._hurried_through = alerts.last_id(self._db)

    def wait(self, seconds: float) -> None:
        """Or less, if a receipt comes."""
        try:
            self._receipts.append(self._returned.get(timeout=seconds))
            while True:
                self._receipts.append(self._returned.get_nowait())
        except queue.Empty:
            pass

    def step(self) -> bool:
        """Record what was sent, and begin on what is ready. Returns whether it has, or had, work in hand."""
        wanted = self._wanted()
        must_renew = bool(self._out) and time.monotonic() > self._renewed + outbox.LEASE / 3
        if not (wanted or self._receipts or must_renew):
            return bool(self._out)
        with changing(self._db, f"courier@{this_host()}", alone=False) as change:
            outbox.take_turn(change)
            outbox.record_receipts(change, self._id, self._receipts)
            outbox.renew(change, self._id, self._out if must_renew else ())
            parcels = outbox.lease(change, self._id, wanted, hurried=self._hurried_through is not None)
        if must_renew or not self._out:
            self._renewed = time.monotonic()
        for event in change.events:
            self._say(event.kind, ": ".join(filter(None, [event.schedule, event.message])), event.level)
        while self._receipts:
            self._log(receipt := self._receipts.pop())
            del self._out[receipt.parcel.address.channel]
        for parcel in parcels:
            self._dispatch(parcel)
        return True

    def _wanted(self) -> list[str]:
        """The channels that there is room to lease, and those that need postponing."""
        if threading.active_count() > _MOST_THREADS:
            return []
        busy = Counter(parcel.of_pings for parcel in self._out.values())
        busy.subtract(receipt.parcel.of_pings for receipt in self._receipts)
        now, hurried, wanted = self._db.now(), self._hurried_through is not None, []
        for channel in outbox.waiting(self._db, self._hurried_through):
            if channel.name in self._out:
                continue
            if outbox.ready_at(channel, now, hurried=hurried) > now:
                wanted += [] if hurried else [channel.name]
            elif busy[channel.of_pings] < _AT_ONCE:
                busy[channel.of_pings] += 1
                wanted.append(channel.name)
        return wanted

    def _dispatch(self, parcel: Parcel) -> None:
        self._out[parcel.address.channel] = parcel
        threading.Thread(target=lambda: self._returned.put(self._deliver(parcel)), daemon=True).start()

    def _deliver(self, parcel: Parcel) -> Receipt:
        address, began, sent = parcel.address, time.monotonic(), 0
        try:
            cleaned = sending.without_file_secrets(parcel.alerts)
            if not parcel.of_pings:
                sending.send(
                    address, digest.compose(cleaned, parcel.counts, parcel.leased), limit=self._limit
                )
                return Receipt(parcel, len(cleaned))
            for alert in cleaned:
                run = f"{self._state_id}/{alert.run}"
                sending.ping(address, alert.title, alert.body, run, limit=self._limit)
                sent += 1
                if time.monotonic() > began + 1:
                    break  # the next lease sees which of the rest have gone stale
        except Exception as error:  # a damaged row must hold up no other channel
            cause = error.cause if isinstance(error, RecurError) else f"it failed with {type(error).__name__}"
            return Receipt(parcel, sent, printable(f"{address.label}: {cause}"))
        return Receipt(parcel, sent)

    def _log(self, receipt: Receipt) -> None:
        """A failure is said once, and a ping's success only after a failure."""
        parcel, _, error = receipt
        first, size = parcel.alerts[0], sum(parcel.counts.values())
        what = "pings" if parcel.of_pings else f'"{first.title}"' if size == 1 else f"{size:,} alerts"
        if error and error != first.error:
            self._say("alerts.failing", f"can't send {what} to {error}; trying again", "error")
        elif not error and (first.error or not parcel.of_pings):
            self._say("alerts.sent", f"sent {what} to {parcel.address.label}", "info")


def serve(db: Database) -> None:
    courier = Courier(db, report)
    worked = time.monotonic()
    while True:
        is_last_round = bool(select.select([0], [], [], 0)[0])  # a runner never writes; it only closes
        try:
            if is_last_round:
                courier.hurry()
            if courier.step():
                worked = time.monotonic()
            elif is_last_round or time.monotonic() > worked + _LINGER:
                return
        except Unavailable:
            db.close()
            if not courier.is_sending and time.monotonic() > worked + _PATIENCE:
                raise
        courier.wait(_TICK)


def main() -> int:
    try:
        with open_state(locate(), runner="courier") as db:
            serve(db)
    except RecurError as error:
        report("alerts.failing", f"alerts must wait: {error.cause}", "error")
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # a normal exit would wait for any thread that a library has stuck on a receiver
