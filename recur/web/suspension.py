"""Putting Ctrl-Z off until no request is using the state. Requests run on threads, where a mask won't do."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_changed = threading.Condition()
_busy: set[int] = set()  # threads


@contextmanager
def using_the_state() -> Iterator[None]:
    with _changed:
        _busy.add(threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            _busy.remove(threading.get_ident())
            _changed.notify()


def suspend_between_requests() -> None:
    def suspend(*_: object) -> None:
        with _changed:
            _changed.wait_for(lambda: not _busy)
            os.kill(os.getpid(), signal.SIGSTOP)

    signal.signal(signal.SIGTSTP, suspend)
