"""Events and jobs' output, a line each, on standard output. A slow or absent reader never delays a slot."""

import json
import os
import select
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Self

from msgspec import Struct, field
from msgspec.structs import asdict

from recur.model.event import Event, Level
from recur.model.run import Run
from recur.model.timing import Instant
from recur.render.lines import tagged_line
from recur.runner.options import LogFormat
from recur.units import format_utc
from recur.wording import addressed, printable

WriteLog = Callable[[str, str, Level], None]  # kind, message, level

_SYSLOG_PRIORITIES = {Level.INFO: 6, Level.WARNING: 4, Level.ERROR: 3}
_EVENT_BACKLOG_BYTES = 1_000_000
_OUTPUT_BACKLOG_BYTES = 32_000_000
_OUTPUT_AHEAD_BYTES = 1_000_000  # the rest of that is for attempts that end, whose output can't wait
_LINE_OVERHEAD_BYTES = 60  # what a line that waits takes in memory, besides its text
_MOST_WRITES_AT_ONCE = 16


class LogLine(Struct, frozen=True, kw_only=True):
    """The fields of a line in JSON."""

    id: int | None = None  # of the stored event, if it is one
    time: Instant
    kind: str
    level: Level
    schedule: str | None = None
    job: str | None = None  # of a run that has no schedule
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
            job=event.job if event.run else None,
            run=event.run,
            actor=event.actor,
            message=addressed(event.message),
            # A hook's output may hold its secrets, so it stays in the state.
            data={key: value for key, value in event.data.items() if key != "output"},
        )


class _Backlog(Struct):
    """Lines of one kind that wait for the reader. Each kind has its own, so output never displaces events."""

    limit: int
    drop_notice: str
    size: int = 0
    dropped_lines: int = 0

    @property
    def is_full(self) -> bool:
        return self.size > self.limit


class Log:
    def __init__(self, log_format: LogFormat | None) -> None:
        self._format = log_format
        self._to_journal = _is_journal()
        self._fd = _open_output()
        self._buffer = bytearray()
        self._events = _Backlog(_EVENT_BACKLOG_BYTES, "lines went unread; `recur events` has them")
        self._output = _Backlog(_OUTPUT_BACKLOG_BYTES, "lines of jobs' output went unread; see `recur logs`")
        self._queue: deque[tuple[Iterator[str], int, _Backlog]] = deque()  # lines, and their size
        self._failing: set[str] = set()
        self._last_traceback = ""

    def fileno(self) -> int:
        return self._fd

    @property
    def has_unwritten(self) -> bool:
        return bool(self._buffer or self._queue)

    @property
    def is_behind(self) -> bool:
        return self._output.size > _OUTPUT_AHEAD_BYTES

    def job_output(self, run: Run, attempt: int, lines: Sequence[str]) -> None:
        """They are formatted only as the reader takes them, so a flood of them holds up no step."""
        now, data = time.time(), {"job": run.job, "attempt": attempt}

        def formatted(text: str) -> str:
            line = LogLine(
                time=now,
                kind="job.output",
                level=Level.INFO,
                schedule=run.schedule,
                run=run.id,
                message=text,
                data=data,
            )
            is_text = self._format is LogFormat.TEXT
            return self._format_line(line, tagged_line(run.name, run.id, text) if is_text else None)

        if lines and self._format:
            size = sum(map(len, lines)) + _LINE_OVERHEAD_BYTES * len(lines)
            self._enqueue(map(formatted, lines), len(lines), size, self._output)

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
        """With a `timeout`, which the reader may take over each piece, write it all. Otherwise a little."""
        try:
            for _ in count() if timeout else range(_MOST_WRITES_AT_ONCE):
                self._fill_buffer()
                # A pipe that is writable takes PIPE_BUF bytes without blocking.
                if not (self._buffer and select.select([], [self._fd], [], timeout)[1]):
                    break
                with suppress(BlockingIOError):
                    del self._buffer[: os.write(self._fd, self._buffer[: select.PIPE_BUF])]
        except OSError:
            self._buffer.clear()
            self._queue.clear()
            self._events.size = self._output.size = 0

    def _fill_buffer(self) -> None:
        while self._queue and len(self._buffer) < select.PIPE_BUF:
            lines, size, backlog = self._queue[0]
            if line := next(lines, None):
                self._buffer += f"{line}\n".encode(errors="backslashreplace")
                continue
            self._queue.popleft()
            backlog.size -= size
            if backlog.dropped_lines and not backlog.size:
                message = f"{backlog.dropped_lines:,} {backlog.drop_notice}"
                backlog.dropped_lines = 0
                self._append(
                    LogLine(time=time.time(), kind="log.dropped", level=Level.WARNING, message=message)
                )

    def _append(self, line: LogLine) -> None:
        if self._format:
            text = self._format_line(line)
            self._enqueue(iter([text]), 1, len(text), self._events)

    def _enqueue(self, lines: Iterator[str], how_many: int, size: int, backlog: _Backlog) -> None:
        if backlog.is_full:
            backlog.dropped_lines += how_many
        else:
            backlog.size += size
            self._queue.append((lines, size, backlog))

    def _format_line(self, line: LogLine, text: str | None = None) -> str:
        if self._format is LogFormat.JSON:
            return json.dumps(asdict(line) | {"time": format_utc(line.time)})
        name = line.schedule or line.job
        text = text or printable(f"{name}: {line.message}" if name else line.message)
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


def _open_output() -> int:
    """A terminal that is writable may yet block, so it is opened again: its flags are shared with a shell."""
    with suppress(OSError):
        return os.open(os.ttyname(1), os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
    return 1
