"""Who is acting on which state. Every action and query takes a Session."""

import os
import pwd
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from recur.errors import ErrorCode, ProviderFailed, RecurError, Refused
from recur.model.event import Actor
from recur.model.provider import ProviderRequest, ProviderResult, RequestKey
from recur.model.timing import Instant
from recur.store.database import Database
from recur.store.location import locate, open_state
from recur.store.sqlite import SQLite
from recur.store.unit_of_work import UnitOfWork, unit_of_work

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_MOST_ROUNDS = 5
_PROVIDERS_AT_ONCE = 8


@dataclass(frozen=True)
class Session:
    db: Database
    actor: Actor


def open_session(location: str | None, *, create: bool = False, actor: Actor | None = None) -> Session:
    return Session(open_state(locate(location), create=create, preview=True), actor or this_user())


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
) -> Callable[Concatenate[Session, Arguments], Result]:
    """Run an action as one transaction.

    Users' code never runs inside one. An action that needs a provider is rolled back, the provider is
    asked, and the action runs again. If the schedule changed meanwhile, the result no longer fits.
    """

    @wraps(action)
    def run(session: Session, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if kwargs.get("dry_run") and session.db.is_at_rest:
            with _private_copy(session.db) as copy:
                return attempt(Session(copy, session.actor), *args, **kwargs)
        return attempt(session, *args, **kwargs)

    def attempt(session: Session, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        provider_results: dict[RequestKey, ProviderResult] = {}
        now: Instant | None = None
        for _ in range(_MOST_ROUNDS):
            with unit_of_work(session.db, session.actor, provider_results, now=now) as work:
                if work.is_backup:
                    from recur.engine import restore  # slow to import, and seldom needed

                    restore.reconcile(work)
                try:
                    result = action(work, *args, **kwargs)
                except RecurError:
                    if not work.provider_requests:
                        raise
                work.dry_run |= bool(work.provider_requests)
            if not work.provider_requests:
                return result
            provider_results |= ask_providers(work.provider_requests)
            now = work.now
        raise Refused(
            "the schedule kept changing while its provider was asked",
            "try again",
            code=ErrorCode.VERSION_CONFLICT,
        )

    return run


def _private_copy(db: Database) -> Database:
    from recur.store.preview import PrivateCopy  # slow to import, and seldom needed

    assert isinstance(db, SQLite)
    return PrivateCopy(db)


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
