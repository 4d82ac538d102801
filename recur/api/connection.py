"""One connection to the state, which threads take turns at and which no fork inherits."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

from recur.errors import Refused, Unavailable
from recur.ops.shared.session import Session
from recur.runner.sessions import open_session
from recur.store import meta, schema
from recur.store.location import is_url


class Connection:
    def __init__(self, location: str, actor: str | None) -> None:
        self._location = location
        self._actor = actor
        self._session: Session | None = None
        self._pid = os.getpid()
        self.turn = threading.Lock()
        with _registering:
            _connections.add(self)

    @contextmanager
    def session(self) -> Iterator[Session]:
        with self.turn:
            self._disown_if_inherited()
            if self._session and _still_answers(self._session):
                yield self._session
                return
            self.drop()
            _refuse_root_as_guest(self._location)
            self._session = open_session(self._location, actor=self._actor)
            yield self._session

    def drop(self) -> None:
        """For whoever has the turn."""
        self._disown_if_inherited()
        if self._session:
            self._session.db.close()
            self._session = None

    def _disown_if_inherited(self) -> None:
        """A server that forks in C skips Python's hooks. To say goodbye would end the parent's session."""
        if self._pid != os.getpid():
            self._session, self._pid = None, os.getpid()


def _still_answers(session: Session) -> bool:
    """An application outlives restarts of the server, and upgrades of the state."""
    try:
        schema.require_known(session.db, meta.get(session.db, "format"))
    except Unavailable:
        return False
    return True


def _refuse_root_as_guest(location: str) -> None:
    """The commands become the state's owner, which a library can't do to its application."""
    if os.geteuid() == 0 and not is_url(location) and os.path.exists(location) and os.stat(location).st_uid:
        raise Refused(
            f"the state at {location} belongs to another user, whose providers would run as root",
            "run this program as that user",
        )


_connections: WeakSet[Connection] = WeakSet()
_registering = threading.Lock()
_held_for_fork: list[Connection] = []


def _before_fork() -> None:
    """A child would take the parent's locks on a SQLite file for its own, even in a new connection."""
    _registering.acquire()
    for connection in list(_connections):
        connection.turn.acquire()
        _held_for_fork.append(connection)
        connection.drop()


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().turn.release()
    _registering.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
