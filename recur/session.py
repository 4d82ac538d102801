"""Who is acting on which state. Every action and query takes a Session."""

import os
import pwd
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from msgspec import Struct

from recur.errors import ErrorCode, ProviderFailed, RecurError, Refused
from recur.model.event import Actor
from recur.model.provider import ProviderRequest, ProviderResult, RequestKey
from recur.model.timing import Instant
from recur.store import move
from recur.store.database import Database, WriteAttempted
from recur.store.location import locate, open_state
from recur.store.sqlite import SQLite
from recur.store.unit_of_work import UnitOfWork, unit_of_work

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Item = TypeVar("Item")

BATCH = 250
"""The schedules, runs or slots that one transaction of a big command takes."""

_MOST_ROUNDS = 5
_PROVIDERS_AT_ONCE = 8


class Session(Struct, frozen=True):
    db: Database
    actor: Actor
    confirm: Callable[[Any], None] | None = None  # sees each action's result, and raises to roll it back


def open_session(location: str | None, *, create: bool = False, actor: Actor | None = None) -> Session:
    return Session(open_state(locate(location), create=create, preview=True), actor or this_user())


@contextmanager
def scratch_session() -> Iterator[Session]:
    """An empty state that leaves no trace."""
    from tempfile import TemporaryDirectory  # slow to import, and seldom needed

    with TemporaryDirectory(prefix="recur-") as folder:
        session = open_session(os.path.join(folder, "state.db"), create=True)
        with session.db:
            yield session


def this_host() -> str:
    return os.environ.get("RECUR_HOST") or os.uname().nodename


def this_user() -> Actor:
    """The person at the keyboard, as `user@host`; behind sudo, the one who called it."""
    try:
        name = os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        name = str(os.getuid())
    return Actor.user(f"{name}@{this_host()}")


def transaction(
    action: Callable[Concatenate[UnitOfWork, Arguments], Result],
) -> Callable[Concatenate[Session | UnitOfWork, Arguments], Result]:
    """Run an action as one transaction; or, given another action's work, as part of that one.

    Users' code never runs inside one. An action that needs a provider is rolled back, the provider is
    asked, and the action runs again. If the schedule changed meanwhile, the result no longer fits.
    """

    @wraps(action)
    def run(session: Session | UnitOfWork, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        def act(work: UnitOfWork) -> Result:
            return action(work, *args, **kwargs)

        if isinstance(session, UnitOfWork):
            return act(session)
        return _dry_run(session, act) if kwargs.get("dry_run") else _transact(session, act)

    return run


def look(session: Session, plan: Callable[[UnitOfWork], Result]) -> Result:
    """Run it as a dry run: it sees the state as an action would, and nothing is written."""

    def act(work: UnitOfWork) -> Result:
        work.dry_run = True
        return plan(work)

    return _dry_run(Session(session.db, session.actor), act)


def in_batches(
    session: Session,
    begin: Callable[[UnitOfWork], Sequence[Item]],
    act: Callable[[UnitOfWork, Sequence[Item]], Result],
) -> list[Result]:
    """Act on independent items in short transactions, between which runners get their turns.

    `begin` gives the items, in the first transaction, so a few items are all done or none is. Make every
    check beforehand, with `look`. `act` reads its items again, and passes over those that no longer qualify.
    """
    items: Sequence[Item] = ()

    def act_on_batch(start: int, work: UnitOfWork) -> Result:
        nonlocal items
        items = items if start else begin(work)
        return act(work, items[start : start + BATCH])

    results = [_transact(session, partial(act_on_batch, 0))]
    for start in range(BATCH, len(items), BATCH):
        session.db.give_way()
        results.append(_transact(session, partial(act_on_batch, start)))
    return results


def _transact(session: Session, act: Callable[[UnitOfWork], Result], *, is_rehearsal: bool = False) -> Result:
    db, actor = session.db, session.actor
    provider_results: dict[RequestKey, ProviderResult] = {}
    now: Instant | None = None
    for _ in range(_MOST_ROUNDS):
        with unit_of_work(db, actor, provider_results, is_rehearsal=is_rehearsal, now=now) as work:
            if work.is_backup:
                from recur.engine import restore  # slow to import, and seldom needed

                restore.reconcile(work)
            try:
                result = act(work)
                if not (work.dry_run or work.provider_requests) and work.has_dependencies:
                    from recur.engine import flows  # slow to import, and not always needed

                    flows.apply_all_notes(work)
            except RecurError:
                if not work.provider_requests:
                    raise
            work.dry_run |= bool(work.provider_requests)
            if not work.dry_run:
                move.require_unmoved(db)  # last, since an action may take the mark off
            if session.confirm and not work.provider_requests:
                session.confirm(result)
        if not work.provider_requests:
            return result
        provider_results |= ask_providers(work.provider_requests)
        now = work.now
    raise Refused(
        "the schedule kept changing while its provider was asked",
        "try again",
        code=ErrorCode.VERSION_CONFLICT,
    )


def _dry_run(session: Session, act: Callable[[UnitOfWork], Result]) -> Result:
    """It keeps no runner waiting, unless it must write and roll back. A backup is never written to."""
    db = session.db
    with suppress(WriteAttempted):
        return _transact(session, act, is_rehearsal=True)
    if not (isinstance(db, SQLite) and db.is_at_rest):
        return _transact(session, act)
    from recur.store.preview import PrivateCopy  # slow to import, and seldom needed

    with PrivateCopy(db) as copy:
        return _transact(Session(copy, session.actor), act)


def ask_provider(request: ProviderRequest) -> ProviderResult:
    from recur.process import providers  # few commands meet a provider, and this is slow to import

    try:
        return providers.ask(request)
    except ProviderFailed as failure:
        return ProviderResult(through=request.through, failure=failure)


def ask_providers(requests: Mapping[RequestKey, ProviderRequest]) -> dict[RequestKey, ProviderResult]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_PROVIDERS_AT_ONCE) as pool:
        return dict(zip(requests, pool.map(ask_provider, requests.values()), strict=True))
