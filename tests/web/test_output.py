"""Output on a page, whole and as it arrives."""

import pytest

from recur.actions.runs import trigger
from recur.model.outcome import Output
from recur.web.output import EXCERPT_BYTES, excerpt


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("é \x1b[1;31m漢\x1b[0m 🙂\n".encode() + b"\xff\xe6", "é 漢 🙂\n\ufffd\ufffd"),
        (b"\x1b[1mbold\x1b(B\x1b[m plain\n", "bold plain\n"),
        (b"\x1b]8;;https://example.org\x1b\\a link\x1b]8;;\x1b\\ here", "a link here"),
        (b"\x1b]0;a title\x07text\x07\x1b7\x1b[?25l", "text"),
        (b"10%\r50%\r100%\r\ndone\r\n", "100%\ndone\n"),
        (b"a long line\rshort\nagain long\r\x1b[Kshort\n", "shortg line\nshort\n"),
        (b"old text\x1b[2K\x1b[1Gnew text\n|\b/\b-\tend", "new text\n-\tend"),
        (b"\x1b]0;never ended\nnext", "\nnext"),
    ],
)
def test_output_reads_as_on_a_terminal_whole_or_byte_by_byte(printed, shown):
    assert excerpt(Output(printed, b"", len(printed)), 0, ended=True).text == shown
    text, offset = "", 0
    for size in range(len(printed) + 1):
        more = excerpt(Output(printed[:size], b"", size), offset, ended=size == len(printed))
        text, offset = text + more.text, more.offset
        assert not {"\x1b", "[", "]"} & set(more.last_line)
    assert text == shown


def test_an_unfinished_line_is_shown_and_then_given_again():
    more = excerpt(Output(b"one\n10%\r20%", b"", 11), 0, ended=False)
    assert (more.text, more.last_line, more.offset) == ("one\n", "20%", 4)


def test_long_output_is_shown_from_its_end():
    printed = b"a" * EXCERPT_BYTES + b"end"
    shown = excerpt(Output(printed, b"", len(printed)), 0, ended=True)
    assert (len(shown.text), shown.text[-3:], shown.clipped) == (EXCERPT_BYTES, "end", True)


def test_a_cut_is_told_on_the_page_and_in_the_download(small_world, serve):
    world = small_world
    trigger(world.session, "backup")
    [start] = world.step()
    world.end(start, output=Output(b"head", b"tail", 5008))
    dashboard = serve(world)
    page = dashboard.page("/runs/1")
    assert "5,000 bytes were cut from its middle, since it printed more than log_limit" in page.text
    download = dashboard.page(page.link("download"))
    assert download.headers["content-disposition"] == 'attachment; filename="run-1-attempt-1.txt"'
    assert download.body == "head\n[recur: 5,000 bytes cut]\ntail"
