"""The process that empties the outbox.

A runner starts it when an alert is due, and closes its input to have it finish.
The main thread alone uses the state. Each channel is sent by a thread of its own, outside any transaction.
"""

import os
import queue
import select
import threading
import time
import traceback
from collections import Counter
from collections.abc import Mapping, Sequence

from recur.alerts import deliver, message, outbox
from recur.alerts.outbox import Batch, DeliveryResult
from recur.alerts.undelivered import Undelivered
from recur.errors import ErrorCode, RecurError, Unavailable
from recur.model.alert import Alert, AlertKind
from recur.model.event import Actor, Level
from recur.runner.log import WriteLog, write_bug, write_to_parent
from recur.session import this_host
from recur.store import alerts, meta
from recur.store.database import Database
from recur.store.location import locate, open_state
from recur.store.unit_of_work import unit_of_work
from recur.wording import printable

_POLL_SECONDS = 0.1
_IDLE_SECONDS = 5  # so that frequent pings don't start a process each
_MOST_CHANNELS = 64  # of alerts at once, and as many again of pings
_MOST_THREADS = 6 * _MOST_CHANNELS  # receivers that never finish keep theirs, until this process ends
_GIVE_UP_SECONDS = 10  # on a state that can't be written, once nothing is being sent


class OutboxWorker:
    def __init__(
        self,
        db: Database,
        write_log: WriteLog,
        *,
        limit: float = deliver.TIME_LIMIT_SECONDS,
        renew_seconds: float = outbox.LEASE_SECONDS / 3,
    ) -> None:
        self._db = db
        self._write_log = write_log
        self._limit = limit
        self._renew_seconds = renew_seconds
        self._id = os.urandom(6).hex()
        self._state_id = meta.ID.get(db)
        self._leased: dict[str, Batch] = {}  # by channel, until its result is committed
        self._finished: queue.SimpleQueue[DeliveryResult] = queue.SimpleQueue()
        self._results: list[DeliveryResult] = []
        self._renewed_at = time.monotonic()
        self._last_alert_id: int | None = None

    @property
    def is_sending(self) -> bool:
        return len(self._leased) > len(self._results)

    def begin_shutdown(self) -> None:
        """From now on, give one try to each alert that is here and has had none, and take on nothing else."""
        if self._last_alert_id is None:
            self._last_alert_id = alerts.last_id(self._db)

    def wait(self, seconds: float) -> None:
        """Or less, if a delivery ends."""
        try:
            self._results.append(self._finished.get(timeout=seconds))
            while True:
                self._results.append(self._finished.get_nowait())
        except queue.Empty:
            pass

    def step(self) -> bool:
        """Record what was sent, and begin on what is ready. Returns whether there was any work."""
        wanted = self._channels_to_lease()
        must_renew = bool(self._leased) and time.monotonic() > self._renewed_at + self._renew_seconds
        if not (wanted or self._results or must_renew):
            return bool(self._leased)
        with unit_of_work(self._db, Actor.runner(this_host()), exclusive=False) as work:
            outbox.lock(work)
            outbox.record_results(work, self._id, self._results)
            outbox.renew(work, self._id, self._leased if must_renew else ())
            batches = outbox.lease(work, self._id, wanted, hurried=self._last_alert_id is not None)
        if must_renew or not self._leased:
            self._renewed_at = time.monotonic()
        for event in work.events:
            self._write_log(event.kind, ": ".join(filter(None, [event.schedule, event.message])), event.level)
        while self._results:
            self._log_result(result := self._results.pop())
            del self._leased[result.batch.channel]
        for batch in batches:
            self._dispatch(batch)
        return True

    def _channels_to_lease(self) -> list[str]:
        """The channels that there is room to lease, and those that need postponing."""
        if threading.active_count() > _MOST_THREADS:
            return []
        busy = Counter(batch.of_pings for batch in self._leased.values())
        busy.subtract(result.batch.of_pings for result in self._results)
        now, hurried, wanted = self._db.now(), self._last_alert_id is not None, []
        for channel in outbox.waiting(self._db, self._last_alert_id):
            if channel.name in self._leased:
                continue
            if outbox.ready_at(channel, now, hurried=hurried) > now:
                wanted += [] if hurried else [channel.name]
            elif busy[channel.of_pings] < _MOST_CHANNELS:
                busy[channel.of_pings] += 1
                wanted.append(channel.name)
        return wanted

    def _dispatch(self, batch: Batch) -> None:
        self._leased[batch.channel] = batch
        threading.Thread(target=lambda: self._finished.put(self._deliver(batch)), daemon=True).start()

    def _deliver(self, batch: Batch) -> DeliveryResult:
        began, sent, refusal = time.monotonic(), 0, None
        try:
            masked = deliver.without_file_values(batch.alerts)
            if batch.is_one_message:
                refusal, sent = self._send(batch, masked, batch.counts), len(masked)
            for alert in masked[sent:]:
                if batch.of_pings:
                    run = f"{self._state_id}/{alert.run}"
                    deliver.ping(batch.address, alert.title, alert.body, run, limit=self._limit)
                else:
                    refusal = self._send(batch, [alert], {alert.kind: 1})
                sent += 1
                if refusal or time.monotonic() > began + 1:
                    break  # the next lease sees which of the rest have gone stale
        except Exception as error:  # one channel's failure must not stop the others
            return self._failed(batch, sent, error)
        return DeliveryResult(batch=batch, sent=sent, shortened_by=refusal and _from_target(batch, refusal))

    def _send(self, batch: Batch, some: Sequence[Alert], counts: Mapping[AlertKind, int]) -> str | None:
        composed = message.compose(some, counts, batch.leased_at)
        return deliver.send(batch.address, composed, this_host(), limit=self._limit)

    def _failed(self, batch: Batch, sent: int, error: Exception) -> DeliveryResult:
        if bug := error.__cause__ if isinstance(error, RecurError) else error:
            write_bug(self._write_log, _traceback_without_message(bug))
        if not isinstance(error, RecurError):
            error = RecurError(f"it failed with {type(error).__name__}")
        failure = error if isinstance(error, Undelivered) else Undelivered(error.cause)
        return DeliveryResult(
            batch=batch,
            sent=sent,
            error=_from_target(batch, error.cause),
            # Only this fix is stored, because others may quote what a command printed.
            fix=error.fix if error.code is ErrorCode.UNSET_VARIABLE else None,
            is_final=failure.is_final,
            is_denied=failure.is_denied,
            retry_after=failure.retry_after,
            reached=failure.reached,
        )

    def _log_result(self, result: DeliveryResult) -> None:
        """A failure is logged once, and a ping's success only after a failure. A refusal is an event."""
        if result.is_final:
            return
        batch, error = result.batch, result.error
        first = batch.alerts[0]
        size = sum(batch.counts.values()) if batch.is_one_message or error else result.sent
        what = "pings" if batch.of_pings else f'"{first.title}"' if size == 1 else f"{size:,} alerts"
        if error and error != first.error:
            self._write_log("alerts.failing", f"can't send {what} to {error}; trying again", Level.ERROR)
        elif not error and (first.error or not batch.of_pings):
            self._write_log("alerts.sent", f"sent {what} to {deliver.label(batch.address)}", Level.INFO)


def _from_target(batch: Batch, cause: str) -> str:
    return printable(f"{deliver.label(batch.address)}: {cause}")


def _traceback_without_message(error: BaseException) -> str:
    """The message may quote a secret URL."""
    return "".join([*traceback.format_tb(error.__traceback__), type(error).__name__])


def serve(db: Database) -> None:
    worker = OutboxWorker(db, write_to_parent)
    busy_at = time.monotonic()
    while True:
        is_last_round = bool(select.select([0], [], [], 0)[0])  # a runner never writes; it only closes
        try:
            if is_last_round:
                worker.begin_shutdown()
            if worker.step():
                busy_at = time.monotonic()
            elif is_last_round or time.monotonic() > busy_at + _IDLE_SECONDS:
                return
        except Unavailable:
            db.close()
            if not worker.is_sending and time.monotonic() > busy_at + _GIVE_UP_SECONDS:
                raise
        worker.wait(_POLL_SECONDS)


def main() -> int:
    try:
        with open_state(locate(), runner="notifier") as db:
            serve(db)
    except RecurError as error:
        write_to_parent("alerts.failing", f"alerts must wait: {error.cause}", Level.ERROR)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # a normal exit would wait for any thread that a library has stuck on a receiver
