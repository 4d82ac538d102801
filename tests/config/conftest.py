import textwrap

import pytest

from recur.config.load import load
from recur.errors import InvalidFile


@pytest.fixture
def write(tmp_path):
    def write(content, name="schedules.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
        )
        return str(path)

    return write


@pytest.fixture
def read(write):
    return lambda content: load(write(content))


@pytest.fixture
def refused(read):
    def refused(content):
        with pytest.raises(InvalidFile) as raised:
            read(content)
        return raised.value.problems

    return refused


@pytest.fixture
def entry():
    """A file of one schedule, `a`, whose given lines start at line 3. What they leave out is added."""

    def entry(lines):
        keys = {line.partition(":")[0] for line in lines.split("\n")}
        if keys.isdisjoint({"cron", "every", "rrule", "provider"}):
            lines += "\nevery: day"
        if keys.isdisjoint({"command", "call", "job"}):
            lines += "\ncommand: echo"
        return f"schedules:\n  a:\n{textwrap.indent(lines, '    ')}\n".encode()

    return entry
