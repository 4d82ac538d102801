import io
import json
import os
import sys
from typing import NamedTuple

import pytest

from recur.cli import entry
from tests.support.command import recur, recur_on_each_store  # noqa: F401


class Printed(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class _Stream(io.TextIOWrapper):
    def __init__(self, is_terminal):
        super().__init__(io.BytesIO(), encoding="utf-8", newline="", write_through=True)
        self.isatty = lambda: is_terminal


@pytest.fixture
def inline(monkeypatch, tmp_path):
    """Runs a command in this process, which is quicker. `columns` makes its output a terminal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))

    def run(*arguments, status=0, columns=None, colour=False):
        streams = _Stream(bool(columns)), _Stream(False)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", streams[0])
            patch.setattr(sys, "stderr", streams[1])
            patch.setattr("os.environ", dict(os.environ))  # --db and --file are set there
            patch.setenv("COLUMNS", str(columns or 80))
            patch.setenv("NO_COLOR", "" if colour else "1")
            patch.setenv("TERM", "xterm")
            patch.setenv("RECUR_DEBUG", "1")
            found = entry.run(list(map(str, arguments)))
        printed = Printed(*(stream.buffer.getvalue().decode() for stream in streams))
        assert found == status, printed
        return printed

    return run


@pytest.fixture
def on_each_store(monkeypatch, location):
    monkeypatch.setenv("RECUR_DB", location)
