"""The spool file of one process: a header, the start of its output, a ring with the end, and a detail.

Everything is written in place. So the file never outgrows the job's limit, new output costs only its own
bytes, and an exit status still fits on a full disk. The next version of recur reads what this one wrote.
"""

from __future__ import annotations

import os
import struct
from binascii import crc32

# A stage is one of these, or the process's ending.
WAITING = "waiting"  # claimed, and certainly not begun
SPAWNING = "spawning"  # perhaps begun; if so, its standard input holds a lock
RUNNING = "running"

_FIELDS = struct.Struct("<12s12s36sIqqqIiiQdddd?")
_DATA_START = _FIELDS.size + 4


def control_path(folder: str, supervisor: int) -> str:
    """A FIFO that takes the keys to stop. It has a reader for exactly as long as the supervisor lives."""
    return f"{folder}/{supervisor}.control"


def stdin_path(folder: str, supervisor: int) -> str:
    """The empty file that a supervisor's commands get as standard input."""
    return f"{folder}/{supervisor}.stdin"


class Capture:
    """The start and the end of a stream, in `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self.head_room = limit // 2
        self.tail_room = limit - self.head_room
        self.head = bytearray()
        self.tail = bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        room = self.head_room - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        del self.tail[: max(len(self.tail) - self.tail_room, 0)]
        self.size += len(data)

    def parts(self) -> tuple[bytes, bytes, int]:
        return bytes(self.head), bytes(self.tail), self.size


class Damaged(Exception):
    """The header is being written at this moment, or did not survive a power cut."""


class Record:
    def __init__(self, fd: int, supervisor: int = 0, boot: str = "", limit: int = 0) -> None:
        self.fd = fd
        self.stage = WAITING
        self.halt = ""  # "timeout" or "stopped", from the moment it is told to end
        self.boot = boot
        self.supervisor = supervisor
        self.limit = limit
        self.saved = 0  # bytes of output that the file accounts for
        self.saving = 0  # what `saved` is about to become: the ring is not to be trusted where that lands
        self.detail_size = 0
        self.pid = 0
        self.exit_code = -1
        self.pipe = 0  # the inode of its output
        self.born_after = 0.0  # with `born_before`, tells the process from a later one with its pid
        self.born_before = 0.0
        self.started = 0.0
        self.ended = 0.0
        self.complete = False  # nothing more will be written

    @classmethod
    def load(cls, fd: int) -> Record | None:
        """None if the header was never written."""
        data = os.pread(fd, _DATA_START, 0)
        if not data:
            return None
        if data != _sealed(data[: _FIELDS.size]):
            raise Damaged
        self = cls(fd)
        values = _FIELDS.unpack_from(data)
        self.stage, self.halt, self.boot = (word.rstrip(b"\0").decode() for word in values[:3])
        self.supervisor, self.limit, self.saved, self.saving, self.detail_size = values[3:8]
        self.pid, self.exit_code, self.pipe, self.born_after, self.born_before = values[8:13]
        self.started, self.ended, self.complete = values[13:]
        return self

    def save(self) -> None:
        fields = _FIELDS.pack(
            *(self.stage.encode(), self.halt.encode(), self.boot.encode()),
            *(self.supervisor, self.limit, self.saved, self.saving, self.detail_size),
            *(self.pid, self.exit_code, self.pipe, self.born_after, self.born_before),
            *(self.started, self.ended, self.complete),
        )
        self._write(0, _sealed(fields), base=0)

    def save_output(self, capture: Capture) -> None:
        """Write what is new. The next `save` makes it visible."""
        if capture.size == self.saved:
            return
        self.saving = capture.size
        if capture.size > self.limit:
            self.save()
        self._write(self.saved, capture.head[self.saved :])
        if fresh := min(capture.size - self.saved, len(capture.tail)):
            position = (capture.size - fresh - capture.head_room) % capture.tail_room
            data, fits = capture.tail[-fresh:], capture.tail_room - position
            self._write(capture.head_room + position, data[:fits])
            self._write(capture.head_room, data[fits:])
        self.saved = capture.size

    def save_detail(self, detail: str) -> None:
        data = detail.encode()
        self._write(min(self.saved, self.limit), data)
        self.detail_size = len(data)

    def read_output(self) -> tuple[bytes, bytes, int]:
        data = os.pread(self.fd, min(self.saved, self.limit), _DATA_START)
        head_room = self.limit // 2
        head, ring = data[:head_room], data[head_room:]
        oldest = (self.saved - head_room) % len(ring) if ring else 0
        saving = (Record.load(self.fd) or self).saving
        overwritten = max(saving - max(self.saved, self.limit), 0)
        return head, (ring[oldest:] + ring[:oldest])[overwritten:], self.saved

    def read_detail(self) -> str:
        data = os.pread(self.fd, self.detail_size, _DATA_START + min(self.saved, self.limit))
        return data.decode(errors="replace")

    def _write(self, offset: int, data: bytes | bytearray, base: int = _DATA_START) -> None:
        while data:  # a disk that fills takes part of it, and refuses the next try
            written = os.pwrite(self.fd, data, base + offset)
            offset, data = offset + written, data[written:]


def _sealed(fields: bytes) -> bytes:
    return fields + crc32(fields).to_bytes(4)
