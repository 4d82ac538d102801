"""Reading a list of one-offs as JSON lines."""

from typing import BinaryIO

import msgspec

from recur.actions.one_offs import OneOff
from recur.errors import ErrorCode, Invalid

_MOST_BYTES = 64_000_000
_MOST_ONE_OFFS = 100_000


class _Line(msgspec.Struct, forbid_unknown_fields=True):
    job: str | None = None
    args: object = None
    at: str | None = None
    key: str | int | None = None
    labels: dict[str, object] | None = None


def read_one_offs(stream: BinaryIO, job: str | None) -> list[OneOff]:
    """`job` is for the lines that name none. Blank lines are passed over."""
    data = stream.read(_MOST_BYTES + 1)
    lines = [(number, line) for number, line in enumerate(data.split(b"\n"), 1) if line.strip()]
    if len(data) > _MOST_BYTES or len(lines) > _MOST_ONE_OFFS:
        raise Invalid(
            f"the input is over the limit of {_MOST_ONE_OFFS:,} one-offs or {_MOST_BYTES // 10**6} MB",
            "give it in parts, as `split` does",
            code=ErrorCode.OVER_LIMIT,
        )
    return [_read_line(number, line, job) for number, line in lines]


def _read_line(number: int, text: bytes, default_job: str | None) -> OneOff:
    try:
        line = msgspec.json.decode(text, type=_Line)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        example = """{"job": "remind", "args": [42], "at": "2h", "key": "k", "labels": {"tenant": 42}}"""
        raise Invalid(f"line {number:,}: {error}", f"write each line like {example}") from None
    if not (job := line.job or default_job):
        raise Invalid(f"line {number:,} has no job", "add one to the line, or name it in the command")
    key = None if line.key is None else str(line.key)
    return OneOff(job=job, args=line.args, at=line.at, key=key, labels=line.labels)
