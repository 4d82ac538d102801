"""Text before layout: lines and tables of styled spans. A pipe gets them padded; `terminal.py` draws them.

Both spell out control characters, so that users' text can't steer a terminal or forge a line.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Self, TextIO

from msgspec import Struct

from recur.structs import replace
from recur.wording import addressed, printable

COLUMN_GAP = 2


class Style(StrEnum):
    """The values are rich's."""

    PLAIN = ""
    BOLD = "bold"
    DIM = "dim"
    GOOD = "green"
    WARNING = "yellow"
    BAD = "bold red"
    ACCENT = "cyan"
    MARKED = "bold reverse cyan"


Span = tuple[str, Style]
Text = str | Span | list[Span]


class Line(Struct, frozen=True):
    text: Text
    lead: Text = ""  # opens the first line; if the text wraps, the rest are indented as far
    indent: int = 0  # of wrapped lines, where there is no lead
    wraps: bool = True  # a command does not, so that it can be pasted
    is_verbatim: bool = False  # it may hold users' text, so commands in it are left as they are


class Column(Struct, frozen=True):
    title: str = ""
    is_optional: bool = False  # it is left out on a narrow terminal
    wraps: bool = False


class TableBlock(Struct, frozen=True):
    columns: Sequence[Column]
    rows: Sequence[Sequence[Text]]

    def used_columns(self) -> list[int]:
        """Columns that are empty throughout are left out."""
        return [index for index in range(len(self.columns)) if any(plain(row[index]) for row in self.rows)]


Block = str | Line | TableBlock


class Screen(Struct, frozen=True, kw_only=True):
    """What a stream can show."""

    width: int | None = None  # None if it is not a terminal
    has_colour: bool = False
    has_symbols: bool = False

    @classmethod
    def of(cls, stream: TextIO) -> Self:
        if not stream.isatty():
            return cls()
        import shutil  # it loads the compression libraries, which a runner can do without

        return cls(
            width=shutil.get_terminal_size().columns,
            has_colour=not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb",
            has_symbols=stream.encoding.lower() == "utf-8",
        )

    @property
    def is_terminal(self) -> bool:
        return self.width is not None


def spans(text: Text) -> list[Span]:
    return [(text, Style.PLAIN)] if isinstance(text, str) else [text] if isinstance(text, tuple) else text


def plain(text: Text) -> str:
    if isinstance(text, tuple):
        return printable(text[0])
    return printable(text if isinstance(text, str) else "".join([part for part, _ in text]))


def fix_line(command: str) -> Line:
    return Line((command, Style.ACCENT), ("  fix: ", Style.DIM), wraps=False)


def facts(pairs: Iterable[tuple[str, str | Span | None]]) -> Iterator[Line]:
    """Labels with their values, less those that have none. A value may have several lines."""
    given = [(label, spans(value)[0]) for label, value in pairs if value and plain(value)]
    width = max((len(label) for label, _ in given), default=0) + COLUMN_GAP
    for label, (text, style) in given:
        for index, line in enumerate(text.rstrip("\n").split("\n")):
            yield Line((line, style), (f"  {'' if index else label:{width}}", Style.DIM), is_verbatim=True)


def with_commands_addressed(blocks: Iterable[Block]) -> Iterator[Block]:
    """See `addressed`. Indented text is quoted output, and stays as it is."""
    for block in blocks:
        if isinstance(block, Line) and not block.is_verbatim:
            yield replace(block, text=[(addressed(part), style) for part, style in spans(block.text)])
        else:
            yield addressed(block) if isinstance(block, str) and not block.startswith(" ") else block


def plain_lines(blocks: Iterable[Block]) -> Iterator[str]:
    """With no colour and no wrapping, and with every column."""
    for block in blocks:
        if isinstance(block, TableBlock):
            yield from _padded(block)
        else:
            yield plain(block.lead) + plain(block.text) if isinstance(block, Line) else printable(block)


def _padded(table: TableBlock) -> Iterator[str]:
    used = table.used_columns()
    has_titles = any(table.columns[index].title for index in used)
    padded = []
    for index in used:
        cells = [table.columns[index].title] * has_titles + [plain(row[index]) for row in table.rows]
        width = max(map(len, cells)) + COLUMN_GAP
        padded.append([cell.ljust(width) for cell in cells])
    return ("".join(row).rstrip() for row in zip(*padded, strict=True))
