"""A job's output: byte for byte into a pipe, and as harmless text on a terminal or a page."""

import codecs
import io
import json
import re
from dataclasses import dataclass
from typing import Self, TextIO

from recur.model.outcome import Output
from recur.render.blocks import Screen
from recur.wording import printable

EXCERPT_BYTES = 200_000

_LONGEST_LINE_CHARACTERS = 16_000

_SGR_CODE = r"(?:0?[0-4]?|2[2-4]|[349][0-79]|10[0-7]|[34]8;5;[0-9]{1,3}|[34]8;2(?:;[0-9]{1,3}){3})"
_COLOUR = re.compile(rf"\x1b\[{_SGR_CODE}(?:;{_SGR_CODE}){{0,8}}m")
_CONTROL = re.compile(
    r"\x1b\[[0-?]{0,64}[@-~]|\r+\n?|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
_UNFINISHED = re.compile(r"(?:\x1b(?:\[[0-?]{0,64})?|\r)\Z")
_ESCAPE = re.compile(r"\x1b\[[0-?]{0,32}[ -/]?[@-~]")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,32})?\Z")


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
        text = _CONTROL.sub(self._colour_or_escaped, text)
        if seen := _COLOUR.sub("", text):
            self._is_mid_line = not seen.endswith("\n")
        self._stream.write(text)

    def _colour_or_escaped(self, match: re.Match[str]) -> str:
        return match[0] if self._screen.has_colour and _COLOUR.fullmatch(match[0]) else _escaped(match[0])


class JsonRelay(Relay):
    """A line of JSON for each piece."""

    def __init__(self, stream: TextIO, run_id: int, attempt: int) -> None:
        super().__init__(stream)
        self._run_id, self._attempt = run_id, attempt

    def write(self, data: bytes) -> None:
        piece = {"run": self._run_id, "attempt": self._attempt, "output": self._decoder.decode(data)}
        print(json.dumps(piece), file=self._stream, flush=True)

    def finish(self) -> None:
        if rest := self._decoder.decode(b"", final=True):
            self.write(rest.encode())
        self._attempt += 1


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
    return printable(f"{name}: run {run_id} | {_without_controls(line)}")


def quotable(data: bytes) -> str:
    """Without colours, to be quoted."""
    return _without_controls(data.decode(errors="backslashreplace"))


def _without_controls(text: str) -> str:
    return _CONTROL.sub(lambda match: _escaped(match[0]), text).expandtabs()


def _escaped(control: str) -> str:
    if control.startswith("\r"):
        return "\n"
    return printable(control) if len(control) == 1 else ""


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    text: str
    offset: int  # the byte at which to go on
    clipped: bool  # there was more before it


def excerpt(output: Output, offset: int, *, ended: bool) -> Excerpt:
    """For a page: the end of what came after `offset`. Half a character or colour code is kept for later."""
    data = output.since(offset)
    shown = data[-EXCERPT_BYTES:]
    text, used = codecs.utf_8_decode(shown, "replace", ended)
    if not ended and (code := _UNFINISHED_ESCAPE.search(text[-40:])):
        text, used = text.removesuffix(code[0]), used - len(code[0])
    following = max(output.size - (len(shown) - used), offset)
    return Excerpt(text=_ESCAPE.sub("", text), offset=following, clipped=len(data) > len(shown))
