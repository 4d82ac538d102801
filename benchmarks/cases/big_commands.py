# mypy: allow-untyped-calls
"""What a big command costs, and how late a job a second starts while one is at work.

One slot a second may miss the moment at which the write lock is held. So a probe also takes the lock as a
runner does, 20 times a second, and its longest wait counts as lateness.
"""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from math import ceil
from statistics import median

from benchmarks import floors, history
from benchmarks.bench import Bench
from benchmarks.cases.cluster import on_postgres
from benchmarks.contenders.recur import Recur, entries
from benchmarks.report import Figures, Row, Target
from benchmarks.scratch import Scratch
from benchmarks.work import EACH_SECOND, Job, idle_jobs
from recur.store import meta
from recur.units import DAY
from tests.support.released import COMMIT, Released

_EMPTY = "empty Typer command"
_TICK = Job("tick", EACH_SECOND)
_RUNS = 100_000
_PROBE_SECONDS = 0.05


def one_edit(_: Bench) -> Iterator[Row]:
    recur, jobs, figures = Recur(), idle_jobs(10_000), {}
    for name in (recur.name, COMMIT):
        with Scratch() as scratch:
            if name == COMMIT:
                Released(scratch.folder / name)
                scratch.env["PYTHONPATH"] = str(scratch.folder / name)
            recur.define(scratch, jobs)
            recur.timed(scratch, "sync")
            recur.define(scratch, [jobs[0]._replace(command="false"), *jobs[1:]])
            figures[name] = recur.timed(scratch, "sync")
    target = Target("the first release", 1 / 2, [COMMIT])
    yield Row("`sync` of 10,000 schedules, of which one is edited", "s", figures, [target])


def schedules(_: Bench) -> Iterator[Row]:
    for count, limit in ((10_000, 4 / 5), (50_000, 4)):
        for store in (_on_sqlite, on_postgres):
            with store() as (scratch, name):
                work = f"{count:,} schedules on {name} are"
                yield _row(scratch, work, _edit_schedules(scratch, idle_jobs(count)), limit)


def runs(_: Bench) -> Iterator[Row]:
    """These work in batches, so fewer runs would give the same figures."""
    for store in (_on_sqlite, on_postgres):
        with store() as (scratch, name):
            yield _row(scratch, f"{_RUNS:,} runs on {name} are", _repeat_runs(scratch), 4)


def _edit_schedules(scratch: Scratch, jobs: list[Job]) -> Figures:
    recur = Recur()
    command = partial(recur.timed, scratch)
    recur.define(scratch, [_TICK])
    recur.start(scratch)
    recur.define(scratch, [_TICK, *jobs])
    figures = {"synced": _lateness(scratch, lambda: command("sync"))}
    recur.define(scratch, [_TICK, *(job._replace(cron="3" + job.cron) for job in jobs)])
    figures["retimed"] = _lateness(scratch, lambda: command("sync"))
    figures["paused"] = _lateness(scratch, lambda: command("pause", "idle-*"))
    return figures


def _repeat_runs(scratch: Scratch) -> Figures:
    """The runner works on the backlog meanwhile."""
    recur = Recur()
    command = partial(recur.timed, scratch)
    recur.write(scratch, entries([_TICK, Job("bulk", "0 * * * * *", "true")]))
    recur.start(scratch)
    end = int(time.time() - 40 * DAY) // 60 * 60  # longer ago than history is kept
    start, to = (time.strftime("%Y-%m-%dT%H:%MZ", time.gmtime(each)) for each in (end - 60 * _RUNS, end))
    figures = {
        "backfilled": _lateness(scratch, lambda: command("backfill", "bulk", "--from", start, "--to", to))
    }

    _fail_all(scratch)
    recur.start(scratch)
    figures["requeued"] = _lateness(scratch, lambda: command("requeue", "--failed"))

    _fail_all(scratch, long_ago=True)
    recur.start(scratch)
    with history.opened(scratch) as db:
        more_than_spared = "SELECT 1 FROM runs WHERE schedule = 'bulk' LIMIT 1 OFFSET 100"
        pruned = partial(scratch.wait_for, lambda: not db.value(more_than_spared), "the pruning", pause=0.2)
        figures["pruned"] = _lateness(scratch, pruned)
    return figures


def _fail_all(scratch: Scratch, *, long_ago: bool = False) -> None:
    """With the runner stopped. If `long_ago`, the next one prunes them as it starts."""
    scratch.stop()
    times = "created = slot, ended = slot" if long_ago else "ended = created"
    with history.opened(scratch) as db, db.writing():
        failed = f"state = 'failed', lock_state = NULL, {times}"
        if (
            db.execute(f"UPDATE runs SET {failed} WHERE origin = 'backfill' AND state <> 'running'")
            < _RUNS - 1
        ):
            raise RuntimeError(f"the backfill made fewer than {_RUNS:,} runs")
        if long_ago:
            db.execute("UPDATE schedules SET created = 0")
            meta.PRUNING.put(db, meta.Pruning())


def _lateness(scratch: Scratch, work: Callable[[], object]) -> float:
    began, waits = time.time(), [0.0]
    with history.opened(scratch) as db, ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        while not working.done():
            asked = time.perf_counter()
            with db.writing(exclusive=False):
                waits.append(time.perf_counter() - asked)
            time.sleep(_PROBE_SECONDS)
        working.result()
    slots = range(ceil(began), int(time.time()) + 1)
    scratch.wait_for(lambda: not slots or max(scratch.starts(), default=0) >= slots[-1], "the last start")
    starts = scratch.starts()
    return max(*waits, *(starts[bisect_left(starts, slot)] - slot for slot in slots))


def _row(scratch: Scratch, work: str, figures: Figures, limit: float) -> Row:
    scratch.stop()
    targets = [Target(f"the empty command, when {done}", limit, [_EMPTY], of=done) for done in figures]
    floor = median(floors.empty_command(scratch) for _ in range(3))
    return Row(f"worst lateness of a job a second, while {work}", "ms", figures | {_EMPTY: floor}, targets)


@contextmanager
def _on_sqlite() -> Iterator[tuple[Scratch, str]]:
    with Scratch() as scratch:
        yield scratch, "SQLite"
