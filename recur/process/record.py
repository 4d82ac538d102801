"""The spool file of one process: a header, the start of its output, a ring with the end, and its texts.

Everything is written in place. So the file never outgrows the job's limit, new output costs only its own
bytes, and an exit status still fits on a full disk.

A supervisor outlives an upgrade, so every version of recur must be able to read what earlier ones wrote.
"""

import os
import struct
from binascii import crc32
from enum import StrEnum
from typing import Self

from msgspec import Struct
from msgspec.structs import asdict

from recur.model.limits import STOP_GRACE_SECONDS
from recur.model.outcome import Ending, Outcome, Output, Usage
from recur.process.pipes import Capture

_FIELDS = struct.Struct("<12s12s36sIqqqIiiQdddd?")
_ADDED_FIELDS = struct.Struct("<ddqib")
_CHECKSUM_BYTES = 4

# A header of layout 1 has only _FIELDS, so it starts with a letter. Later ones start with their number.
_LAYOUT = 2
_HEADER_BYTES = {
    1: _FIELDS.size + _CHECKSUM_BYTES,
    2: 1 + _FIELDS.size + _ADDED_FIELDS.size + _CHECKSUM_BYTES,
}


class Stage(StrEnum):
    WAITING = "waiting"  # claimed, and certainly not begun
    SPAWNING = "spawning"  # perhaps begun; if so, its standard input holds a lock
    RUNNING = "running"


_STAGES: dict[str, Stage | Ending] = {stage.value: stage for stage in (*Stage, *Ending)}


class DamagedRecord(Exception):
    """The header is being written at this moment, or did not survive a power cut."""


class Texts(Struct, frozen=True):
    """Of a process that has ended. In the file, NULs separate them; layout 1 has only the first."""

    detail: str = ""
    result: str = ""
    exception: str = ""


