"""Schedulers with little or nothing to do: getting ready, memory, CPU and lateness."""

import time
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from benchmarks import floors
from benchmarks.bench import Bench, names
from benchmarks.contenders.apscheduler import APScheduler
from benchmarks.contenders.base import Contender
from benchmarks.contenders.cronstable import CrontabCronstable, DurableCronstable
from benchmarks.contenders.recur import Recur
from benchmarks.report import Row, Target
from benchmarks.scratch import Scratch
from benchmarks.work import EACH_SECOND, Job, idle_jobs

_SETTLING = 2
_QUIET = 3
_TICKS = 15


class Resting(NamedTuple):
    first: float
    again: float
    megabytes: float
    cpu: float


class Ticking(NamedTuple):
    lateness: float
    cpu: float


def sync(_: Bench) -> Iterator[Row]:
    recur, jobs = Recur(), idle_jobs(10_000)
    with Scratch() as scratch:
        recur.define(scratch, jobs)
        figures = {"new": recur.timed(scratch, "sync"), "unchanged": recur.timed(scratch, "sync")}
        recur.define(scratch, [jobs[0]._replace(command="false"), *jobs[1:]])
        figures["one edited"] = recur.timed(scratch, "sync")
    target = Target("the allowance", 1, ["allowed"], of="new")
    yield Row("`sync` of 10,000 distinct schedules", "s", figures | {"allowed": 3}, [target])


def startup(bench: Bench) -> Iterator[Row]:
    found = {one.name: _rest(one, 10_000) for one in bench.contenders(CrontabCronstable)}
    first, again, memory, cpu = (
        {name: resting[field] for name, resting in found.items()} for field in range(len(Resting._fields))
    )
    yield Row("10,000 distinct schedules, first launch until ready", "s", first, _against_peers(1 / 3))
    with Scratch() as scratch:
        again["empty Typer command"] = median(floors.empty_command(scratch) for _ in range(5))
    yield Row(
        "the same, restarted unchanged", "s", again, [Target("the empty command", 3, ["empty Typer command"])]
    )
    memory["recur with 100,000"] = _rest(Recur(), 100_000).megabytes
    flat = Target("100,000 with 10,000", 1.1, ["recur"], of="recur with 100,000")
    yield Row("memory (PSS, all processes) with 10,000 idle", "MB", memory, [*_against_peers(1 / 2), flat])
    target = Target("a thousandth of a core", 1, ["allowed"])
    yield Row(
        f"CPU in {_QUIET} s, with 10,000 and none due", "ms", cpu | {"allowed": _QUIET / 1000}, [target]
    )


def ticking(bench: Bench) -> Iterator[Row]:
    found = {one.name: _tick(one, 0) for one in bench.contenders()}
    found["recur among 100,000"] = _tick(Recur(), 100_000)
    cpu = {name: one.cpu for name, one in found.items()}
    cpu["bare loop with two commits"] = floors.ticking_loop(Job("tick", EACH_SECOND), _TICKS)
    target = Target("the best peer that keeps a state", 1, [DurableCronstable.name, APScheduler.name])
    yield Row(f"CPU in {_TICKS} s, with one job a second", "ms", cpu, [target])
    lateness = {name: one.lateness for name, one in found.items()} | {"one commit": floors.durable_commit()}
    alone = Target("the best peer, plus one commit", 1, names(), plus="one commit")
    crowded = alone._replace(words="the same, among 100,000", of="recur among 100,000")
    yield Row("lateness of one job a second, median", "ms", lateness, [alone, crowded])


def _against_peers(limit: float) -> list[Target]:
    return [Target("the best peer with named jobs", limit, names())]


def _rest(contender: Contender, count: int) -> Resting:
    """Memory and CPU are taken after the restart, when nothing is left over from storing the jobs."""
    with Scratch() as scratch:
        contender.define(scratch, idle_jobs(count))
        first = contender.timed_start(scratch)
        scratch.stop()
        again = contender.timed_start(scratch)
        time.sleep(_SETTLING)
        cpu = scratch.cpu_during(_QUIET)
        return Resting(first, again, scratch.megabytes(), cpu)


def _tick(contender: Contender, others: int) -> Ticking:
    with Scratch() as scratch:
        contender.define(scratch, [Job("tick", EACH_SECOND), *idle_jobs(others)])
        contender.start(scratch)
        scratch.starts(at_least=2)
        time.sleep((0.5 - time.time()) % 1)  # midway between two jobs
        first_slot, earlier = int(time.time()) + 1, len(scratch.starts())
        cpu = scratch.cpu_during(_TICKS)
        starts = scratch.starts(earlier + _TICKS)[earlier : earlier + _TICKS]
        return Ticking(median(start - slot for slot, start in enumerate(starts, first_slot)), cpu)
