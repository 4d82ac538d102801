"""Draws blocks on a terminal with rich. Nothing is cut: what doesn't fit moves to the next line."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

import rich.table
import rich.text
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.segment import SegmentLines

from recur.render.blocks import (
    COLUMN_GAP,
    Block,
    Line,
    Screen,
    Style,
    TableBlock,
    Text,
    plain,
    plain_lines,
    spans,
)
from recur.wording import printable

_MOST_DRAWN_ROWS = 1000  # rich takes about a millisecond a row, so a longer table is only padded
_NARROWEST = 12


def _console(stream: TextIO, *, follows_resize: bool = False) -> Console:
    screen = Screen.of(stream)
    return Console(
        file=stream,
        width=None if follows_resize else screen.width,
        force_terminal=True,
        color_system="standard" if screen.has_colour else None,
        markup=False,
        emoji=False,
        highlight=False,
    )


def draw(blocks: Iterable[Block], stream: TextIO) -> None:
    console = _console(stream)
    console.print(_renderable(console, blocks), crop=False, end="")


@contextmanager
def live_screen(stream: TextIO, overflow_note: str) -> Iterator[Callable[[Iterable[Block]], None]]:
    """Gives a function that replaces the page. The note ends a page that is taller than the terminal."""
    console = _console(stream, follows_resize=True)
    with Live(console=console, screen=True, auto_refresh=False, redirect_stdout=False) as live:

        def show(blocks: Iterable[Block]) -> None:
            lines = console.render_lines(_renderable(console, blocks))
            if len(lines) > console.height:
                lines[console.height - 1 :] = console.render_lines(_styled((overflow_note, Style.DIM)))
            live.update(SegmentLines(lines, new_lines=True), refresh=True)

        yield show


@contextmanager
def progress_bar(stream: TextIO, total: int) -> Iterator[Callable[[int, str], None]]:
    """Gives a function that takes how many are done, and words to go beside the bar."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}"
    with Progress(*columns, console=_console(stream), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, words: bar.update(task, completed=done, description=words)


def _renderable(console: Console, blocks: Iterable[Block]) -> Group:
    parts: list[RenderableType] = []
    for block in blocks:
        if not isinstance(block, TableBlock):
            parts += _lines(console, block if isinstance(block, Line) else Line(block, wraps=False))
        elif len(block.rows) > _MOST_DRAWN_ROWS:
            parts += map(_styled, plain_lines([block]))
        elif block.rows:
            parts.append(_table(console, block))
    return Group(*parts)


def _styled(text: Text) -> rich.text.Text:
    """It is printed as it is, however long."""
    parts = [(printable(part), style.value) for part, style in spans(text)]
    return rich.text.Text.assemble(*parts, no_wrap=True, overflow="ignore")


def _lines(console: Console, line: Line) -> Iterator[rich.text.Text]:
    lead, text = _styled(line.lead), _styled(line.text)
    indent = lead.cell_len or line.indent
    room = max(console.width - indent, _NARROWEST)
    fits = lead.cell_len + text.cell_len <= console.width
    # A path or a URL that is too long is left whole, so that it can be copied.
    if fits or not line.wraps or max(map(cell_len, text.plain.split()), default=0) > room:
        yield lead + text
        return
    for index, part in enumerate(text.wrap(console, room, overflow="fold", no_wrap=False)):
        part.rstrip()
        yield (_styled(" " * indent) if index else lead) + part


def _table(console: Console, table: TableBlock) -> rich.table.Table:
    widths = {
        index: max(map(cell_len, (table.columns[index].title, *(plain(row[index]) for row in table.rows))))
        for index in table.used_columns()
    }
    if sum(widths.values()) + COLUMN_GAP * (len(widths) - 1) > console.width:
        widths = {index: width for index, width in widths.items() if not table.columns[index].is_optional}
    columns = [table.columns[index] for index in widths]
    drawn = rich.table.Table(
        box=None,
        padding=(0, COLUMN_GAP, 0, 0),
        pad_edge=False,
        show_header=any(column.title for column in columns),
        header_style=Style.DIM.value,
    )
    # On a terminal too narrow even for the columns that don't wrap, all must.
    fixed = sum(
        COLUMN_GAP + (_NARROWEST if table.columns[index].wraps else width) for index, width in widths.items()
    )
    for column in columns:
        drawn.add_column(column.title, no_wrap=not column.wraps and fixed <= console.width, overflow="fold")
    for row in table.rows:
        cells = ([(printable(part), style.value) for part, style in spans(row[index])] for index in widths)
        drawn.add_row(*(rich.text.Text.assemble(*cell) for cell in cells))
    return drawn
