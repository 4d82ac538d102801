import os
import pty
import re
from contextlib import suppress

import pytest

from tests.support.waiting import eventually

LONG = "tenant:acme-corporation-international.weekly-usage-export"
FILE = f"""
    defaults: {{timezone: Europe/Rome}}
    schedules:
      backup: {{every: 1m, command: "echo \\e[2J[bold]"}}
      idle: {{every: month, days: [1, 15, last], at: ["08:00", "20:00"], command: x}}
      {LONG}: {{every: 1m, command: x}}
"""


@pytest.fixture
def location(tmp_path):
    return str(tmp_path / "state.db")


@pytest.fixture
def troubled(world, inline):
    world.at("2020-03-10T00:00:30Z").sync(FILE)
    for code in (0, 0, 1):
        world.later("1m").work_off(code=code, output=b"\x1b]0;title\x07\x1b[2Jcleared")
    inline("pause", "idle", "--reason", "\x1b[2J[red]")
    return world


@pytest.mark.parametrize(
    "line", ["status", "history", "events idle", "next", "next idle --calendar", "show backup", "runners"]
)
def test_a_terminal_is_neither_overrun_nor_steered(troubled, inline, line):
    coloured = inline(*line.split(), columns=80, colour=True).out
    text = re.sub(r"\x1b\[[0-9;]+m", "", coloured)
    assert text != coloured and "\x1b" not in text
    # A path is never broken, so that it can be copied.
    assert [row for row in text.splitlines() if len(row) > 80 and not row.startswith("  cwd ")] == []


@pytest.mark.parametrize("line", ["show idle", "show backup", "show 5", "logs 5", "events"])
def test_users_text_is_spelt_out(troubled, inline, line):
    text = inline(*line.split(), columns=80).out
    assert "\x1b" not in text and "\x07" not in text and r"\x1b" in text


def test_status_puts_trouble_first_and_needs_no_colour(troubled, inline):
    page = inline("status", columns=80).out
    assert page.index("fix: recur logs 5; recur requeue 5") < page.index("NAME")
    assert re.search(r"\nbackup +failing .* failed \d+d ago +✓✓✗ *\n", page)
    start, rest = re.search(r"\n(tenant:\S+) +failing .*\n((?:\S+ *\n)+)idle +paused ", page).groups()
    assert start + "".join(rest.split()) == LONG


def test_piped_status_has_a_whole_line_for_each_schedule(troubled, inline):
    page = inline("status").out
    assert page.isascii()
    assert re.search(rf"\n{LONG}  failing  every 1m +2020-03-10 01:04 CET .* \.\.F\n", page)


def test_a_damaged_schedule_is_still_shown(troubled, inline):
    troubled.db.execute(
        "UPDATE schedules SET timing = '{', job_keys = '[', pause = '?' WHERE name = 'backup'"
    )
    for line in ("status", "show backup", "show backup --json"):
        assert "broken" in inline(*line.split(), columns=80).out
    assert inline("next", "backup", "--json").json == []


def test_cancelling_a_series_asks_first_on_a_terminal(troubled, recur):
    keyboard, terminal = pty.openpty()
    for answer, status, state in ((b"\n", 1, "active"), (b"y\n", 0, "cancelled")):
        os.write(keyboard, answer)
        assert recur.start("cancel", "backup", stdin=terminal, stderr=terminal).wait(30) == status
        assert troubled.schedule("backup").state == state
    os.close(keyboard)
    os.close(terminal)


def test_watching_puts_the_terminal_back(troubled, recur):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    seen = bytearray()

    def shows(text):
        with suppress(BlockingIOError):
            seen.extend(os.read(screen, 65536))
        return text in seen

    watch = recur.start("status", "--watch", stdout=terminal)
    eventually(lambda: shows(b"backup"))
    watch.terminate()
    eventually(lambda: shows(b"\x1b[?25h\x1b[?1049l"))
    os.close(screen)
    os.close(terminal)
