"""Sending a test alert, or a test ping, to each target."""

from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from recur.alerts import addresses, deliver
from recur.alerts.message import compose
from recur.config.targets import mask
from recur.errors import NotFound, RecurError, Unreadable
from recur.model.alert import Address, Alert, AlertKind
from recur.queries import find
from recur.queries.selector import Selection, Selector, schedules_and_jobs
from recur.session import Session, this_host

_TESTS_AT_ONCE = 16


class Delivery(Struct, frozen=True, kw_only=True):
    target: str  # masked
    used_by: list[str]
    delivered: bool
    error: str | None = None
    fix: str | None = None


def send_tests(session: Session, which: Selection, *, pings: bool = False) -> list[Delivery]:
    """To each target of some schedules and jobs, or of all. A ping goes to /log, which changes no check."""
    selector = Selector.of(which)
    targets = _targets(session, selector, pings=pings)
    if not targets:
        key = "ping" if pings else "notify"
        raise NotFound(
            f"no job has a `{key}`" if selector.is_empty else f"{selector} has no `{key}`",
            "add one in the file, and run `recur sync`",
        )
    now, body = session.db.now(), f"This is a test, sent by {session.actor.name}."

    def send(channel: str) -> Delivery:
        address, users = targets[channel]
        alert = Alert(
            created=now,
            due=now,
            kind=AlertKind.TEST,
            schedule=selector.name,
            run=None,
            address=address,
            channel=channel,
            title="test alert",
            body=body,
        )
        target = mask(address.target)
        try:
            if pings:
                deliver.ping(address, "log", body, None)
            elif refusal := deliver.send(address, compose([alert], {alert.kind: 1}, now), this_host()):
                raise RecurError(f"only the title was accepted: {refusal}")
        except RecurError as error:
            return Delivery(target=target, used_by=users, delivered=False, error=error.cause, fix=error.fix)
        return Delivery(target=target, used_by=users, delivered=True)

    with ThreadPoolExecutor(_TESTS_AT_ONCE) as pool:
        return list(pool.map(send, targets))


def _targets(session: Session, selector: Selector, *, pings: bool) -> dict[str, tuple[Address, list[str]]]:
    """By channel, each with the names of those that use it."""
    targets: dict[str, tuple[Address, list[str]]] = {}
    db = session.db
    if selector.is_empty:
        runnables = find.runnables(db)
    else:
        runnables = [find.runnable(db, name) for name in schedules_and_jobs(db, selector)]
    for runnable in runnables:
        try:
            job, shared_env = runnable.job(), runnable.shared_job().env
        except Unreadable:
            if selector.name:
                raise
            continue  # one that is broken must not keep the rest from being tested
        for channel, address in (
            addresses.of_ping(job) if pings else addresses.of_notify(job, shared_env)
        ).items():
            targets.setdefault(channel, (address, []))[1].append(runnable.name)
    return targets
