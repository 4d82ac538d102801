"""A job's output: byte for byte into a pipe, and as harmless text on a terminal."""

import codecs
import re
import sys
from typing import Self, TextIO

from recur.cli.terminal import Screen, print_json
from recur.ops.shared.wording import printable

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
        text = _CONTROL.sub(self._colour_or_tamed, text)
        if seen := _COLOUR.sub("", text):
            self._is_mid_line = not seen.endswith("\n")
        self._stream.write(text)

    def _colour_or_tamed(self, found: re.Match[str]) -> str:
        return found[0] if self._screen.has_colour and _COLOUR.fullmatch(found[0]) else _tamed(found[0])


class JsonRelay(Relay):
    """A line of JSON for each piece."""

    def __init__(self, run_id: int, attempt: int) -> None:
        super().__init__(sys.stdout)
        self._run_id, self._attempt = run_id, attempt

    def write(self, data: bytes) -> None:
        piece = {"run": self._run_id, "attempt": self._attempt, "output": self._decoder.decode(data)}
        print_json(piece, one_line=True)
        sys.stdout.flush()

    def finish(self) -> None:
        if rest := self._decoder.decode(b"", final=True):
            self.write(rest.encode())
        self._attempt += 1


def as_text(data: bytes) -> str:
    """Without colours, to be quoted."""
    text = _CONTROL.sub(lambda found: _tamed(found[0]), data.decode(errors="backslashreplace"))
    return text.expandtabs()


def _tamed(control: str) -> str:
    if control.startswith("\r"):
        return "\n"
    return printable(control) if len(control) == 1 else ""
