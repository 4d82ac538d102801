"""A socket that never blocks its owner: what can't be sent yet waits in memory."""

from __future__ import annotations

import _socket
import marshal
from collections.abc import Callable

from .events import Callback, Events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CHUNK = 65536
MARSHAL_VERSION = 4  # every supported Python reads it
_LENGTH_BYTES = 8


class Channel:
    """Calls `on_data` when `inbox` has grown, and `on_end`, once, when the other side has gone."""

    def __init__(self, events: Events, socket: _socket.socket, on_data: Callback, on_end: Callback) -> None:
        self.socket = socket
        self.inbox = bytearray()
        self.outbox = bytearray()
        self.closed = False
        self._events = events
        self._on_data = on_data
        self._on_end = on_end
        self._awaiting_room = False
        self._last_words = False
        socket.setblocking(False)
        events.watch(socket.fileno(), self.exchange)

    def post(self, *message: Any) -> None:
        """Queue a message for `deliver` on the other side."""
        if not self.closed:
            data = marshal.dumps(message, MARSHAL_VERSION)
            self.outbox += len(data).to_bytes(_LENGTH_BYTES)
            self.outbox += data

    def deliver(self, handle: Callable[..., Any]) -> None:
        """Pass on each whole message. Only for a peer that is trusted: marshal is not made for others."""
        while len(self.inbox) >= (end := _LENGTH_BYTES + int.from_bytes(self.inbox[:_LENGTH_BYTES])):
            message = marshal.loads(self.inbox[_LENGTH_BYTES:end])
            del self.inbox[:end]
            handle(*message)

    def flush(self) -> None:
        if self.closed:
            return
        try:
            while self.outbox:
                del self.outbox[: self.socket.send(self.outbox, getattr(_socket, "MSG_NOSIGNAL", 0))]
        except ConnectionError:
            self.outbox.clear()  # reading will meet the end, after whatever was sent to us
        except OSError:
            pass  # no room just now
        if self._last_words and not self.outbox:
            self.close()
        elif self._awaiting_room != bool(self.outbox):
            self._awaiting_room = bool(self.outbox)
            self._events.watch(self.socket.fileno(), self.exchange, writing=self._awaiting_room)

    def send_and_close(self, data: bytes) -> None:
        self.outbox += data
        self._last_words = True
        self.flush()

    def exchange(self) -> None:
        self.flush()
        for _ in range(16):  # a flood must leave time for others
            if self.closed:
                return
            try:
                data = self.socket.recv(CHUNK)
            except BlockingIOError:
                return
            except ConnectionError:
                data = b""
            if data:
                self.inbox += data
                self._on_data()
            else:
                self.close()
                self._on_end()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self.outbox.clear()
            self._events.unwatch(self.socket.fileno())
            self.socket.close()