class Record(Struct):
    """An open file, and its header's fields in their order."""

    fd: int
    stage: Stage | Ending = Stage.WAITING
    stop_reason: Ending | None = None  # TIMEOUT, STOPPED or SHUTDOWN, from the moment it is told to end
    boot: str = ""
    supervisor: int = 0
    limit: int = 0
    saved: int = 0  # bytes of output that the file accounts for
    saving: int = 0  # what `saved` is about to become; the ring is being overwritten up to there
    texts_size: int = 0
    pid: int = 0
    exit_code: int | None = None
    pipe_inode: int = 0
    born_after: float = 0  # with `born_before`, tells the process from a later one with the same pid
    born_before: float = 0
    started: float = 0
    ended: float = 0
    complete: bool = False  # nothing more will be written
    stop_grace: float = STOP_GRACE_SECONDS
    usage: Usage | None = None
    survivor: int = 0  # a process group that has outlived SIGKILL
    is_ok_exit: bool | None = None
    layout: int = _LAYOUT

    @classmethod
    def load(cls, fd: int) -> Self | None:
        """None if the header was never written."""
        header = os.pread(fd, _HEADER_BYTES[_LAYOUT], 0)
        if not header:
            return None
        layout = _LAYOUT if header[0] == _LAYOUT else 1
        size = _HEADER_BYTES[layout]
        if header[:size] != _with_checksum(header[: size - _CHECKSUM_BYTES]):
            raise DamagedRecord
        values = _FIELDS.unpack_from(header, 0 if layout == 1 else 1)
        stage, stop_reason, boot = (word.rstrip(b"\0").decode() for word in values[:3])
        record = cls(fd, stage=_STAGES[stage], boot=boot, layout=layout)
        record.stop_reason = Ending(stop_reason) if stop_reason else None
        record.supervisor, record.limit, record.saved, record.saving, record.texts_size = values[3:8]
        record.pid, exit_code, record.pipe_inode, record.born_after, record.born_before = values[8:13]
        record.started, record.ended, record.complete = values[13:]
        record.exit_code = None if exit_code < 0 else exit_code
        if layout > 1:
            added = _ADDED_FIELDS.unpack_from(header, 1 + _FIELDS.size)
            record.stop_grace, cpu_seconds, peak_memory, record.survivor, is_ok_exit = added
            record.is_ok_exit = None if is_ok_exit < 0 else bool(is_ok_exit)
            record.usage = None if cpu_seconds < 0 else Usage(cpu_seconds, peak_memory)
        return record

    @property
    def _header_bytes(self) -> int:
        return _HEADER_BYTES[self.layout]

    def save(self) -> None:
        exit_code = -1 if self.exit_code is None else self.exit_code
        fields = _FIELDS.pack(
            *(self.stage.encode(), (self.stop_reason or "").encode(), self.boot.encode()),
            *(self.supervisor, self.limit, self.saved, self.saving, self.texts_size),
            *(self.pid, exit_code, self.pipe_inode, self.born_after, self.born_before),
            *(self.started, self.ended, self.complete),
        )
        if self.layout > 1:
            usage = self.usage or Usage(-1, 0)
            is_ok_exit = -1 if self.is_ok_exit is None else self.is_ok_exit
            added = _ADDED_FIELDS.pack(
                self.stop_grace, usage.cpu_seconds, usage.peak_memory, self.survivor, is_ok_exit
            )
            fields = bytes([self.layout]) + fields + added
        self._write_at(0, _with_checksum(fields))

    def save_output(self, capture: Capture) -> None:
        """Write what is new, over any texts. The next `save` makes it visible."""
        if capture.size == self.saved:
            return
        self.saving = capture.size
        if capture.size > self.limit or self.texts_size:  # readers must know what is being overwritten
            self.texts_size = 0
            self.save()
        self._write(self.saved, capture.head[self.saved :])
        if new_bytes := min(capture.size - self.saved, len(capture.tail)):
            position = (capture.size - new_bytes - capture.head_limit) % capture.tail_limit
            data, before_wrap = capture.tail[-new_bytes:], capture.tail_limit - position
            self._write(capture.head_limit + position, data[:before_wrap])
            self._write(capture.head_limit, data[before_wrap:])
        self.saved = capture.size

    def save_texts(self, texts: Texts) -> None:
        data = "\0".join(text.replace("\0", "") for text in asdict(texts).values()).rstrip("\0").encode()
        self._write(min(self.saved, self.limit), data)
        self.texts_size = len(data)

    def read_output(self) -> Output:
        data = os.pread(self.fd, min(self.saved, self.limit), self._header_bytes)
        head_limit = self.limit // 2
        head, ring = data[:head_limit], data[head_limit:]
        oldest = (self.saved - head_limit) % len(ring) if ring else 0
        saving = (Record.load(self.fd) or self).saving  # the writer may have gone on while we read
        overwritten = max(saving - max(self.saved, self.limit), 0)
        return Output(head, (ring[oldest:] + ring[:oldest])[overwritten:], self.saved)

    def read_texts(self) -> Texts:
        data = os.pread(self.fd, self.texts_size, self._header_bytes + min(self.saved, self.limit))
        return Texts(*data.decode(errors="replace").split("\0", 2))

    def outcome(self, key: str, texts: Texts, output: Output) -> Outcome:
        """Of a process that has ended."""
        return Outcome(
            key,
            Ending(self.stage),
            started=self.started or None,
            ended=self.ended,
            exit_code=self.exit_code,
            is_ok_exit=self.is_ok_exit,
            detail=texts.detail or None,
            result=texts.result or None,
            exception=texts.exception or None,
            output=output,
            usage=self.usage,
        )

    def _write(self, offset: int, data: bytes | bytearray) -> None:
        self._write_at(self._header_bytes + offset, data)

    def _write_at(self, offset: int, data: bytes | bytearray) -> None:
        while data:  # a disk that fills takes part of it, and refuses the next try
            written = os.pwrite(self.fd, data, offset)
            offset, data = offset + written, data[written:]


def _with_checksum(fields: bytes) -> bytes:
    return fields + crc32(fields).to_bytes(_CHECKSUM_BYTES)
