"""A job's output: byte for byte into a pipe, and as harmless text on a terminal."""

import codecs
import json
import re
from dataclasses import dataclass
from typing import Self, TextIO

from recur.render.blocks import Screen
from recur.render.lines import CONTROL, escaped, without_controls

_SGR_CODE = r"(?:0?[0-4]?|2[2-4]|[349][0-79]|10[0-7]|[34]8;5;[0-9]{1,3}|[34]8;2(?:;[0-9]{1,3}){3})"
_COLOUR = re.compile(rf"\x1b\[{_SGR_CODE}(?:;{_SGR_CODE}){{0,8}}m")
_UNFINISHED = re.compile(r"(?:\x1b(?:\[[0-?]{0,64})?|\r)\Z")


@dataclass(frozen=True, kw_only=True)
class OutputRecord:
    run: int
    attempt: int
    output: str  # a byte that is not UTF-8 is spelt as \xff


def output_record(run_id: int, attempt: int, data: bytes) -> OutputRecord:
    return OutputRecord(run=run_id, attempt=attempt, output=data.decode(errors="backslashreplace"))


class Relay:
    """Takes output in pieces, which may end inside a character or an escape sequence."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._screen = Screen.of(stream)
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
        text = CONTROL.sub(self._colour_or_escaped, text)
        if seen := _COLOUR.sub("", text):
            self._is_mid_line = not seen.endswith("\n")
        self._stream.write(text)

    def _colour_or_escaped(self, match: re.Match[str]) -> str:
        return match[0] if self._screen.has_colour and _COLOUR.fullmatch(match[0]) else escaped(match[0])


class JsonRelay(Relay):
    """A line of JSON for each piece."""

    def __init__(self, stream: TextIO, run_id: int, attempt: int) -> None:
        super().__init__(stream)
        self._run_id, self._attempt = run_id, attempt

    def write(self, data: bytes) -> None:
        piece = OutputRecord(run=self._run_id, attempt=self._attempt, output=self._decoder.decode(data))
        print(json.dumps(vars(piece)), file=self._stream, flush=True)

    def finish(self) -> None:
        if rest := self._decoder.decode(b"", final=True):
            self.write(rest.encode())
        self._attempt += 1


def quotable(data: bytes) -> str:
    """Without colours, to be quoted."""
    return without_controls(data.decode(errors="backslashreplace"))
