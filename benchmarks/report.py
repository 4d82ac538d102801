"""Figures, their targets, and how both are shown."""

import json
import os
import platform
import re
import sqlite3
import subprocess
import tempfile
from collections.abc import Sequence
from importlib.metadata import distributions, version
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.bench import Bench

Figures = dict[str, float]
_SCALES = {"ms": 1000}  # times are measured in seconds
_PEERS = ["cronstable", "uvloop", "APScheduler", "SQLAlchemy", "dbos", "rq", "huey", "procrastinate"]


class Target(NamedTuple):
    """The figure `of` is at most `limit` times the least of those `against`, with `plus` added to that."""

    words: str
    limit: float
    against: Sequence[str]
    of: str = "recur"
    plus: str = ""

    def ratio(self, figures: Figures) -> float | None:
        """None when there is nothing to compare with, as without the peers."""
        others = [figures[name] for name in self.against if name in figures]
        return figures[self.of] / (min(others) + figures.get(self.plus, 0)) if others else None


class Row(NamedTuple):
    work: str
    unit: str
    figures: Figures
    targets: Sequence[Target] = ()
    samples: Sequence[Figures] = ()


def gather(passes: list[list[Row]]) -> list[Row]:
    """The median of each figure over the passes. Targets are judged on those."""
    rows = []
    for same in zip(*passes, strict=True):
        samples = [row.figures for row in same]
        figures = {name: median(sample[name] for sample in samples) for name in samples[0]}
        rows.append(same[0]._replace(figures=figures, samples=samples))
    return rows


def machine(bench: Bench) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    disk = subprocess.check_output(["df", "--output=fstype", tempfile.gettempdir()], text=True).split()[-1]
    versions = [f"recur {version('recur-scheduler')}"]
    for venv, shown in ((bench.peers, _PEERS), (bench.airflow, ["apache-airflow"])):
        if venv:
            found = distributions(path=list(map(str, venv.glob("lib/*/site-packages"))))
            versions += sorted(f"{one.name} {one.version}" for one in found if one.name in shown)
    versions += [f"Python {platform.python_version()}", f"SQLite {sqlite3.sqlite_version}"]
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return {
        "Machine": f"{cores}, {memory:.0f} GiB, Linux {platform.release()}, {disk}",
        "Load average before the run": f"{os.getloadavg()[0]:.1f}",
        "Versions": ", ".join(versions),
    }


def markdown(machine: dict[str, str], rows: list[Row], passes: int) -> str:
    lines = [f"- {key}: {value}" for key, value in machine.items()]
    lines += [f"- Figures: {'one pass' if passes == 1 else f'the median of {passes} passes'}", ""]
    table = [["work", "figures", "compared with", "ratio", "at most", "met"], ["---"] * 6]
    for row in rows:
        figures = "; ".join(f"{name} {_shown(value, row.unit)}" for name, value in row.figures.items())
        first, *others = [_verdict(target, row.figures) for target in row.targets] or [[""] * 4]
        table += [[row.work, figures, *first], *(["", "", *verdict] for verdict in others)]
    return "\n".join(lines + [f"| {' | '.join(cells)} |" for cells in table])


def as_json(machine: dict[str, str], rows: list[Row], failed: list[str]) -> str:
    """Every time is in seconds."""
    results = [
        row._asdict()
        | {
            "unit": "s" if row.unit in _SCALES else row.unit,
            "targets": [target._asdict() | {"ratio": target.ratio(row.figures)} for target in row.targets],
        }
        for row in rows
    ]
    return json.dumps({"machine": machine, "rows": results, "failed": failed}, indent=2) + "\n"


def _verdict(target: Target, figures: Figures) -> list[str]:
    ratio, limit = target.ratio(figures), f"{target.limit:.3g}"
    if ratio is None:
        return [target.words, "", limit, "not run"]
    return [target.words, f"{ratio:.3g}", limit, "yes" if ratio <= target.limit else "**no**"]


def _shown(value: float, unit: str) -> str:
    value *= _SCALES.get(unit, 1)
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
