import io
import subprocess
import sys

import pytest
from rich.cells import cell_len

from recur.cli.terminal import write
from recur.render.blocks import Column, Line, Style, TableBlock, facts, fix_line

TABLE = TableBlock(
    (Column("NAME", wraps=True), Column("UNUSED"), Column("TIMING", is_optional=True), Column("STATE")),
    [
        [("a\x1b[2J", Style.BOLD), "", "every day at noon", "[red]ok"],
        ["longer-name", "", "", ("failing", Style.BAD)],
    ],
)


@pytest.fixture
def shown(monkeypatch):
    def show(*blocks, columns=None):
        monkeypatch.setenv("COLUMNS", str(columns or 80))
        monkeypatch.setenv("NO_COLOR", "1")
        monkeypatch.setenv("TERM", "xterm")
        stream = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
        stream.isatty = lambda: columns is not None
        write(blocks, stream)
        return [line.rstrip() for line in stream.buffer.getvalue().decode().splitlines()]

    return show


@pytest.mark.parametrize("columns", [None, 80])
def test_a_wide_terminal_is_laid_out_as_a_pipe_is(shown, columns):
    page = [TABLE, "", *facts([("when", "daily\nat noon"), ("absent", None)]), fix_line("recur sync")]
    assert shown(*page, columns=columns) == [
        "NAME         TIMING             STATE",
        r"a\x1b[2J     every day at noon  [red]ok",
        "longer-name                     failing",
        "",
        "  when  daily",
        "        at noon",
        "  fix: recur sync",
    ]


def test_a_narrow_terminal_loses_only_optional_columns(shown):
    assert shown(TABLE, columns=30) == ["NAME         STATE", r"a\x1b[2J     [red]ok", "longer-name  failing"]


def test_wide_characters_are_measured_in_cells(shown):
    rows = shown(TableBlock((Column(), Column()), [["漢字漢字", "x"], ["ab", "y"]]), columns=40)
    assert list(map(cell_len, rows)) == [11, 11]


def test_prose_wraps_but_commands_and_paths_stay_whole(shown):
    path, command = "/a/very/long/path/to/some/file", "recur requeue 1 2 3 4 5 6 7 8 9"
    assert shown(
        Line("one two three four five six", "> "), Line(path, "> "), fix_line(command), columns=20
    ) == [
        "> one two three four",
        "  five six",
        f"> {path}",
        f"  fix: {command}",
    ]


def test_a_pipe_never_loads_rich(recur):
    recur.sync("schedules: {a: {every: day, command: 'true'}}")
    script = "import sys; from recur.cli import main; sys.exit(main() or 'rich' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, "status", "--db", recur.location], check=True)
