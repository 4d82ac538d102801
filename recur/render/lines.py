"""A job's output as lines of harmless text. The runner imports this, so it knows nothing of terminals."""

import codecs
import io
import re

from recur.model.outcome import Output
from recur.wording import printable

_LONGEST_LINE_CHARACTERS = 16_000
CONTROL = re.compile(r"\x1b\[[0-?]{0,64}[@-~]|\r+\n?|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class LineReader:
    """Cuts an attempt's output into lines as it grows. A carriage return ends a line too."""

    def __init__(self) -> None:
        self.offset = 0  # bytes taken so far
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._unfinished = ""

    def take(self, output: Output, *, ended: bool) -> list[str]:
        """The lines that are new and whole. A very long one comes in pieces."""
        data = output.since(self.offset) if output.size > self.offset else b""
        self.offset = max(self.offset, output.size)
        text = self._unfinished + self._newlines.decode(self._decoder.decode(data, ended), ended)
        step = _LONGEST_LINE_CHARACTERS
        lines = text.split("\n")
        if max(map(len, lines)) > step:
            lines = [line[start : start + step] for line in lines for start in range(0, len(line) or 1, step)]
        last = lines.pop()
        self._unfinished = "" if ended else last
        return [*lines, last] if ended and last else lines


def tagged_line(name: str, run_id: int, line: str) -> str:
    """A line of output among those of other jobs. Its tag can't be hidden or written over."""
    return printable(f"{name}: run {run_id} | {without_controls(line)}")


def without_controls(text: str) -> str:
    return CONTROL.sub(lambda match: escaped(match[0]), text).expandtabs()


def escaped(control: str) -> str:
    if control.startswith("\r"):
        return "\n"
    return printable(control) if len(control) == 1 else ""
