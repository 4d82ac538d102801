"""Jobs that are all due at one instant, timed from that instant until the last has started."""

import time
from collections.abc import Iterator

from benchmarks import floors
from benchmarks.bench import Bench, names
from benchmarks.contenders.apscheduler import ForkingAPScheduler, WideAPScheduler
from benchmarks.contenders.base import Contender
from benchmarks.contenders.recur import Recur
from benchmarks.report import Row, Target
from benchmarks.scratch import Scratch
from benchmarks.work import Job, copies, cron_at

_SETTLING = 1.5  # the least time between being ready and the slot


def shell(bench: Bench) -> Iterator[Row]:
    for path in ("/bin/sh", "/bin/bash"):
        job = Job("shell", "", shell=path)
        figures = {"bare loop": floors.spawn_loop(job, 1000)}  # just before recur, since the machine drifts
        figures |= {one.name: _burst(one, job, 1000) for one in bench.contenders(WideAPScheduler)}
        targets = [Target("the bare loop", 1.3, ["bare loop"])] if path == "/bin/bash" else []
        yield Row(f"1,000 `{path}` jobs due together, until the last starts", "s", figures, targets)


def python(bench: Bench) -> Iterator[Row]:
    job = Job("python", "", module="quick_job")
    figures = {
        one.name: _burst(one, job, 200) for one in bench.contenders(WideAPScheduler, ForkingAPScheduler)
    }
    target = Target("the fastest peer", 1 / 2.5, names(WideAPScheduler, ForkingAPScheduler))
    yield Row("200 Python jobs due together, a process each", "s", figures, [target])


def preload(bench: Bench) -> Iterator[Row]:
    job = Job("python", "", module="slow_job", preload=True)
    figures = {one.name: _burst(one, job, 1) for one in bench.contenders(ForkingAPScheduler)}
    figures["recur without `preload`"] = _burst(Recur(), job._replace(preload=False), 1)
    target = Target("no `preload`", 1 / 20, ["recur without `preload`"])
    yield Row("a Python job with a one-second import, until it starts", "ms", figures, [target])


def _burst(contender: Contender, job: Job, count: int) -> float:
    for lead in (4, 8, 16):
        with Scratch() as scratch:
            slot = round(time.time()) + lead
            contender.define(scratch, copies(job._replace(cron=cron_at(slot)), count))
            contender.start(scratch)
            if time.time() < slot - _SETTLING:
                return scratch.starts(count)[-1] - slot
    raise RuntimeError(f"{contender.name} was not ready in time for its jobs")
