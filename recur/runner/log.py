"""One line for each event, on standard output. A reader that is slow or gone never delays a slot."""

import json
import os
import select
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from recur.model.event import Event, Level
from recur.model.timing import Instant
from recur.runner.options import LogFormat
from recur.units import format_utc
from recur.wording import printable

WriteLog = Callable[[str, str, Level], None]  # kind, message, level

_SYSLOG_PRIORITIES = {Level.INFO: 6, Level.WARNING: 4, Level.ERROR: 3}
_BUFFER_BYTES = 1_000_000


@dataclass(frozen=True, kw_only=True)
class LogLine:
    """The fields of a line in JSON."""

    id: int | None = None  # of the stored event, if it is one
    time: Instant
    kind: str
    level: Level
    schedule: str | None = None
    run: int | None = None
    actor: str = ""
    message: str
    data: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls(
            id=event.id,
            time=event.time,
            kind=event.kind,
            level=event.level,
            schedule=event.schedule,
            run=event.run,
            actor=event.actor,
            message=event.message,
            # A hook's output may hold its secrets, so it stays in the state.
            data={key: value for key, value in event.data.items() if key != "output"},
        )


class Log:
    def __init__(self, log_format: LogFormat | None) -> None:
        self._format = log_format
        self._to_journal = _is_journal()
        self._buffer = bytearray()
        self._dropped_lines = 0
        self._failing: set[str] = set()
        self._last_traceback = ""

    def events(self, events: Iterable[Event]) -> None:
        for event in events:
            self._append(LogLine.of(event))
            if self._format is LogFormat.TEXT and (traceback := event.data.get("traceback")):
                self.bug(str(traceback))
        self.flush()

    def write(self, kind: str, message: str, level: Level = Level.INFO) -> None:
        """A line that is not stored as an event."""
        self._append(LogLine(time=time.time(), kind=kind, level=level, message=message))
        self.flush()

    def failing(self, subject: str, message: str) -> None:
        """Logged once, until the subject has recovered."""
        if subject not in self._failing:
            self._failing.add(subject)
            self.write(f"{subject}.failing", message, Level.ERROR)

    def recovered(self, subject: str, message: str) -> None:
        if subject in self._failing:
            self._failing.remove(subject)
            self.write(f"{subject}.recovered", message)

    def bug(self, traceback: str) -> None:
        """Logged once, however often a retry meets the same bug."""
        if traceback != self._last_traceback:
            self._last_traceback = traceback
            write_bug(self.write, traceback)

    def flush(self, timeout: float = 0) -> None:
        """`timeout` is how long the reader may take over each piece."""
        try:
            # A pipe that is writable takes PIPE_BUF bytes without blocking.
            while self._buffer and select.select([], [1], [], timeout)[1]:
                del self._buffer[: os.write(1, self._buffer[: select.PIPE_BUF])]
        except OSError:
            self._buffer.clear()
        if self._dropped_lines and not self._buffer:
            dropped, self._dropped_lines = self._dropped_lines, 0
            self.write(
                "log.dropped", f"{dropped:,} lines went unread; `recur events` has them", Level.WARNING
            )

    def _append(self, line: LogLine) -> None:
        if len(self._buffer) > _BUFFER_BYTES:
            self._dropped_lines += 1
        elif self._format:
            self._buffer += f"{self._format_line(line)}\n".encode(errors="backslashreplace")

    def _format_line(self, line: LogLine) -> str:
        if self._format is LogFormat.JSON:
            return json.dumps(vars(line) | {"time": format_utc(line.time)})
        text = printable(f"{line.schedule}: {line.message}" if line.schedule else line.message)
        if self._to_journal:
            return f"<{_SYSLOG_PRIORITIES[line.level]}>{text}"
        return f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(line.time))} {line.level:7} {text}"


def write_bug(write: WriteLog, traceback: str) -> None:
    for line in ("recur itself failed; please report it, with this traceback:", *traceback.splitlines()):
        write("runner.bug", line, Level.ERROR)


def write_to_parent(kind: str, message: str, level: Level = Level.INFO) -> None:
    """For a child of the runner, which puts the line in its own log."""
    with suppress(OSError):
        os.write(1, json.dumps({"kind": kind, "message": message, "level": level}).encode() + b"\n")


def _is_journal() -> bool:
    """The journal adds the time itself, and reads a priority from the start of each line."""
    try:
        output = os.fstat(1)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}"
