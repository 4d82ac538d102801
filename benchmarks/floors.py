"""What the machine can do with no scheduler in the way. Each is in seconds."""

import os
import sqlite3
import sys
import time
from collections.abc import Sequence
from contextlib import chdir, closing
from statistics import median

from benchmarks.scratch import PROGRAMS, Scratch
from benchmarks.work import Job


def spawn_loop(job: Job, count: int) -> float:
    """Until the last has started. There are no pipes, and nothing is recorded."""
    with Scratch() as scratch, chdir(scratch.folder):
        argv, began = job.argv, time.time()
        for _ in range(count):
            os.posix_spawn(argv[0], argv, scratch.env)
        return scratch.starts(count)[-1] - began


def durable_commit() -> float:
    with Scratch() as scratch, closing(_durable(scratch)) as db:
        took = []
        for number in range(21):
            time.sleep(0.05)  # a scheduler finds the disk at rest
            began = time.perf_counter()
            _commit(db, number)
            took.append(time.perf_counter() - began)
        return median(took)


def ticking_loop(job: Job, count: int) -> float:
    """The CPU for one job a second, with a row committed before each start and after each end."""
    with Scratch() as scratch, chdir(scratch.folder), closing(_durable(scratch)) as db:
        argv, began = job.argv, time.process_time()
        for number in range(count):
            time.sleep(-time.time() % 1)
            _commit(db, number)
            os.waitpid(os.posix_spawn(argv[0], argv, scratch.env), 0)
            _commit(db, number)
        return time.process_time() - began


def pipeline_loop(stages: Sequence[int]) -> list[float]:
    """When each step began. A row is committed before each start, and a stage waits for the one before."""
    with Scratch() as scratch, chdir(scratch.folder), closing(_durable(scratch)) as db:
        argv = Job("step", "").argv
        for width in stages:
            pids = []
            for number in range(width):
                _commit(db, number)
                pids.append(os.posix_spawn(argv[0], argv, scratch.env))
            for pid in pids:
                os.waitpid(pid, 0)
        return scratch.starts(sum(stages))


def fork_loop(count: int) -> float:
    """For each Python job, from an interpreter that has imported nothing."""
    with Scratch() as scratch:
        scratch.timed(sys.executable, PROGRAMS / "fork_loop.py", str(count))
        starts = scratch.starts(count)
        return (starts[-1] - starts[0]) / (count - 1)


def empty_command(scratch: Scratch) -> float:
    return scratch.timed(sys.executable, PROGRAMS / "empty_command.py")


def _durable(scratch: Scratch) -> sqlite3.Connection:
    db = sqlite3.connect(scratch.folder / "floor.db")
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (number)")
    return db


def _commit(db: sqlite3.Connection, number: int) -> None:
    with db:
        db.execute("INSERT INTO rows VALUES (?)", [number])
