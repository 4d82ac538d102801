"""Run the benchmarks, and print a Markdown table of figures and targets."""

import argparse
import signal
import sys
import time
import traceback
from pathlib import Path

from benchmarks import peers, processes, report
from benchmarks.bench import Bench
from benchmarks.cases import (
    big_commands,
    bursts,
    cluster,
    enqueue,
    growth,
    http,
    idle,
    pipelines,
    reading,
    runs,
)
from benchmarks.report import Row

CASES = {
    "shell": bursts.shell,
    "python": bursts.python,
    "preload": bursts.preload,
    "chain": runs.chain,
    "fan": runs.fan,
    "calls": runs.calls,
    "enqueue": enqueue.singly,
    "bulk": enqueue.in_bulk,
    "written": runs.written,
    "sync": idle.sync,
    "edit": big_commands.one_edit,
    "many-schedules": big_commands.schedules,
    "many-runs": big_commands.runs,
    "startup": idle.startup,
    "ticking": idle.ticking,
    "commands": reading.commands,
    "dashboard": reading.dashboard,
    "http": http.api,
    "rrule": growth.rrule,
    "downtime": growth.downtime,
    "pruning": growth.pruning,
    "requeue": growth.requeue,
    "add": growth.add,
    "sustained": growth.sustained,
    "pipelines": pipelines.growth,
    "runners": cluster.runners,
    "takeover": cluster.takeover,
}


def main() -> int:
    options = _options()
    bench = _bench(options)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too clears up
    processes.adopt_orphans()
    machine = report.machine(bench)
    rows: list[Row] = []
    failed = []
    for name in options.cases or CASES:
        began = time.monotonic()
        try:
            rows += report.gather([list(CASES[name](bench)) for _ in range(options.repeat)])
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(report.markdown(machine, rows, options.repeat))
    if failed:
        print(f"\nThese cases failed, and are left out: {', '.join(failed)}.")
    if options.json:
        options.json.write_text(report.as_json(machine, rows, failed))
    return 1 if failed else 0


def _bench(options: argparse.Namespace) -> Bench:
    if options.no_peers:
        return Bench(None, None)
    if options.peers:
        return Bench(options.peers, options.airflow)
    return Bench(
        peers.install("peers", peers.REQUIREMENTS),
        options.airflow or peers.install("airflow", peers.AIRFLOW_REQUIREMENTS),
    )


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="States are kept under TMPDIR, which should be on a real disk. A missed target is no failure.",
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; by default, all")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="give the median of N passes")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every sample to this file")
    parser.add_argument("--no-peers", action="store_true", help="only recur and the floors")
    parser.add_argument("--peers", type=Path, metavar="VENV", help="a virtualenv that already has the peers")
    parser.add_argument(
        "--airflow",
        type=Path,
        metavar="VENV",
        help="one that has Airflow, which --peers otherwise leaves out",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"there is no case named {unknown[0]!r}; choose from {', '.join(CASES)}")
    if options.repeat < 1:
        parser.error(f"--repeat {options.repeat} would measure nothing; give 1 or more")
    if options.peers and not (options.peers / "bin/cronstable").exists():
        parser.error(f"{options.peers} has no bin/cronstable; install {peers.REQUIREMENTS} there")
    if options.airflow and not (options.airflow / "bin/airflow").exists():
        parser.error(f"{options.airflow} has no bin/airflow; install {peers.AIRFLOW_REQUIREMENTS} there")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


sys.exit(main())
