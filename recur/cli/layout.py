"""Columns and wrapped text. Nothing is ever cut: what doesn't fit moves to the next line."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from recur.cli.terminal import Screen, Style
from recur.ops.wording import printable

Cell = tuple[str, Style]
Row = Sequence[Cell | list[Cell]]  # a list is one cell in several styles

_GAP = "  "
_NARROWEST = 12
_PAINT = re.compile(r"\x1b\[[0-9;]*m")


def wrapped(screen: Screen, text: str, style: Style = "", *, first: str = "", indent: int = 0) -> list[str]:
    """`first` is painted already, and opens the first line. The rest are indented as far, or by `indent`."""
    taken = len(_PAINT.sub("", first))
    indent, text = indent or taken, printable(text)
    lines = [text]
    if screen.width and taken + len(text) > screen.width:
        lines = textwrap.wrap(
            text,
            max(screen.width, indent + _NARROWEST),
            initial_indent=" " * taken,
            subsequent_indent=" " * indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines = [line.lstrip() for line in lines]
    return [
        (" " * indent if index else first) + screen.paint(line, style) for index, line in enumerate(lines)
    ]


def facts(screen: Screen, pairs: Iterable[tuple[str, str | Cell | None]]) -> Iterator[str]:
    """Labels with their values, less those that have none. A value may have several lines."""
    cells: list[tuple[str, Cell]] = [
        (label, (value, "") if isinstance(value, str) else value) for label, value in pairs if value
    ]
    width = max((len(label) for label, _ in cells), default=0)
    for label, (text, style) in cells:
        for index, line in enumerate(text.rstrip("\n").split("\n")):
            first = f"  {screen.paint(('' if index else label).ljust(width), 'dim')}{_GAP}"
            yield from wrapped(screen, line, style, first=first)


def table(
    screen: Screen,
    titles: Sequence[str],
    rows: Sequence[Row],
    *,
    optional: Sequence[int] = (),
    yielding: Sequence[int] = (),
) -> Iterator[str]:
    """Columns that are empty throughout are left out.

    On a narrow terminal the `optional` ones go too, in that order. Then the `yielding` ones narrow: a
    longer cell there pushes the rest of its row to the next line, or is wrapped if it is the last.
    """
    widths = {
        index: max(len(titles[index]), widest)
        for index, column in enumerate(zip(*rows, strict=True))
        if (widest := max(map(_length, column)))
    }

    def excess() -> int:
        return sum(widths.values()) + len(_GAP) * (len(widths) - 1) - screen.width if screen.width else 0

    for index in optional:
        if excess() > 0:
            widths.pop(index, None)
    for index in yielding:
        if index in widths and excess() > 0:
            widths[index] = max(widths[index] - excess(), min(widths[index], _NARROWEST))
    heading: list[Cell] = [(title, "dim") for title in titles]
    for row in [heading, *rows] if any(titles) and rows else rows:
        yield from _row(screen, row, widths)


def _row(screen: Screen, row: Row, widths: dict[int, int]) -> Iterator[str]:
    line, reached = "", 0
    for index, width in widths.items():
        cell = row[index]
        reached += width + len(_GAP)
        room = width - _length(cell)
        if room >= 0:
            line += painted(screen, cell) + " " * room + _GAP
        elif index == max(widths) and isinstance(cell, tuple):
            yield from wrapped(screen, *cell, first=line)
            return
        else:
            yield line + painted(screen, cell)
            line = " " * reached
    if line := line.rstrip():
        yield line


def painted(screen: Screen, cell: Cell | list[Cell]) -> str:
    return screen.paint(*cell) if isinstance(cell, tuple) else "".join(screen.paint(*part) for part in cell)


def _length(cell: Cell | list[Cell]) -> int:
    return len(cell[0]) if isinstance(cell, tuple) else sum(map(_length, cell))
