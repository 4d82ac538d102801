"""When a channel's alerts may go, the lease on them while they do, and what follows success or failure."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from recur.model.declared import Instant
from recur.model.recorded import Alert
from recur.ops.alerts.addressing import Address
from recur.ops.alerts.health import GATHERING
from recur.ops.shared.change import Change
from recur.ops.shared.session import transaction
from recur.store import alerts
from recur.store.alerts import Channel
from recur.store.database import Database
from recur.units import MINUTE, format_duration, plural

LONGEST_GATHERING = 15
LEASE = 15
STALE_PING = 5 * MINUTE
"""A ping has no time of its own: a late one would vouch for the moment of its arrival."""

_LONGEST_REST, _LONGEST_PING_REST = 5 * MINUTE, 30
_MOST_READ = 100  # of one channel's alerts at a time
_COURIERS = " couriers"  # no job's lock can have this name


class Parcel(NamedTuple):
    """A leased channel: its first alerts, and how many it holds of each kind."""

    alerts: list[Alert]
    counts: dict[str, int]
    leased: Instant

    @property
    def address(self) -> Address:
        first = self.alerts[0]
        return Address(first.target, first.context, first.channel)

    @property
    def of_pings(self) -> bool:
        return "ping" in self.counts


class Receipt(NamedTuple):
    parcel: Parcel
    sent: int  # of its first alerts
    error: str | None = None


def ready_at(channel: Channel, now: Instant, *, hurried: bool = False) -> Instant:
    """In a hurry, it waits for nothing but another's lease.

    A time further off than any rule allows was set by a clock that has since gone back.
    """
    if channel.leased_until is not None:
        return channel.leased_until if channel.leased_until <= now + 2 * LEASE else now
    if hurried:
        return now
    if channel.resting_until is not None:
        return channel.resting_until if channel.resting_until <= now + _LONGEST_REST else now
    if channel.of_pings or channel.newest > now + LONGEST_GATHERING:
        return now
    return min(channel.newest + GATHERING, channel.oldest + LONGEST_GATHERING)


def waiting(db: Database, hurried_through: int | None = None) -> list[Channel]:
    """The channels to look at, those that have not been failing first. In a hurry, those not yet tried."""
    if hurried_through is None:
        now = db.now()
        found = alerts.channels_due(db, now, now + 2 * _LONGEST_REST)
    else:
        found = [one for one in alerts.channels_untried(db) if (one.first_untried or 0) <= hurried_through]
    return sorted(found, key=lambda channel: (channel.tries > 0, channel.oldest))


def take_turn(change: Change) -> None:
    """A lease covers many rows, and more may be arriving, so couriers keep apart by a name, not by rows."""
    change.db.hold([_COURIERS])


def lease(change: Change, courier: str, names: Collection[str], *, hurried: bool = False) -> list[Parcel]:
    """Lease the channels that are ready, and postpone the rest, so that no runner wakes for them."""
    db, now = change.db, change.now
    parcels = []
    for channel in alerts.channels_named(db, names):
        if (ready := ready_at(channel, now, hurried=hurried)) > now:
            alerts.postpone(db, channel.name, now, ready)
            continue
        if channel.of_pings and max(now - channel.oldest, channel.newest - now) > STALE_PING:
            _drop_stale(change, channel)
        alerts.lease(db, channel.name, courier, now + LEASE)
        if first := alerts.leased(db, channel.name, courier, _MOST_READ):
            parcels.append(Parcel(first, alerts.count_leased(db, channel.name, courier), now))
    return parcels


def renew(change: Change, courier: str, names: Collection[str]) -> None:
    for name in names:
        alerts.renew(change.db, name, courier, change.now + LEASE)


def record_receipts(change: Change, courier: str, receipts: Sequence[Receipt]) -> None:
    db, now = change.db, change.now
    for parcel, sent, error in receipts:
        channel = parcel.address.channel
        is_still_ours = alerts.holds(db, channel, courier)
        alerts.TABLE.delete(db, parcel.alerts[:sent])
        if not is_still_ours:
            continue
        if error:
            tries = parcel.alerts[0].tries + 1
            rest = min(2 ** min(tries, 20), _LONGEST_PING_REST if parcel.of_pings else _LONGEST_REST)
            alerts.release(db, channel, now + rest, tries, error)
            continue
        if not parcel.of_pings:
            alerts.delete_leased(db, channel, courier)  # the message counted those that it did not list
        alerts.release(db, channel, now, 0, None)


def _drop_stale(change: Change, channel: Channel) -> None:
    dropped = alerts.delete_outside(change.db, channel.name, change.now - STALE_PING, change.now + STALE_PING)
    for schedule, count in Counter(dropped).items():
        message = f"{plural(count, 'ping')} dropped, not delivered within {format_duration(STALE_PING)}"
        change.emit("ping.dropped", message, schedule, level="warning", count=count)


@transaction
def discard_undelivered(change: Change) -> int:
    """For alerts to a target that is gone for good, which would otherwise be retried for ever."""
    count = alerts.delete_undelivered(change.db)
    if count:
        change.emit("alerts.discarded", f"{plural(count, 'alert')} discarded", level="warning", count=count)
    return count
