"""What one run costs: as a step of a pipeline, as a Python one-off, and in bytes written."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from statistics import median

from benchmarks import floors
from benchmarks.bench import Bench
from benchmarks.contenders.pipelines import DBOS, Airflow, CronstableDag, Pipeline, RecurFlow, Stages
from benchmarks.contenders.recur import Recur
from benchmarks.contenders.rq import RQ, start_rq
from benchmarks.report import Row, Target
from benchmarks.scratch import Scratch
from benchmarks.work import EACH_SECOND, Job
from recur import api

_PASSES = 3  # after one to warm up
_ONE_OFFS = 1000
_TICKS = 8
_AGAINST_THE_LOOP = [Target("the bare loop", 1.5, ["bare loop"])]


def chain(bench: Bench) -> Iterator[Row]:
    figures = {
        name: median(later - earlier for starts in passes for earlier, later in pairwise(starts))
        for name, passes in _pipelines(bench, [1] * 20)
    }
    yield Row("a chain of 20 `sh` steps, from one start to the next", "ms", figures, _AGAINST_THE_LOOP)


def fan(bench: Bench) -> Iterator[Row]:
    figures = {
        name: median(starts[-1] - starts[0] for starts in passes)
        for name, passes in _pipelines(bench, [1, 100, 1])
    }
    yield Row("one step, then 100, then one: first start to last", "s", figures, _AGAINST_THE_LOOP)


def calls(bench: Bench) -> Iterator[Row]:
    figures = {"bare fork loop": 1 / floors.fork_loop(_ONE_OFFS)}
    with Scratch() as scratch:
        Recur().write(scratch, {}, jobs={"quick": {"call": "quick_job:record"}}, concurrency=64)
        Recur().start(scratch)
        with api.Recur(scratch.env["RECUR_DB"]) as state:
            state.trigger_many({"job": "quick", "args": {"number": number}} for number in range(_ONE_OFFS))
        figures["recur"] = _starts_per_second(scratch)
    if bench.peers:
        with Scratch() as scratch:
            start_rq(bench.peers.absolute(), scratch, _ONE_OFFS)
            figures[RQ] = _starts_per_second(scratch)
    targets = [Target("RQ's rate over ours", 1 / 4, ["recur"], of=RQ)] if bench.peers else []
    yield Row(f"{_ONE_OFFS:,} Python one-offs, a process each", "a second", figures, targets)


def written(_: Bench) -> Iterator[Row]:
    with Scratch() as scratch:
        Recur().define(scratch, [Job("tick", EACH_SECOND)])
        Recur().start(scratch)
        scratch.starts(at_least=2)
        with closing(sqlite3.connect(scratch.env["RECUR_DB"])) as db:
            time.sleep((0.5 - time.time()) % 1)  # midway between two jobs
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            db.execute("BEGIN")
            db.execute("SELECT 1 FROM runs").fetchall()  # while we read, the log is only appended to
            time.sleep(_TICKS)
            size = (scratch.folder / "state.db-wal").stat().st_size
    figures = {"recur": size / _TICKS / 1000, "allowed": 60}
    yield Row("written to SQLite's log for one run", "KB", figures, [Target("the allowance", 1, ["allowed"])])


def _pipelines(bench: Bench, stages: Stages) -> Iterator[tuple[str, list[list[float]]]]:
    """Each contender's name, and when each step began in each pass."""
    yield "bare loop", [floors.pipeline_loop(stages) for _ in range(_PASSES)]
    contenders: list[Pipeline] = [RecurFlow()]
    if bench.peers:
        contenders += [peer(bench.peers.absolute()) for peer in (CronstableDag, DBOS)]
    if bench.airflow:
        contenders.append(Airflow(bench.airflow.absolute()))
    steps = sum(stages)
    for contender in contenders:
        with Scratch() as scratch:
            contender.repeat(scratch, stages)
            for passes in range(1, _PASSES + 2):  # each has its own time limit
                starts = scratch.starts(at_least=steps * passes)
        yield contender.name, [starts[steps * number :][:steps] for number in range(1, _PASSES + 1)]


def _starts_per_second(scratch: Scratch) -> float:
    starts = scratch.starts(at_least=_ONE_OFFS)
    return (len(starts) - 1) / (starts[-1] - starts[0])
