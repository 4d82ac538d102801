"""Columns and wrapped text. Nothing is ever cut: what doesn't fit moves to the next line."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from recur.cli.terminal import Screen, Style
from recur.ops.shared.wording import printable

Cell = tuple[str, Style]
Row = Sequence[Cell | list[Cell]]  # a list is one cell in several styles

_GAP = 2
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
            first = "  " + screen.paint(("" if index else label).ljust(width + _GAP), "dim")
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
    lengths = [_lengths(column) for column in zip(*rows, strict=True)]
    widths = {index: max(len(titles[index]), *column) for index, column in enumerate(lengths) if any(column)}

    def excess() -> int:
        return sum(widths.values()) + _GAP * (len(widths) - 1) - screen.width if screen.width else 0

    def narrow(index: int, least: int) -> None:
        if index in widths and excess() > 0:
            widths[index] = max(widths[index] - excess(), min(widths[index], max(least, _NARROWEST)))

    for index in (
        yielding if rows and excess() > 0 else ()
    ):  # a few long cells should not cost every row a column
        narrow(index, sorted(lengths[index])[len(rows) * 4 // 5])
    for index in optional:
        if excess() > 0:
            widths.pop(index, None)
    for index in yielding:
        narrow(index, 0)
    if any(titles) and rows:
        yield from _row(screen, [(title, "dim") for title in titles], list(map(len, titles)), widths)
    for row, row_lengths in zip(rows, zip(*lengths, strict=True), strict=True):
        yield from _row(screen, row, row_lengths, widths)


def _lengths(cells: Row) -> list[int]:
    return [len(cell[0]) if isinstance(cell, tuple) else sum(_lengths(cell)) for cell in cells]


def _row(screen: Screen, row: Row, lengths: Sequence[int], widths: dict[int, int]) -> list[str]:
    lines: list[str] = []
    line, reached, paint = "", 0, screen.paint
    for index, width in widths.items():
        cell = row[index]
        text = paint(*cell) if isinstance(cell, tuple) else "".join(paint(*part) for part in cell)
        reached += width + _GAP
        if lengths[index] <= width:
            line += text + " " * (width - lengths[index] + _GAP)
        elif index == max(widths) and isinstance(cell, tuple):
            if max(map(len, cell[0].split())) > width:
                return [*lines, line.rstrip(), *wrapped(screen, *cell, first="    ")]
            return lines + wrapped(screen, *cell, first=line)
        else:
            lines.append(line + text)
            line = " " * reached
    return [*lines, line] if (line := line.rstrip()) else lines
