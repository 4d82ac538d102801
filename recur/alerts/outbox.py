"""When a channel's alerts may go, the lease on them while they do, and what follows success or failure."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from recur.model.alert import Address, Alert, AlertKind
from recur.model.event import EventKind, Level
from recur.model.timing import Instant
from recur.store import alerts
from recur.store.alerts import Channel
from recur.store.database import Database
from recur.store.unit_of_work import UnitOfWork
from recur.units import MINUTE, format_duration, plural

GATHER_SECONDS = 2
"""How long an alert waits for others to be grouped with."""
LONGEST_GATHER_SECONDS = 15
LEASE_SECONDS = 15
STALE_PING_SECONDS = 5 * MINUTE
"""A ping has no time of its own, so a late one would vouch for the moment of its arrival."""

_LONGEST_RETRY_SECONDS = 5 * MINUTE
_LONGEST_PING_RETRY_SECONDS = 30
_MOST_READ = 100  # of one channel's alerts at a time
_NOTIFIERS_LOCK = " notifiers"  # no job's lock can have this name


@dataclass(frozen=True, kw_only=True)
class Batch:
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


@dataclass(frozen=True, kw_only=True)
class DeliveryResult:
    batch: Batch
    sent: int  # of its first alerts
    error: str | None = None
    fix: str | None = None


def ready_at(channel: Channel, now: Instant, *, hurried: bool = False) -> Instant:
    """In a hurry, it waits for nothing but another notifier's lease.

    A time further off than any rule allows was set by a clock that has since gone back.
    """
    if channel.leased_until is not None:
        return channel.leased_until if channel.leased_until <= now + 2 * LEASE_SECONDS else now
    if hurried:
        return now
    if channel.retry_at is not None:
        return channel.retry_at if channel.retry_at <= now + _LONGEST_RETRY_SECONDS else now
    if channel.of_pings or channel.newest > now + LONGEST_GATHER_SECONDS:
        return now
    return min(channel.newest + GATHER_SECONDS, channel.oldest + LONGEST_GATHER_SECONDS)


def waiting(db: Database, hurried_through: int | None = None) -> list[Channel]:
    """The channels to look at, those that have not been failing first. In a hurry, those not yet tried."""
    if hurried_through is None:
        now = db.now()
        channels = alerts.channels_due(db, now, now + 2 * _LONGEST_RETRY_SECONDS)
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
            _drop_stale(work, channel)
        alerts.lease(db, channel.name, notifier, now + LEASE_SECONDS)
        if first := alerts.leased(db, channel.name, notifier, _MOST_READ):
            counts = alerts.count_leased(db, channel.name, notifier)
            if AlertKind.OUTPUT in counts:  # each is a message of its own
                first, counts = first[:1], {AlertKind.OUTPUT: 1}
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
        if result.error:
            tries = batch.alerts[0].tries + 1
            longest = _LONGEST_PING_RETRY_SECONDS if batch.of_pings else _LONGEST_RETRY_SECONDS
            retry_at = now + min(2 ** min(tries, 20), longest)
            alerts.release(db, batch.channel, retry_at, tries, result.error, result.fix)
            continue
        if not batch.of_pings and AlertKind.OUTPUT not in batch.counts:
            alerts.delete_leased(db, batch.channel, notifier)  # the message counted those it did not list
        alerts.release(db, batch.channel, now)


def _drop_stale(work: UnitOfWork, channel: Channel) -> None:
    limit = STALE_PING_SECONDS
    dropped = alerts.delete_outside(work.db, channel.name, work.now - limit, work.now + limit)
    for schedule, count in Counter(dropped).items():
        message = f"{plural(count, 'ping')} dropped, not delivered within {format_duration(limit)}"
        work.emit(EventKind.PING_DROPPED, message, schedule, level=Level.WARNING, count=count)
