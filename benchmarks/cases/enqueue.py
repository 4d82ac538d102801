"""How fast an application can enqueue one-offs from Python. Every commit is durable, and no worker is up."""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.contenders.recur import Recur
from benchmarks.report import Row, Target
from benchmarks.scratch import PROGRAMS, Scratch
from tests.support.postgres import Server

_CALLS, _BATCH = 2000, 10_000
_OURS = Path(sys.prefix)


def singly(bench: Bench) -> Iterator[Row]:
    with Scratch() as scratch:
        figures = {
            "bare insert": _rate(scratch, _OURS, "bare_insert", _CALLS),
            "recur": _rate(scratch, _OURS, "recur", _CALLS, _state(scratch)),
        }
        if bench.peers:
            figures |= {
                name: _rate(scratch, bench.peers, name.lower(), _CALLS) for name in ("APScheduler", "huey")
            }
    targets = [Target("APScheduler's rate over ours", 1 / 2, ["recur"], of="APScheduler")]
    yield Row("one-offs enqueued on SQLite, a call each", "a second", figures, targets if bench.peers else [])


def in_bulk(bench: Bench) -> Iterator[Row]:
    with closing(Server(durable=True)) as server, Scratch() as scratch:
        figures = {"recur on SQLite": _rate(scratch, _OURS, "recur_in_bulk", _BATCH, _state(scratch))}
        scratch.env["RECUR_DB"] = server.new_database()
        figures["recur on PostgreSQL"] = _rate(scratch, _OURS, "recur_in_bulk", _BATCH, _state(scratch))
        targets = [
            Target(f"procrastinate's rate over {ours}", 1 / 2, [ours], of="procrastinate")
            for ours in (figures if bench.peers else ())
        ]
        if bench.peers:
            figures["procrastinate"] = _rate(
                scratch, bench.peers, "procrastinate", _BATCH, server.new_database()
            )
    yield Row(f"{_BATCH:,} one-offs enqueued in one call", "a second", figures, targets)


def _state(scratch: Scratch) -> str:
    Recur().write(scratch, {}, jobs={"job": {"call": "quick_job:record"}})
    Recur().timed(scratch, "sync")
    return scratch.env["RECUR_DB"]


def _rate(scratch: Scratch, venv: Path, who: str, count: int, *arguments: str) -> float:
    scratch.timed(venv.absolute() / "bin/python", PROGRAMS / "enqueue_app.py", who, str(count), *arguments)
    return float((scratch.folder / "rate").read_text())
