"""A single-threaded event loop, and a buffered socket for it.

It is not asyncio's, because the runner nests it in its own wait, by `fileno` and `timeout`.
"""

import selectors
import socket
import time
from collections.abc import Callable

from recur.process.pipes import CHUNK_BYTES

Callback = Callable[[], None]

_LONGEST_WAIT_SECONDS = 86400  # the kernel refuses a wait of more than 24 days
_READS_PER_STEP = 16  # so that one busy socket can't starve the others


class EventLoop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._watched: dict[int, Callback] = {}
        self._timers: dict[Callback, float] = {}

    def fileno(self) -> int:
        return self._selector.fileno()

    def watch(self, fd: int, callback: Callback, *, writing: bool = False) -> None:
        change = self._selector.modify if fd in self._watched else self._selector.register
        change(fd, selectors.EVENT_READ | (selectors.EVENT_WRITE if writing else 0))
        self._watched[fd] = callback

    def unwatch(self, fd: int) -> None:
        if self._watched.pop(fd, None):
            self._selector.unregister(fd)

    def call_later(self, seconds: float, callback: Callback) -> None:
        """A callback has one timer, so setting it again moves it."""
        self._timers[callback] = time.monotonic() + seconds

    def is_scheduled(self, callback: Callback) -> bool:
        return callback in self._timers

    def cancel(self, *callbacks: Callback) -> None:
        for callback in callbacks:
            self._timers.pop(callback, None)

    def timeout(self) -> float | None:
        """Seconds until the next timer."""
        if not self._timers:
            return None
        return min(max(min(self._timers.values()) - time.monotonic(), 0), _LONGEST_WAIT_SECONDS)

    def step(self, *, wait: bool) -> None:
        selected = self._selector.select(self.timeout() if wait else 0)
        for fd, callback in [(key.fd, self._watched[key.fd]) for key, _ in selected]:
            if self._watched.get(fd) == callback:  # an earlier callback may have closed it
                callback()
        now = time.monotonic()
        for callback in [callback for callback, due in self._timers.items() if due <= now]:
            if self._timers.get(callback, now + 1) <= now:  # or cancelled or moved this timer
                del self._timers[callback]
                callback()

    def close(self) -> None:
        self._selector.close()


class BufferedSocket:
    """A socket that never blocks: what can't be sent yet waits in `outbox`.

    `on_data` gets the bytes received so far, and removes those that it has used. `on_end` is called once,
    when the peer has closed its end.
    """

    def __init__(
        self,
        loop: EventLoop,
        connection: socket.socket,
        on_data: Callable[[bytearray], None] = bytearray.clear,
        on_end: Callback = lambda: None,
    ) -> None:
        self.socket = connection
        self.outbox = bytearray()
        self.closed = False
        self._inbox = bytearray()
        self._loop = loop
        self._on_data = on_data
        self._on_end = on_end
        self._watches_for_room = False
        connection.setblocking(False)
        loop.watch(connection.fileno(), self.exchange)

    def queue(self, data: bytes) -> None:
        if not self.closed:
            self.outbox += data

    def send(self, data: bytes) -> None:
        self.queue(data)
        self.flush()

    def flush(self) -> None:
        if self.closed:
            return
        try:
            while self.outbox:
                del self.outbox[: self.socket.send(self.outbox, getattr(socket, "MSG_NOSIGNAL", 0))]
        except ConnectionError:
            self.outbox.clear()  # `exchange` will read what was sent to us, and then the end
        except OSError:
            pass  # no room just now
        if self._watches_for_room != bool(self.outbox):
            self._watches_for_room = bool(self.outbox)
            self._loop.watch(self.socket.fileno(), self.exchange, writing=self._watches_for_room)

    def exchange(self) -> None:
        """Send and receive what can be without waiting."""
        self.flush()
        for _ in range(_READS_PER_STEP):
            if self.closed:
                return
            try:
                data = self.socket.recv(CHUNK_BYTES)
            except BlockingIOError:
                return
            except ConnectionError:
                data = b""
            if data:
                self._inbox += data
                self._on_data(self._inbox)
            else:
                self.close()
                self._on_end()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self.outbox.clear()
            self._loop.unwatch(self.socket.fileno())
            self.socket.close()
