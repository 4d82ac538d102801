"""When a channel's alerts may go, the lease on them while they do, and what follows success or failure."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from recur.alerts import addresses
from recur.model.alert import Address, Alert, AlertKind, PingSignal
from recur.model.event import EventKind, Level
from recur.model.timing import Instant
from recur.store import alerts, runs
from recur.store.alerts import Channel
from recur.store.database import Database
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.units import DAY, HOUR, MINUTE, format_duration, plural

GATHER_SECONDS = 2
"""How long an alert waits for others to be grouped with."""
LONGEST_GATHER_SECONDS = 15
LEASE_SECONDS = 15
STALE_PING_SECONDS = 5 * MINUTE
"""A ping has no time of its own, so a late one would vouch for the moment of its arrival."""
STALE_OUTPUT_SECONDS = 5 * DAY
"""As long as a mail queue keeps a message. Every run may add one, so they can't be kept for ever."""
DENIED_SECONDS = HOUR
"""For how long an alert is offered to a target that denies it. A proxy may say 404 during a deploy."""

_LONGEST_RETRY_SECONDS = 5 * MINUTE
_LONGEST_PING_RETRY_SECONDS = 30
_LONGEST_RETRY_AFTER_SECONDS = HOUR
_MOST_READ = 100  # of one channel's alerts at a time
_NOTIFIERS_LOCK = " notifiers"  # no job's lock can have this name


class Batch(Struct, frozen=True, kw_only=True):
    """A leased channel: its first alerts, and how many it holds of each kind."""

    alerts: Sequence[Alert]
    counts: Mapping[AlertKind, int]
    leased_at: Instant

    @property
    def address(self) -> Address:
        return self.alerts[0].address

    @property
    def channel(self) -> str:
        return self.alerts[0].channel

    @property
    def of_pings(self) -> bool:
        return AlertKind.PING in self.counts

    @property
    def is_one_message(self) -> bool:
        """Otherwise each goes singly."""
        return not self.of_pings and AlertKind.OUTPUT not in self.counts


class DeliveryResult(Struct, frozen=True, kw_only=True):
    batch: Batch
    sent: int  # of its first alerts
    error: str | None = None
    fix: str | None = None
    is_final: bool = False  # the message that failed is not to be tried again
    is_denied: bool = False  # the receiver says that the address, or its credentials, are wrong
    reached: tuple[str, ...] = ()  # the recipients who have the message that failed, if this try added any
    retry_after: float = 0  # the seconds that the receiver asked for
    shortened_by: str | None = None  # the refusal after which only titles were sent


def ready_at(channel: Channel, now: Instant, *, hurried: bool = False) -> Instant:
    """In a hurry, it waits for nothing but another notifier's lease.

    A time further off than any rule allows was set by a clock that has since gone back.
    """
    if channel.leased_until is not None:
        return channel.leased_until if channel.leased_until <= now + 2 * LEASE_SECONDS else now
    if hurried:
        return now
    if channel.retry_at is not None:
        return channel.retry_at if channel.retry_at <= now + _LONGEST_RETRY_AFTER_SECONDS else now
    if channel.of_pings or channel.newest > now + LONGEST_GATHER_SECONDS:
        return now
    return min(channel.newest + GATHER_SECONDS, channel.oldest + LONGEST_GATHER_SECONDS)


def waiting(db: Database, hurried_through: int | None = None) -> list[Channel]:
    """The channels to look at, those that have not been failing first. In a hurry, those not yet tried."""
    if hurried_through is None:
        now = db.now()
        channels = alerts.channels_due(db, now, now + _LONGEST_RETRY_AFTER_SECONDS + MINUTE)
    else:
        untried = alerts.channels_untried(db)
        channels = [channel for channel in untried if (channel.first_untried or 0) <= hurried_through]
    return sorted(channels, key=lambda channel: (channel.tries > 0, channel.oldest))


def lock(work: UnitOfWork) -> None:
    """A lease covers many rows, and more may be arriving, so row locks would not keep notifiers apart."""
    work.db.advisory_lock([_NOTIFIERS_LOCK])


def lease(work: UnitOfWork, notifier: str, names: Collection[str], *, hurried: bool = False) -> list[Batch]:
    """Lease the channels that are ready, and postpone the rest, so that no runner wakes for them."""
    db, now = work.db, work.now
    batches = []
    for channel in alerts.channels_named(db, names):
        if (ready := ready_at(channel, now, hurried=hurried)) > now:
            alerts.postpone(db, channel.name, now, ready)
            continue
        if channel.of_pings and max(now - channel.oldest, channel.newest - now) > STALE_PING_SECONDS:
            _drop_stale(work, channel, STALE_PING_SECONDS, EventKind.PING_DROPPED)
        elif channel.kind is AlertKind.OUTPUT and now - channel.oldest > STALE_OUTPUT_SECONDS:
            _drop_stale(work, channel, STALE_OUTPUT_SECONDS, EventKind.ALERTS_DISCARDED)
        alerts.lease(db, channel.name, notifier, now + LEASE_SECONDS)
        if first := alerts.leased(db, channel.name, notifier, _MOST_READ):
            counts = alerts.count_leased(db, channel.name, notifier)
            batches.append(Batch(alerts=first, counts=counts, leased_at=now))
    return batches


