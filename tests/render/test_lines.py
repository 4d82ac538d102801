from recur.model.outcome import Output
from recur.render.lines import LineReader


def test_lines_are_the_same_wherever_the_output_is_cut():
    data = "é\r\n\n50%\r100%\n".encode() + b"\xff last"
    for cut in range(len(data) + 1):
        reader = LineReader()
        lines = reader.take(Output(data[:cut], b"", cut), ended=False)
        lines += reader.take(Output(data, b"", len(data)), ended=True)
        assert lines == ["é", "", "50%", "100%", "\\xff last"]


def test_a_line_that_never_ends_comes_in_pieces():
    reader, output = LineReader(), Output(b"x" * 40_000, b"", 40_000)
    assert list(map(len, reader.take(output, ended=False))) == [16_000, 16_000]
    assert list(map(len, reader.take(output, ended=True))) == [8_000]
