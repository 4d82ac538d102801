"""The state that a command works on."""

from collections.abc import Iterator
from contextlib import contextmanager

from recur.errors import NotFound
from recur.queries.location import locate_as_owner
from recur.session import Session, open_session


@contextmanager
def opened(*, create: bool = False) -> Iterator[Session]:
    session = open_session(locate_as_owner(), create=create)
    with session.db:
        yield session


@contextmanager
def opened_if_any() -> Iterator[Session | None]:
    try:
        session = open_session(locate_as_owner())
    except NotFound:
        session = None
    try:
        yield session
    finally:
        if session:
            session.db.close()