def renew(work: UnitOfWork, notifier: str, names: Collection[str]) -> None:
    for name in names:
        alerts.renew(work.db, name, notifier, work.now + LEASE_SECONDS)


def record_results(work: UnitOfWork, notifier: str, results: Sequence[DeliveryResult]) -> None:
    db, now = work.db, work.now
    for result in results:
        batch = result.batch
        is_still_ours = alerts.is_leased_by(db, batch.channel, notifier)
        alerts.TABLE.delete(db, batch.alerts[: result.sent])
        if not is_still_ours:
            continue
        if result.shortened_by:
            _report_refusal(
                work, batch.alerts[result.sent - 1], f"only titles were sent to {result.shortened_by}"
            )
        if result.error and not result.is_final:
            _retry_later(work, notifier, result)
            continue
        if result.error:
            _give_up(work, notifier, result)
        elif batch.is_one_message:
            alerts.delete_leased(db, batch.channel, notifier)  # the message counted those it did not list
        alerts.release(db, batch.channel, now)


def _retry_later(work: UnitOfWork, notifier: str, result: DeliveryResult) -> None:
    db, batch, failed = work.db, result.batch, result.batch.alerts[result.sent]
    tries = batch.alerts[0].tries + 1
    retry_at = work.now + _seconds_to_retry(result, tries)
    if result.reached:
        channel, address = addresses.for_the_rest(batch.channel, batch.address, result.reached)
        rest = replace(
            failed, channel=channel, address=address, due=retry_at, tries=tries, error=result.error
        )
        alerts.move(db, batch.channel, notifier, like=rest, only=None if batch.is_one_message else failed.id)
        alerts.release(db, batch.channel, work.now)
        return
    if result.is_denied and result.error == failed.error:  # one such answer may only end a long outage
        _refuse(work, notifier, result, made_by=work.now - DENIED_SECONDS)
    alerts.release(db, batch.channel, retry_at, tries, result.error, result.fix)


def _seconds_to_retry(result: DeliveryResult, tries: int) -> float:
    longest = _LONGEST_PING_RETRY_SECONDS if result.batch.of_pings else _LONGEST_RETRY_SECONDS
    return max(min(2.0 ** min(tries, 20), longest), min(result.retry_after, _LONGEST_RETRY_AFTER_SECONDS))


def _give_up(work: UnitOfWork, notifier: str, result: DeliveryResult) -> None:
    """Take the refused message out of the way of later ones."""
    batch, refused = result.batch, result.batch.alerts[result.sent]
    if batch.of_pings:
        alerts.TABLE.delete(work.db, [refused])
        if refused.title != PingSignal.START:  # many services have no such signal, and nothing is lost
            message = f"1 ping dropped, refused by {result.error}"
            work.emit(EventKind.PING_DROPPED, message, refused.schedule, level=Level.WARNING, count=1)
        return
    _refuse(work, notifier, result, only=None if batch.is_one_message else refused.id)


def _refuse(
    work: UnitOfWork,
    notifier: str,
    result: DeliveryResult,
    *,
    only: int | None = None,
    made_by: Instant | None = None,
) -> None:
    """Keep leased alerts only to be reported: all, or `only` one, or those `made_by` a time."""
    first, error = result.batch.alerts[result.sent], f"refused by {result.error}"
    fix = "`recur notify-test`, then `recur notify-test --discard`"
    alerts.delete_refused(work.db, work.now - STALE_OUTPUT_SECONDS)  # or a dead target's would pile up
    if count := alerts.mark_refused(work.db, result.batch.channel, notifier, error, fix, only, made_by):
        what = f'"{first.title}"' + (f" and {count - 1:,} more" if count > 1 else "")
        _report_refusal(work, first, f"{what} will not be sent again: {error}")


def _report_refusal(work: UnitOfWork, alert: Alert, message: str) -> None:
    run = runs.get(work.db, alert.run) if alert.run else None
    job = run.job if run else None
    work.emit(EventKind.ALERTS_REFUSED, message, alert.schedule, alert.run, Level.ERROR, job)


def _drop_stale(work: UnitOfWork, channel: Channel, limit: int, event: EventKind) -> None:
    dropped = alerts.delete_outside(work.db, channel.name, work.now - limit, work.now + limit)
    for schedule, count in Counter(dropped).items():
        message = f"{plural(count, channel.kind)} dropped, not delivered within {format_duration(limit)}"
        work.emit(event, message, schedule, level=Level.WARNING, count=count)
