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
    "timeline": "/timeline",
    "schedule": f"/schedules/{history.name(5000)}",
    "reschedule": f"/schedules/{history.name(5000)}/reschedule",
    "run": f"/runs/{_RUNS // 2}",
}


def commands(_: Bench) -> Iterator[Row]:
    with Scratch() as scratch:
        history.build(scratch, 100, _RUNS, jobs={"shared": {"command": "true"}})
        yield from _against_typer(scratch, _COMMANDS, "100 schedules", 1.5)


def dashboard(_: Bench) -> Iterator[Row]:
    """With `status` too, which is wanted at the same size."""
    with Scratch() as scratch:
        history.build(scratch, 10_000, _RUNS)
        yield from _against_typer(scratch, ["status"], "10,000 schedules", 4)
        scratch.launch(Recur().bin / "recur", "dashboard", "--port", "0")
        link = re.compile(r"(http://127\.0\.0\.1:\d+)/\?token=\S+(?=\n)")
        scratch.wait_for(lambda: link.search(scratch.log()), "the dashboard's link")
        [found] = link.finditer(scratch.log())
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        browser.open(found[0]).close()
        for page, path in _PAGES.items():
            took = []
            for _go in range(_GOES):
                began = time.perf_counter()
                with browser.open(found[1] + path) as response:
                    response.read()
                took.append(time.perf_counter() - began)
            figures = {"recur": median(took), "allowed": 0.1}
            target = Target("the allowance", 1, ["allowed"])
            yield Row(f"dashboard: {page}; 10,000 schedules, a million runs", "ms", figures, [target])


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
