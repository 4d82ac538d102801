"""The spool file of one process: a header, the start of its output, a ring with the end, and a detail.

Everything is written in place. So the file never outgrows the job's limit, new output costs only its own
bytes, and an exit status still fits on a full disk.

A supervisor outlives an upgrade, so every version of recur must be able to read what earlier ones wrote.
"""

import os
import struct
from binascii import crc32
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Self

from recur.model.outcome import Ending, Outcome, Output
from recur.process.pipes import Capture

_FIELDS = struct.Struct("<12s12s36sIqqqIiiQdddd?")
_HEADER_BYTES = _FIELDS.size + 4  # with a checksum


class Stage(StrEnum):
    WAITING = "waiting"  # claimed, and certainly not begun
    SPAWNING = "spawning"  # perhaps begun; if so, its standard input holds a lock
    RUNNING = "running"


_STAGES: dict[str, Stage | Ending] = {stage.value: stage for stage in (*Stage, *Ending)}


class DamagedRecord(Exception):
    """The header is being written at this moment, or did not survive a power cut."""


@dataclass
class Record:
    """An open file, and its header's fields in their order."""

    fd: int
    _: KW_ONLY
    stage: Stage | Ending = Stage.WAITING
    stop_reason: Ending | None = None  # TIMEOUT or STOPPED, from the moment it is told to end
    boot: str = ""
    supervisor: int = 0
    limit: int = 0
    saved: int = 0  # bytes of output that the file accounts for
    saving: int = 0  # what `saved` is about to become; the ring is being overwritten up to there
    detail_size: int = 0
    pid: int = 0
    exit_code: int | None = None
    pipe_inode: int = 0
    born_after: float = 0  # with `born_before`, tells the process from a later one with the same pid
    born_before: float = 0
    started: float = 0
    ended: float = 0
    complete: bool = False  # nothing more will be written

    @classmethod
    def load(cls, fd: int) -> Self | None:
        """None if the header was never written."""
        header = os.pread(fd, _HEADER_BYTES, 0)
        if not header:
            return None
        if header != _with_checksum(header[: _FIELDS.size]):
            raise DamagedRecord
        values = _FIELDS.unpack_from(header)
        stage, stop_reason, boot = (word.rstrip(b"\0").decode() for word in values[:3])
        record = cls(fd, stage=_STAGES[stage], boot=boot)
        record.stop_reason = Ending(stop_reason) if stop_reason else None
        record.supervisor, record.limit, record.saved, record.saving, record.detail_size = values[3:8]
        record.pid, exit_code, record.pipe_inode, record.born_after, record.born_before = values[8:13]
        record.started, record.ended, record.complete = values[13:]
        record.exit_code = None if exit_code < 0 else exit_code
        return record

    def save(self) -> None:
        exit_code = -1 if self.exit_code is None else self.exit_code
        fields = _FIELDS.pack(
            *(self.stage.encode(), (self.stop_reason or "").encode(), self.boot.encode()),
            *(self.supervisor, self.limit, self.saved, self.saving, self.detail_size),
            *(self.pid, exit_code, self.pipe_inode, self.born_after, self.born_before),
            *(self.started, self.ended, self.complete),
        )
        self._write(0, _with_checksum(fields), base=0)

    def save_output(self, capture: Capture) -> None:
        """Write what is new. The next `save` makes it visible."""
        if capture.size == self.saved:
            return
        self.saving = capture.size
        if capture.size > self.limit:
            self.save()
        self._write(self.saved, capture.head[self.saved :])
        if new_bytes := min(capture.size - self.saved, len(capture.tail)):
            position = (capture.size - new_bytes - capture.head_limit) % capture.tail_limit
            data, before_wrap = capture.tail[-new_bytes:], capture.tail_limit - position
            self._write(capture.head_limit + position, data[:before_wrap])
            self._write(capture.head_limit, data[before_wrap:])
        self.saved = capture.size

    def save_detail(self, detail: str) -> None:
        data = detail.encode()
        self._write(min(self.saved, self.limit), data)
        self.detail_size = len(data)

    def read_output(self) -> Output:
        data = os.pread(self.fd, min(self.saved, self.limit), _HEADER_BYTES)
        head_limit = self.limit // 2
        head, ring = data[:head_limit], data[head_limit:]
        oldest = (self.saved - head_limit) % len(ring) if ring else 0
        saving = (Record.load(self.fd) or self).saving  # the writer may have gone on while we read
        overwritten = max(saving - max(self.saved, self.limit), 0)
        return Output(head, (ring[oldest:] + ring[:oldest])[overwritten:], self.saved)

    def read_detail(self) -> str:
        data = os.pread(self.fd, self.detail_size, _HEADER_BYTES + min(self.saved, self.limit))
        return data.decode(errors="replace")

    def outcome(self, key: str, detail: str, output: Output) -> Outcome:
        """Of a process that has ended."""
        return Outcome(
            key,
            Ending(self.stage),
            started=self.started or None,
            ended=self.ended,
            exit_code=self.exit_code,
            detail=detail or None,
            output=output,
        )

    def _write(self, offset: int, data: bytes | bytearray, base: int = _HEADER_BYTES) -> None:
        while data:  # a disk that fills takes part of it, and refuses the next try
            written = os.pwrite(self.fd, data, base + offset)
            offset, data = offset + written, data[written:]


def _with_checksum(fields: bytes) -> bytes:
    return fields + crc32(fields).to_bytes(4)
