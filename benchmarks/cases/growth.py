"""Work at one size and at ten times that, to show growth that is worse than linear.

Times of commands include their start. What they did to the state is checked afterwards.
"""

import time
from collections.abc import Callable, Iterator

from benchmarks import history, saturation
from benchmarks.bench import Bench
from benchmarks.contenders.recur import Recur
from benchmarks.report import Row, Target
from benchmarks.scratch import Scratch
from benchmarks.work import RECORD_START, idle_jobs
from recur import api
from recur.store import schedules
from recur.units import DAY

_NOISE = 1.25
_YEAR = int(365 * DAY)


def rrule(_: Bench) -> Iterator[Row]:
    def measure(scratch: Scratch, years: int) -> float:
        start = time.strftime("%Y-%m-%d", time.gmtime(time.time() - years * _YEAR))
        rule = "FREQ=MINUTELY;INTERVAL=7;BYDAY=MO,WE,FR"
        return Recur().timed(scratch, "next", "--rrule", rule, "--start", start, "-n", "100")

    yield _grown("`next` of a minutely RRULE, by the years since its anchor", measure, 3)


def downtime(_: Bench) -> Iterator[Row]:
    def measure(scratch: Scratch, years: int) -> float:
        timings = [{"every": "1s"}, {"cron": "* * * * *"}, {"rrule": "FREQ=MINUTELY"}, {"cron": "0 3 * * *"}]
        gap = years * _YEAR
        start = time.strftime("%Y-%m-%d", time.gmtime(time.time() - gap - DAY))
        common = {"command": RECORD_START, "start": start}
        Recur().write(scratch, {f"away-{n}": timings[n % 4] | common for n in range(100)})
        Recur().timed(scratch, "sync")
        with history.opened(scratch) as db, db.writing():
            stored = schedules.every(db)
            earlier = [history.backdated(each, gap).moved_to(each.next_run - gap) for each in stored]
            schedules.save(db, earlier)
        took = Recur().timed(scratch, "run", "--once")
        _expect("catch-up runs", len(scratch.starts()), 100)
        return took

    yield _grown("`run --once` of 100 schedules, by the years of downtime", measure, 1)


def pruning(_: Bench) -> Iterator[Row]:
    def measure(scratch: Scratch, count: int) -> float:
        history.build(scratch, 100, count + 100 * 20, keep="1h")
        Recur().timed(scratch, "pause", "--all")
        took = Recur().timed(scratch, "run", "--once")
        with api.Recur(scratch.env["RECUR_DB"]) as state:
            _expect("runs left", len(state.history(limit=None)), 100 * 20)
        return took

    yield _grown("pruning down to 20 runs a schedule, by the runs deleted", measure, 10_000)


def requeue(_: Bench) -> Iterator[Row]:
    def measure(scratch: Scratch, count: int) -> float:
        history.build(scratch, 100, count, failing_every=1)
        took = Recur().timed(scratch, "requeue", "--failed")
        with api.Recur(scratch.env["RECUR_DB"]) as state:
            _expect("pending runs", len(state.history(state="pending", limit=None)), count)
        return took

    yield _grown("`requeue --failed`, by the runs", measure, 10_000)


def add(_: Bench) -> Iterator[Row]:
    """Each call is a commit, so 100,000 take minutes. The last 10,000 show as well whether they slow down."""

    def measure(scratch: Scratch, count: int) -> float:
        jobs = idle_jobs(count + 1)
        earlier = {
            job.name: {"cron": job.cron, "job": "tenant", "args": [job.name]} for job in jobs[:-10_000]
        }
        Recur().write(scratch, earlier, jobs={"tenant": {"command": "true"}})
        Recur().timed(scratch, "sync")
        with api.Recur(scratch.env["RECUR_DB"]) as state:
            began = time.perf_counter()
            for job in jobs[-10_000:]:
                state.add(job.name, job="tenant", args=[job.name], cron=job.cron)
            return time.perf_counter() - began

    small, large = figures = _at_two_sizes(measure, 10_000)
    target = Target("growth in the cost of a call", _NOISE, [small], of=large)
    yield Row("10,000 `add` calls through the Python API, by the schedules after", "s", figures, [target])


def sustained(_: Bench) -> Iterator[Row]:
    def measure(scratch: Scratch, count: int) -> float:
        Recur().write(scratch, saturation.busy_entries(count))
        Recur().start(scratch)
        return saturation.runs_per_second(scratch)

    small, large = figures = _at_two_sizes(measure, 2000)
    target = Target("growth in the cost of a run", _NOISE, [large], of=small)
    yield Row("sustained runs on SQLite, by the schedules always due", "a second", figures, [target])


def _grown(work: str, measure: Callable[[Scratch, int], float], size: int) -> Row:
    small, large = figures = _at_two_sizes(measure, size)
    return Row(work, "s", figures, [Target("growth", 10 * _NOISE, [small], of=large)])


def _at_two_sizes(measure: Callable[[Scratch, int], float], size: int) -> dict[str, float]:
    figures = {}
    for count in (size, 10 * size):
        with Scratch() as scratch:
            figures[f"{count:,}:"] = measure(scratch, count)
    return figures


def _expect(what: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise RuntimeError(f"there are {found:,} {what}, and there should be {wanted:,}")
