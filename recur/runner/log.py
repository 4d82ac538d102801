"""One line for each event, on standard output. A reader that is slow or gone never holds up a slot."""

import json
import os
import select
import time
from collections.abc import Iterable
from functools import lru_cache

from recur.model.recorded import Event, Level
from recur.ops.shared.wording import printable
from recur.runner.options import LogFormat
from recur.units import format_utc

_PRIORITIES: dict[Level, int] = {"info": 6, "warning": 4, "error": 3}
_MOST_UNWRITTEN = 1_000_000


class Log:
    def __init__(self, style: LogFormat) -> None:
        self._style = style
        self._to_journal = _is_journal()
        self._unwritten = bytearray()
        self._dropped = 0
        self._troubles: set[str] = set()

    def events(self, events: Iterable[Event]) -> None:
        if self._style != "none":
            for event in events:
                self._add(event)
            self.flush()

    def say(self, kind: str, message: str, level: Level = "info") -> None:
        """Something that is not stored."""
        self.events([Event(0, time.time(), kind, level, None, None, "", message, {})])

    def trouble(self, kind: str, message: str) -> None:
        """Said once, until it is over."""
        if kind not in self._troubles:
            self._troubles.add(kind)
            self.say(f"{kind}.failing", message, "error")

    def trouble_over(self, kind: str, message: str) -> None:
        if kind in self._troubles:
            self._troubles.remove(kind)
            self.say(f"{kind}.recovered", message)

    def flush(self, patience: float = 0) -> None:
        """`patience` is how long the reader may take over each piece."""
        try:
            # A pipe that is writable takes PIPE_BUF bytes without blocking.
            while self._unwritten and select.select([], [1], [], patience)[1]:
                del self._unwritten[: os.write(1, self._unwritten[: select.PIPE_BUF])]
        except OSError:
            self._unwritten.clear()
        if self._dropped and not self._unwritten:
            dropped, self._dropped = self._dropped, 0
            self.say("log.dropped", f"{dropped:,} lines went unread; `recur events` has them", "warning")

    def _add(self, event: Event) -> None:
        if len(self._unwritten) > _MOST_UNWRITTEN:
            self._dropped += 1
        else:
            self._unwritten += f"{self._line(event)}\n".encode(errors="backslashreplace")

    def _line(self, event: Event) -> str:
        if self._style == "json":
            # A hook's output may hold its secrets, so it stays in the state.
            data = {key: value for key, value in event.data.items() if key != "output"}
            return json.dumps(
                event._asdict() | {"id": event.id or None, "time": format_utc(event.time), "data": data}
            )
        text = printable(f"{event.schedule}: {event.message}" if event.schedule else event.message)
        if self._to_journal:
            return f"<{_PRIORITIES[event.level]}>{text}"
        return f"{_to_the_second(event.time)} {event.level:7} {text}"


@lru_cache(maxsize=1)  # a step's events share their time
def _to_the_second(instant: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(instant))


def _is_journal() -> bool:
    """The journal adds the time itself, and reads a priority from the start of each line."""
    try:
        output = os.fstat(1)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}"
