"""The state as Prometheus metrics."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from recur.errors import Refused
from recur.ops.reports import gaps
from recur.ops.reports.overview import Overview, overview
from recur.ops.shared.view import View
from recur.store import alerts, measures, runs
from recur.store.database import Database

FAMILIES = {
    "recur_generated_timestamp_seconds": "When these metrics were read from the state.",
    "recur_runners_up": "Runners that are keeping the schedules.",
    "recur_runners": "Runners, by host and state.",
    "recur_trouble": "Troubles of the state as a whole, by kind.",
    "recur_alerts_undelivered": "Alerts that have failed to go out.",
    "recur_queue_runs": "Unfinished runs, by queue and state.",
    "recur_schedule_state": "1 for the state that the schedule is in.",
    "recur_schedule_trouble": "The schedule's troubles, by kind.",
    "recur_schedule_runs_total": "Runs of its slots in this series, less skipped ones and backfills.",
    "recur_schedule_consecutive_failures": "Runs that have failed since the last success.",
    "recur_schedule_gap_slots": "Slots in the kept history that no successful run stands for.",
    "recur_schedule_next_run_timestamp_seconds": "Its next slot, which is past while slots are owed.",
    "recur_schedule_last_success_timestamp_seconds": "When a run of this series last succeeded.",
    "recur_schedule_last_duration_seconds": "How long its newest succeeded or failed run took.",
    "recur_schedule_expect_success_every_seconds": "Its expect_success_every.",
}

Sample = tuple[str, dict[str, str], float | None]

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
_OPENING = "# HELP recur_"


def metrics(db: Database) -> str:
    """In the text format, version 0.0.4."""
    lines = {
        name: [f"# HELP {name} {about}", f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}"]
        for name, about in FAMILIES.items()
    }
    with db.reading():
        found = overview(db)
        for name, labels, value in (*_of_state(db, found), *_of_schedules(db, found)):
            if value is not None:
                pairs = ",".join(f'{label}="{text.translate(_ESCAPES)}"' for label, text in labels.items())
                lines[name].append(f"{name}{{{pairs}}} {value}" if pairs else f"{name} {value}")
    return "".join(f"{line}\n" for family in lines.values() for line in family)


def _of_state(db: Database, found: Overview) -> Iterator[Sample]:
    yield "recur_generated_timestamp_seconds", {}, round(found.now, 3)
    keepers = [row for row in found.runners if row.runner.keeps_schedules]
    yield "recur_runners_up", {}, sum(row.standing == "up" for row in keepers)
    for (host, state), count in Counter((row.runner.host, row.standing) for row in keepers).items():
        yield "recur_runners", {"host": host, "state": state}, count
    for kind, count in Counter(trouble.kind for trouble in found.troubles).items():
        yield "recur_trouble", {"kind": kind}, count
    yield "recur_alerts_undelivered", {}, alerts.undelivered(db)[0]
    unfinished = Counter((run.queue, run.state) for run in runs.unfinished(db))
    for queue in sorted({"default", *(queue for queue, _ in unfinished)}):
        for stage in ("pending", "running"):
            yield "recur_queue_runs", {"queue": queue, "state": stage}, unfinished[queue, stage]


def _of_schedules(db: Database, found: Overview) -> Iterator[Sample]:
    reader = View(db, found.now)
    shown = reader.remember(row.schedule for row in found.schedules)
    durations, gap_slots = measures.last_durations(db), Counter[str]()
    for gap in gaps.gaps_of(db, shown):
        gap_slots[gap.schedule] += gap.count
    for schedule, state, _, troubles, _ in sorted(found.schedules, key=lambda row: row.schedule.name):
        name = schedule.name
        whose = {"schedule": name}  # `job` is Prometheus's own label
        yield "recur_schedule_state", whose | {"state": state}, 1
        for kind, count in Counter(trouble.kind for trouble in troubles).items():
            yield "recur_schedule_trouble", whose | {"kind": kind}, count
        yield "recur_schedule_runs_total", whose, schedule.run_count
        yield "recur_schedule_consecutive_failures", whose, schedule.failures
        yield "recur_schedule_gap_slots", whose, gap_slots[name]
        yield "recur_schedule_next_run_timestamp_seconds", whose, schedule.cursor
        yield "recur_schedule_last_success_timestamp_seconds", whose, _rounded(schedule.succeeded)
        yield "recur_schedule_last_duration_seconds", whose, _rounded(durations.get(name))
        expected = reader.job_if_any(schedule.job, schedule).expect_success_every
        yield "recur_schedule_expect_success_every_seconds", whose, expected


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 3)


def write_metrics(text: str, path: str) -> None:
    """A reader sees the old file or the new one, never a part. Anyone may read it, as an exporter must."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not _holds_metrics(target):
        raise Refused(
            f"{target} exists, and is not a file of recur's metrics", "name another, such as recur.prom"
        )
    try:
        # node_exporter reads only names that end in .prom.
        descriptor, draft = tempfile.mkstemp(".tmp", ".recur-", os.path.dirname(target))
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
            os.chmod(draft, 0o644)
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
    except OSError as error:
        raise Refused(
            f"can't write {path}: {error.strerror}", "its folder must exist, and be writable by this user"
        ) from None


def _holds_metrics(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_OPENING)) in (b"", _OPENING.encode())
