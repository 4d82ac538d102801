"""One connection to the state, shared by threads under a lock, and never inherited by a fork."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakSet

from recur.errors import NotFound
from recur.model.event import Actor
from recur.queries.location import is_connected, require_usable
from recur.session import Session, open_session


class Connection:
    def __init__(self, location: str, actor: Actor | None) -> None:
        self._location = location
        self._actor = actor
        self._session: Session | None = None
        self._pid = os.getpid()
        self.lock = threading.Lock()
        with _registering:
            _connections.add(self)

    @contextmanager
    def session(self, *, create: bool = False) -> Iterator[Session]:
        with self.lock:
            self._disown_if_inherited()
            # An application outlives restarts of the server, and upgrades of the state.
            if self._session and is_connected(self._session.db):
                yield self._session
                return
            self.drop()
            require_usable(self._location)
            self._session = open_session(self._location, create=create, actor=self._actor)
            yield self._session

    def has_state(self) -> bool:
        with suppress(NotFound), self.session():
            return True
        return False

    def drop(self) -> None:
        """The caller holds the lock."""
        self._disown_if_inherited()
        if self._session:
            self._session.db.close()
            self._session = None

    def _disown_if_inherited(self) -> None:
        """A fork from C skips Python's hooks. Don't close it: the parent process shares this socket."""
        if self._pid != os.getpid():
            self._session, self._pid = None, os.getpid()


_connections: WeakSet[Connection] = WeakSet()
_registering = threading.Lock()
_held_for_fork: list[Connection] = []


def _before_fork() -> None:
    """A child would take the parent's locks on a SQLite file for its own, even in a new connection."""
    _registering.acquire()
    for connection in list(_connections):
        connection.lock.acquire()
        _held_for_fork.append(connection)
        connection.drop()


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().lock.release()
    _registering.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
