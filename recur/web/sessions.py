"""A session on the state for each request."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, Full, LifoQueue

from recur.queries.location import is_connected
from recur.session import Session
from recur.web.suspension import using_the_state

_MOST_IDLE = 4


class Sessions:
    """Connections to PostgreSQL are slow to make, so a few are kept for the next requests.

    A SQLite file is quick to open, and is not held, since a restore may replace it.
    """

    def __init__(self, open_session: Callable[[], Session]) -> None:
        self._open_session = open_session
        self._idle: LifoQueue[Session] = LifoQueue(_MOST_IDLE)

    @contextmanager
    def opened(self) -> Iterator[Session]:
        with using_the_state():
            session = self._take_idle() or self._open_session()
            try:
                yield session
            finally:
                self._put_back(session)

    def _take_idle(self) -> Session | None:
        with suppress(Empty):
            while not is_connected((session := self._idle.get_nowait()).db):
                session.db.close()
            return session
        return None

    def _put_back(self, session: Session) -> None:
        with suppress(Full):
            if session.db.shared:
                return self._idle.put_nowait(session)
        return session.db.close()
