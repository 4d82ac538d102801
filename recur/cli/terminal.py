"""What a command prints: results on standard output, and everything else on standard error."""

import re
import sys
from collections.abc import Iterable
from typing import TextIO

from recur.errors import Refused
from recur.render.blocks import Block, Line, Screen, Span, Style, plain_lines, with_commands_addressed
from recur.wording import addressed, printable

_PASSWORD = re.compile(r"(postgres[\w+]*:/+[^:/@\s]*:).*(?=@)|(password=)[^&\s'\"]+", re.IGNORECASE)


def screen() -> Screen:
    return Screen.of(sys.stdout)


def write(blocks: Iterable[Block], stream: TextIO) -> None:
    if stream.isatty():
        from recur.render import terminal  # rich is slow to import, and a pipe has no use for it

        terminal.draw(blocks, stream)
    else:
        stream.write("".join(f"{line}\n" for line in plain_lines(blocks)))


def print_blocks(page: Iterable[Block]) -> None:
    write(with_commands_addressed(page), sys.stdout)


def say(text: str) -> None:
    print(*map(printable, addressed(text).split("\n")), sep="\n")


def print_json(value: object, *, one_line: bool = False) -> None:
    from recur.render.json import dumps

    print(dumps(value, indent=2 if sys.stdout.isatty() and not one_line else None))


def note(text: str) -> None:
    _to_stderr(text, Style.DIM, ("", Style.PLAIN))


def warn(text: str) -> None:
    _to_stderr(text, Style.PLAIN, ("warning: ", Style.WARNING))


def complain(cause: str, fix: str = "") -> None:
    _to_stderr(f"{cause}\n  fix: {fix}" if fix else cause, Style.PLAIN, ("error: ", Style.BAD))


def _to_stderr(text: str, style: Style, label: Span) -> None:
    lines = _PASSWORD.sub(lambda match: f"{match[1] or match[2]}***", addressed(text)).split("\n")
    write(
        (Line((line, style), "" if index else label, wraps=False) for index, line in enumerate(lines)),
        sys.stderr,
    )


def confirm(question: str, *, yes: bool) -> None:
    """Returns only if the user agrees. Off a terminal nothing is asked."""
    import typer

    is_asked = not yes and sys.stdin.isatty() and sys.stderr.isatty()
    if is_asked and not typer.confirm(printable(addressed(question)), err=True):
        raise Refused("nothing was changed")
