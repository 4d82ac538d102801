import io

import pytest

from recur.model.outcome import Output
from recur.render.output import EXCERPT_BYTES, Relay, excerpt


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


def test_output_that_arrives_byte_by_byte_reads_as_it_does_whole():
    printed = "é \x1b[1;31m漢\x1b[0m 🙂\n".encode() + b"\xff\xe6"
    text, offset = "", 0
    for size in range(len(printed) + 1):
        more = excerpt(Output(printed[:size], b"", size), offset, ended=size == len(printed))
        text, offset = text + more.text, more.offset
    assert text == "é 漢 🙂\n\ufffd\ufffd"


def test_long_output_is_shown_from_its_end():
    printed = b"a" * EXCERPT_BYTES + b"end"
    shown = excerpt(Output(printed, b"", len(printed)), 0, ended=True)
    assert (len(shown.text), shown.text[-3:], shown.clipped) == (EXCERPT_BYTES, "end", True)
