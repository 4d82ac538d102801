"""A job's output: byte for byte into a pipe, and as harmless text on a terminal."""

import codecs
import re
import time
from collections.abc import Callable
from typing import Self, TextIO

from recur.cli.terminal import Screen, note
from recur.model.recorded import Run
from recur.ops import find
from recur.ops.wording import ending, printable
from recur.runner.output import output_of
from recur.store import attempts
from recur.store.database import Database

_QUICKEST, _SLOWEST = 0.01, 0.2  # seconds between looks

_HUE = r"(?:0?[0-4]?|2[2-4]|[349][0-79]|10[0-7]|[34]8;5;[0-9]{1,3}|[34]8;2(?:;[0-9]{1,3}){3})"
_COLOUR = re.compile(rf"\x1b\[{_HUE}(?:;{_HUE}){{0,8}}m")
_CONTROL = re.compile(
    r"\x1b\[[0-?]{0,64}[@-~]|\r+\n?|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
_UNFINISHED = re.compile(r"(?:\x1b(?:\[[0-?]{0,64})?|\r)\Z")


class Relay:
    """Takes output in pieces, which may end inside a character or an escape sequence."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._screen = Screen(stream)
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._held = ""
        self._is_mid_line = False

    def write(self, data: bytes) -> None:
        if self._screen.is_terminal:
            text = self._held + self._decoder.decode(data)
            unfinished = _UNFINISHED.search(text, max(len(text) - 66, 0))
            self._held = unfinished[0] if unfinished else ""
            self._show(text.removesuffix(self._held))
        else:
            self._stream.buffer.write(data)
        self._stream.flush()

    def finish(self) -> None:
        """Leave a terminal on a fresh line, in its own colours."""
        if self._screen.is_terminal:
            self._show(self._held + self._decoder.decode(b"", final=True))
            self._stream.write("\x1b[0m" * self._screen.has_colour + "\n" * self._is_mid_line)
            self._stream.flush()
            self._held, self._is_mid_line = "", False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def _show(self, text: str) -> None:
        text = _CONTROL.sub(self._tamed, text)
        if seen := _COLOUR.sub("", text):
            self._is_mid_line = not seen.endswith("\n")
        self._stream.write(text)

    def _tamed(self, found: re.Match[str]) -> str:
        control = found[0]
        if control.startswith("\r"):
            return "\n"
        if len(control) == 1:
            return printable(control)
        return control if self._screen.has_colour and _COLOUR.fullmatch(control) else ""


def follow(
    db: Database, run_id: int, relay: Relay, *, attempt: int = 1, tend: Callable[[Run], None] | None = None
) -> Run:
    """Relay a run's output from one attempt on, until the run ends. `tend` is called while it waits."""
    offset, pause = 0, _QUICKEST
    while True:
        with db.reading():
            run, current = find.run(db, run_id), attempts.get(db, run_id, attempt)
            output = output_of(db, current) if current else None
        if output and output.size > offset:
            relay.write(output.since(offset))
            offset, pause = output.size, _QUICKEST
        if current and current.ended is not None:
            relay.finish()
            if run.unfinished or run.attempts > attempt:
                note(f"attempt {attempt} ended ({ending(current) or 'succeeded'}); another follows")
            attempt, offset = attempt + 1, 0
        elif not run.unfinished:
            return run
        else:
            if tend:
                tend(run)
            time.sleep(pause)
            pause = min(pause * 1.2, _SLOWEST)
