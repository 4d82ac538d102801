import io

import pytest

from recur.render.output import Relay


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        (b"\x1b[1;31mred\x1b[0m\n", "\x1b[1;31mred\x1b[0m\n"),
        (b"\x1b[38;5;208m\xc3\xa9\t\n", "\x1b[38;5;208mé\t\n"),
        (b"a\x1b[2J\x1b[H\x1b[8m\x1b[6n\x1b[?1049hb\n", "ab\n"),
        (b"\x1b]52;c;aGk=\x07\n", "\\x1b]52;c;aGk=\\x07\n"),
        (b"1%\r9%\r\n", "1%\n9%\n"),
        (b"a\x08\xc2\x9b2J\xff\n", "a\\x08\\x9b2J\\xff\n"),
    ],
)
@pytest.mark.parametrize("piece", [1, 100])
def test_a_jobs_output_keeps_only_its_colours(monkeypatch, output, shown, piece):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    terminal.isatty = lambda: True
    with Relay(terminal) as relay:
        for start in range(0, len(output), piece):
            relay.write(output[start : start + piece])
    assert terminal.buffer.getvalue().decode() == shown + "\x1b[0m"
