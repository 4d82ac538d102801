"""The spool's copy of the output is always the one in memory."""

import os
import random

import pytest

from recur.model.outcome import Output, Usage
from recur.process.pipes import Capture
from recur.process.record import Record


@pytest.mark.parametrize("limit", [0, 1, 2, 7, 64])
def test_any_stream_keeps_its_start_and_end(tmp_path, limit):
    chance = random.Random(limit)
    with open(tmp_path / "record", "w+b") as file:
        for _ in range(40):
            file.truncate(0)
            record, capture, stream = Record(file.fileno(), limit=limit), Capture(limit), b""
            for _ in range(20):
                data = chance.randbytes(chance.choice([0, 1, 3, 10, 100]))
                stream += data
                capture.add(data)
                if chance.random() < 0.5:
                    record.save_output(capture)
                    record.save()
                    head, rest = stream[: limit // 2], stream[limit // 2 :]
                    tail = rest[max(len(stream) - limit, 0) :]
                    assert (
                        Record.load(file.fileno()).read_output()
                        == capture.output()
                        == Output(head, tail, len(stream))
                    )


def test_a_reader_drops_what_the_writer_has_overtaken(tmp_path):
    fd = os.open(tmp_path / "record", os.O_RDWR | os.O_CREAT)
    writer, capture = Record(fd, limit=10), Capture(10)
    capture.add(b"0123456789ab")
    writer.save_output(capture)
    writer.save()
    reader = Record.load(fd)
    capture.add(b"cd")
    writer.save_output(capture)
    assert reader.read_output() == Output(b"01234", b"9ab", 12)
    os.close(fd)


@pytest.mark.parametrize(
    "fields", [{"layout": 1}, {}, {"stop_grace": 90, "usage": Usage(0, 5_000_000_000), "survivor": 77}]
)
def test_a_header_is_rewritten_in_its_own_layout(tmp_path, fields):
    with open(tmp_path / "record", "w+b") as file:
        written, capture = Record(file.fileno(), limit=100, **fields), Capture(100)
        capture.add(b"printed" * 10)
        written.save_output(capture)
        written.save()
        Record.load(file.fileno()).save()
        assert Record.load(file.fileno()) == written
        assert written.read_output() == capture.output()
