"""Commands and dashboard pages, over a million runs. Each figure is the median of several goes."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import median
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from benchmarks import floors, history
from benchmarks.bench import Bench
from benchmarks.contenders.recur import Recur
from benchmarks.report import Row, Target
from benchmarks.scratch import Scratch
from recur.actions.one_offs import OneOff, book
from recur.model.event import Actor
from recur.session import Session
from recur.units import DAY

_RUNS = 1_000_000
_GOES = 5
_COMMANDS = [  # in an order in which each is allowed
    "status",
    "history",
    "history {name}",
    "show {name}",
    "show {run}",
    "next",
    "trigger {name}",
    "requeue {run}",
    "cancel {run}",
    "backfill {name} --from 29d --to 695h --force",
    "pause {name}",
    "resume {name}",
    "skip {name}",
    "reschedule {name} --cron @daily",
    "reevaluate {name}",
    "cancel {name}",
    "restart {name}",
    "add {new} --job shared --every 1h",
    "remove {new}",
]
_PAGES = {
    "overview": "/",
    "overview, searched": "/?q=report-99",
    "overview, trouble only": "/?show=trouble",
    "overview, page 50": "/?page=50",
    "overview, by a label of 10": "/?q=tenant%3D42",
    "overview, by a label of 5,000": "/?q=tier%3D1",
    "overview, by a glob": "/?q=report-*7",
    "timeline": "/timeline",
    "runs": "/runs",
    "runs, failed": "/runs?state=failed",
    "runs, of one day": "/runs?from=10d&to=9d",
    "runs, of one schedule": f"/runs?schedule={history.name(5000)}",
    "runs, by a label of 10": "/runs?schedule=tenant%3D42",
    "runs, by a label of 5,000": "/runs?schedule=tier%3D1",
    "events": "/events",
    "events, errors": "/events?level=error",
    "events, of one day": "/events?from=10d&to=9d",
    "events, by a label of 10": "/events?schedule=tenant%3D42",
    "one-offs": "/one-offs",
    "one-offs, by label": "/one-offs?schedule=tenant%3D42",
    "why": f"/schedules/{history.name(5000)}/why",
    "schedule": f"/schedules/{history.name(5000)}",
    "reschedule": f"/schedules/{history.name(5000)}/reschedule",
    "run": f"/runs/{_RUNS // 2}",
}
_PIPELINES = {"a fan of 10,000": [0] * 10_000, "a chain of 1,000": list(range(1000))}
_SLOTS = 13
_ONE_OFFS = 50_000


def commands(_: Bench) -> Iterator[Row]:
    with Scratch() as scratch:
        history.build(scratch, 100, _RUNS, jobs={"shared": {"command": "true"}})
        yield from _against_typer(scratch, _COMMANDS, "100 schedules", 1.5)


def dashboard(_: Bench) -> Iterator[Row]:
    """With `status` too, which is wanted at the same size."""
    with Scratch() as scratch:
        build_for_pages(scratch)
        yield from _against_typer(scratch, ["status"], "10,000 schedules", 4)
        yield from _pages(scratch, _PAGES, "10,000 schedules, a million runs")
    for shape, leaders in _PIPELINES.items():
        with Scratch() as scratch:
            history.build_pipeline(scratch, leaders, _SLOTS)
            pages = {
                "overview": "/",
                "first step": f"/schedules/{history.name(0)}",
                "last step": f"/schedules/{history.name(len(leaders))}",
            }
            yield from _pages(scratch, pages, shape)
            scratch.stop()
            history.block_pipeline(scratch, _SLOTS)
            yield from _pages(scratch, pages, f"{shape}, all blocked")


def build_for_pages(scratch: Scratch) -> None:
    history.build(
        scratch,
        10_000,
        _RUNS,
        keys=lambda number: {"labels": {"tenant": number % 1000, "tier": number % 2}},
        jobs={"remind": {"command": "true"}},
    )
    with history.opened(scratch) as db:
        later = db.now() + DAY
        asked = [OneOff(job="remind", at=later + n, labels={"tenant": n % 1000}) for n in range(_ONE_OFFS)]
        for start in range(0, _ONE_OFFS, 10_000):
            book(Session(db, Actor.user("benchmark")), asked[start : start + 10_000])


def _pages(scratch: Scratch, pages: dict[str, str], size: str) -> Iterator[Row]:
    """In the dashboard's CPU time, which other work on the machine disturbs least."""
    logged = len(scratch.log())
    server = scratch.launch(Recur().bin / "recur", "dashboard", "--port", "0")
    link = re.compile(r"(http://127\.0\.0\.1:\d+)/\?token=\S+(?=\n)")
    scratch.wait_for(lambda: link.search(scratch.log(), logged), "the dashboard's link")
    [found] = link.finditer(scratch.log(), logged)
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    browser.open(found[0]).close()
    for page, path in pages.items():
        took = []
        for _go in range(_GOES):
            began = _cpu_seconds(server.pid)
            with browser.open(found[1] + path) as response:
                response.read()
            took.append(_cpu_seconds(server.pid) - began)
        figures = {"recur": median(took), "allowed": 0.05}
        yield Row(f"dashboard: {page}, CPU; {size}", "ms", figures, [Target("the allowance", 1, ["allowed"])])


def _cpu_seconds(pid: int) -> float:
    """Of all its threads, in nanoseconds' precision."""
    return time.clock_gettime(~pid << 3 | 2)  # Linux's id for a process's CPU clock


def _against_typer(scratch: Scratch, lines: list[str], size: str, limit: float) -> Iterator[Row]:
    took, floor = defaultdict(list), []
    for go in range(1, _GOES + 1):
        failed_run = go * history.FAILING_EVERY
        for line in lines:
            words = line.format(name=history.name(go), run=failed_run, new=f"new-{go}").split()
            took[line].append(Recur().timed(scratch, *words))
        floor += [floors.empty_command(scratch), floors.empty_command(scratch)]
    for line in lines:
        shown = line.partition(" --")[0].format(name="NAME", run="ID", new="NAME")
        figures = {"recur": median(took[line]), "empty Typer command": median(floor)}
        target = Target("the empty command", limit, ["empty Typer command"])
        yield Row(f"`{shown}`; {size}, a million runs", "ms", figures, [target])
