"""Callbacks on descriptors and on the clock, for a single thread."""

import selectors
import time
from collections.abc import Callable

Callback = Callable[[], None]
LONGEST_WAIT = 86400  # the kernel refuses a wait of more than 24 days


class Events:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._watched: dict[int, Callback] = {}
        self._alarms: dict[Callback, float] = {}

    def fileno(self) -> int:
        return self._selector.fileno()

    def watch(self, fd: int, callback: Callback, *, writing: bool = False) -> None:
        change = self._selector.modify if fd in self._watched else self._selector.register
        change(fd, selectors.EVENT_READ | (selectors.EVENT_WRITE if writing else 0))
        self._watched[fd] = callback

    def unwatch(self, fd: int) -> None:
        if self._watched.pop(fd, None):
            self._selector.unregister(fd)

    def after(self, seconds: float, callback: Callback) -> None:
        """A callback has one alarm, so setting it again moves it."""
        self._alarms[callback] = time.monotonic() + seconds

    def is_set(self, callback: Callback) -> bool:
        return callback in self._alarms

    def cancel(self, *callbacks: Callback) -> None:
        for callback in callbacks:
            self._alarms.pop(callback, None)

    def patience(self) -> float | None:
        """Seconds until the next alarm."""
        if not self._alarms:
            return None
        return min(max(min(self._alarms.values()) - time.monotonic(), 0), LONGEST_WAIT)

    def step(self, *, wait: bool) -> None:
        ready = [
            (key.fd, self._watched[key.fd])
            for key, _ in self._selector.select(self.patience() if wait else 0)
        ]
        for fd, callback in ready:
            if self._watched.get(fd) == callback:  # an earlier callback may have closed it
                callback()
        if self.patience() == 0:
            now = time.monotonic()
            for callback in [callback for callback, due in self._alarms.items() if due <= now]:
                if self._alarms.get(callback, now + 1) <= now:
                    del self._alarms[callback]
                    callback()

    def close(self) -> None:
        self._selector.close()
