"""A call's answer: what its function returned, or what it raised. child/call.py sends it."""

import socket

from recur.process.child.protocol import LONGEST_ANSWER_BYTES, RAISED, RETURNED
from recur.process.event_loop import Channel, EventLoop

_LONGEST_RESULT_CHARS = 8000
_LONGEST_EXCEPTION_CHARS = 500


class Answer:
    """Holds the socket to a call's process. That may be another user's, so its answer is only ever text."""

    def __init__(self, loop: EventLoop, connection: socket.socket, call: bytes) -> None:
        self._data = bytearray()
        self._channel = Channel(loop, connection, self._keep)
        self._channel.send(call)

    def take(self) -> tuple[str, str]:
        """Once the process has ended: its result, and its exception on one line. Either may be empty."""
        self._channel.exchange()
        self._channel.close()
        kind, text = self._data[:1], self._data[1:].decode(errors="replace").replace("\0", "\\0")
        return (
            _cut(text, _LONGEST_RESULT_CHARS) if kind == RETURNED else "",
            _cut(" ".join(text.split()), _LONGEST_EXCEPTION_CHARS) if kind == RAISED else "",
        )

    def _keep(self, inbox: bytearray) -> None:
        self._data += inbox[: LONGEST_ANSWER_BYTES - len(self._data)]
        inbox.clear()


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
