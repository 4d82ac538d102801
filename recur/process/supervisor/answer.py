"""A call's answer: what its function returned, or what it raised. child/call.py sends it."""

import socket

from recur.masking import Secrets
from recur.process import child
from recur.process.child.protocol import LONGEST_ANSWER_BYTES, RAISED, RETURNED
from recur.process.event_loop import BufferedSocket, EventLoop

_LONGEST_RESULT_CHARS = 8000


class CallAnswer:
    """Holds the socket to a call's process. That may be another user's, so its answer is only ever text."""

    def __init__(self, loop: EventLoop, connection: socket.socket, call: bytes) -> None:
        self._data = bytearray()
        self._channel = BufferedSocket(loop, connection, self._keep)
        self._channel.send(call)

    def take(self, secrets: Secrets) -> tuple[str, str]:
        """Once the process has ended: its result, and its exception on one line. Either may be empty."""
        self._channel.exchange()
        self._channel.close()
        kind, text = self._data[:1], self._data[1:].decode(errors="replace")
        text = secrets.mask(text.replace("\0", ""))  # PostgreSQL can't store a NUL
        return (
            child.shortened(text, _LONGEST_RESULT_CHARS) if kind == RETURNED else "",
            child.one_line(text) if kind == RAISED else "",
        )

    def _keep(self, inbox: bytearray) -> None:
        self._data += inbox[: LONGEST_ANSWER_BYTES - len(self._data)]
        inbox.clear()
