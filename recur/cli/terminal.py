"""Writing for people and for scripts. Users' text passes through `paint`, which makes it harmless.

A runner has this module loaded for all its life, so what is heavy is imported where it is used.
"""

import json
import os
import re
import sys
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, TextIO

from recur.errors import Refused
from recur.ops.shared.wording import printable

Style = Literal["", "bold", "dim", "good", "warning", "bad", "accent", "marked"]

_CODES: dict[Style, str] = {
    "bold": "1",
    "dim": "2",
    "good": "32",
    "warning": "33",
    "bad": "1;31",
    "accent": "36",
    "marked": "1;7;36",
}
_PASSWORD = re.compile(r"(postgres[\w+]*:/+[^:/@\s]*:).*(?=@)|(password=)[^&\s'\"]+", re.IGNORECASE)


class Screen:
    """What a stream can show. One that is not a terminal gets plain text, cut to no width."""

    def __init__(self, stream: TextIO | None = None) -> None:
        stream = stream or sys.stdout
        self.is_terminal = stream.isatty()
        self.has_colour = (
            self.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )
        self.has_symbols = self.is_terminal and stream.encoding.lower() == "utf-8"

    @cached_property
    def width(self) -> int | None:
        import shutil

        return shutil.get_terminal_size().columns if self.is_terminal else None

    def paint(self, text: str, style: Style = "") -> str:
        text = printable(text)
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and text and self.has_colour else text


def print_lines(lines: Iterable[str]) -> None:
    """Lines that are already painted."""
    sys.stdout.write("".join(f"{line}\n" for line in lines))


def say(text: str) -> None:
    print_lines(map(printable, text.split("\n")))


def print_json(value: Any, *, one_line: bool = False) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() and not one_line else None))


def note(text: str, label: str = "", style: Style = "") -> None:
    """On standard error, out of the way of what a script reads."""
    screen = Screen(sys.stderr)
    text = _PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", text)
    lines = "\n".join(screen.paint(line, "" if label else "dim") for line in text.split("\n"))
    print(f"{screen.paint(f'{label}:', style)} {lines}" if label else lines, file=sys.stderr)


def warn(text: str) -> None:
    note(text, "warning", "warning")


def complain(cause: str, fix: str = "") -> None:
    note(f"{cause}\n  fix: {fix}" if fix else cause, "error", "bad")


def confirm(question: str, *, yes: bool) -> None:
    """Returns only if the user agrees. Off a terminal nothing is asked."""
    import typer

    is_asked = not yes and sys.stdin.isatty() and sys.stderr.isatty()
    if is_asked and not typer.confirm(printable(question), err=True):
        raise Refused("nothing was changed")
