"""The state that a command works on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from recur.errors import Invalid, NotFound
from recur.ops.shared.session import Session
from recur.runner.sessions import open_session
from recur.store.location import become_owner, locate


def location() -> str:
    """Its URL or absolute path. Root becomes its owner here, before anything is opened."""
    found = os.environ["RECUR_DB"] = locate()  # for child processes; and the default differs by user
    if os.path.isdir(found):
        raise Invalid(f"{found} is a folder, not a state", "give the path of the state's file")
    become_owner(found)
    return found


@contextmanager
def opened(*, create: bool = False) -> Iterator[Session]:
    session = open_session(location(), create=create)
    with session.db:
        yield session


@contextmanager
def opened_if_any() -> Iterator[Session | None]:
    try:
        session = open_session(location())
    except NotFound:
        session = None
    try:
        yield session
    finally:
        if session:
            session.db.close()


@contextmanager
def scratch() -> Iterator[Session]:
    """An empty state that leaves no trace."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="recur-") as folder:
        session = open_session(os.path.join(folder, "state.db"), create=True)
        with session.db:
            yield session
