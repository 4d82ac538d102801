"""The state at a glance: runners, schedules, and whatever is wrong with either."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from recur.model.declared import Instant
from recur.model.recorded import Run, Runner, Schedule, ScheduleState
from recur.ops.engine import presence
from recur.ops.engine.presence import Standing
from recur.ops.engine.wrong_clock import CLOCK_TOLERANCE
from recur.ops.shared import find
from recur.ops.shared.wording import ending, local, relative
from recur.store import alerts, attempts, meta, runners, runs, schedules
from recur.store.database import Database
from recur.units import plural

LATE = 60
_TROUBLE_WORDS = {"provider": "stuck", "clock": "stuck"}


class Trouble(NamedTuple):
    kind: str
    schedule: str | None  # None for the state as a whole
    cause: str
    fix: str  # a command, where one will do


class RunnerRow(NamedTuple):
    runner: Runner
    standing: Standing
    running: int
    file_differs: bool


class ScheduleRow(NamedTuple):
    schedule: Schedule
    state: ScheduleState
    unfinished: Sequence[Run]
    troubles: Sequence[Trouble]
    catching_up: bool = False  # a runner is working through its missed slots, one run after another

    @property
    def word(self) -> str:
        """Its state, as people are told it."""
        if self.state != "active":
            return self.state
        if self.troubles:
            return _TROUBLE_WORDS.get(self.troubles[0].kind, self.troubles[0].kind)
        return "running" if any(run.state == "running" for run in self.unfinished) else "active"


class Overview(NamedTuple):
    now: Instant
    runners: list[RunnerRow]
    schedules: list[ScheduleRow]  # those in trouble first, then by name
    troubles: list[Trouble]  # those of the state as a whole

    @property
    def all_troubles(self) -> list[Trouble]:
        return [*self.troubles, *(trouble for row in self.schedules for trouble in row.troubles)]


def overview(db: Database, names: Sequence[str] = (), *, removed: bool = False) -> Overview:
    """Removed schedules are left out, unless they are named or asked for."""
    with db.reading():
        chosen = [find.schedule(db, name) for name in dict.fromkeys(names)]
        return overview_of(db, chosen or [one for one in schedules.every(db) if removed or not one.removed])


def overview_of(db: Database, chosen: Sequence[Schedule]) -> Overview:
    with db.reading():
        now = db.now()
        present = runner_rows(db, now)
        judge = _Judge(db, now, present, chosen)
        rows = sorted(map(judge.row, chosen), key=lambda row: not row.troubles)
        return Overview(now, present, rows, _state_troubles(db, now, present))


def runner_rows(db: Database, now: Instant) -> list[RunnerRow]:
    """The runners that are up, or silent, or that have ended and left jobs behind."""
    synced = (meta.get(db, "file") or {}).get("fingerprint")
    followers = [attempt.runner for attempt in attempts.still_open(db)]
    rows = []
    for runner in runners.by_id(db, [*followers, *(runner.id for runner in runners.unstopped(db))]):
        standing, running = presence.standing(db, runner, now), followers.count(runner.id)
        if standing != "stopped" or running:
            differs = db.shared and standing == "up" and runner.fingerprint not in (None, synced)
            rows.append(RunnerRow(runner, standing, running, differs))
    return rows


def _keepers(present: list[RunnerRow]) -> list[Runner]:
    return [row.runner for row in present if row.standing == "up" and row.runner.keeps_schedules]


def _state_troubles(db: Database, now: Instant, present: list[RunnerRow]) -> list[Trouble]:
    found = []
    if not _keepers(present):
        if any(row.standing == "up" for row in present):
            cause = "no runner is up to stay, so nothing will run after the work in hand"
        else:
            cause = "no runner is up, so nothing will run"
        found.append(Trouble("no-runner", None, cause, "recur run"))
    for runner, standing, running, _ in present:
        if standing == "silent":
            cause = (
                f"the runner on {runner.host} was last heard {relative(runner.seen, now)}, "
                f"with {plural(running, 'run')} going"
            )
            found.append(
                Trouble("silent", None, cause, f"if it is gone: recur runners --release {runner.id}")
            )
    refusal = meta.get(db, "refusal")
    if not refusal:  # a file that was refused differs too, and no reload would mend that
        for host in dict.fromkeys(row.runner.host for row in present if row.file_differs):
            cause = f"the file on {host} differs from the one last synced"
            found.append(Trouble("file-differs", None, cause, "deploy the file there, and reload its runner"))
    else:
        cause = (
            f"the last sync, {relative(refusal['time'], now)}, "
            f"was refused: {refusal['cause'].splitlines()[0]}"
        )
        found.append(Trouble("sync-refused", None, cause, "recur sync"))
    count, error = alerts.undelivered(db)
    if count:
        unset = re.search(r"the variable (\w+) is not set", error or "")
        fix = f"set {unset[1]} in the job's `env_file`, or in the unit" if unset else "recur notify-test"
        found.append(
            Trouble("alerts", None, f"{plural(count, 'alert')} could not be delivered: {error}", fix)
        )
    return found


class _Judge:
    def __init__(
        self, db: Database, now: Instant, present: list[RunnerRow], chosen: Sequence[Schedule]
    ) -> None:
        self._now = now
        self._keepers = _keepers(present)
        self._attempts = attempts.of_runs(db, (one.failed_run for one in chosen if one.failed_run))
        self._unfinished: dict[str | None, list[Run]] = {}
        few = len(chosen) <= 500
        for run in runs.unfinished_of(db, (one.name for one in chosen)) if few else runs.unfinished(db):
            self._unfinished.setdefault(run.schedule, []).append(run)

    def row(self, schedule: Schedule) -> ScheduleRow:
        state, unfinished = schedule.state, self._unfinished.get(schedule.name, ())
        if state in ("removed", "cancelled"):
            return ScheduleRow(schedule, state, unfinished, ())
        if state == "broken":
            broken = Trouble("broken", schedule.name, f"broken: {schedule.damage}", "recur sync")
            return ScheduleRow(schedule, state, unfinished, [broken])
        catching_up = (
            state == "active"
            and schedule.cursor is not None
            and schedule.cursor + schedule.jitter_offset <= self._now
            and any(run.id == schedule.awaiting for run in unfinished)
            and bool(self._keepers)
        )
        troubles = self._troubles(schedule, state, unfinished)
        return ScheduleRow(schedule, state, unfinished, troubles, catching_up)

    def _troubles(self, schedule: Schedule, state: ScheduleState, unfinished: Sequence[Run]) -> list[Trouble]:
        name, now, found = schedule.name, self._now, []

        def add(kind: str, cause: str, fix: str) -> None:
            found.append(Trouble(kind, name, cause, fix))

        if schedule.halted is not None:
            add(
                "halted",
                f"halted {relative(schedule.halted, now)}: it owes more than max_backlog runs",
                f"recur resume {name} [--skip]",
            )
        if run := schedule.failed_run:
            how = f" ({ending(tried[-1])})" if (tried := self._attempts.get(run)) and tried[-1].reason else ""
            streak = f"; {schedule.failures:,} in a row" if schedule.failures > 1 else ""
            if any(one.id == run for one in unfinished):
                add("failing", f"run {run} failed{streak}, and is requeued", f"recur logs {run} --follow")
            else:
                add("failing", f"run {run} failed{how}{streak}", f"recur logs {run}; recur requeue {run}")
        # With no runner to notice it, a deadline for a success shows only as a watch that has gone by.
        if schedule.overdue or (
            schedule.health_due is not None and schedule.health_due < now and not schedule.failures
        ):
            since = f"since {local(schedule.succeeded, schedule.zone)}" if schedule.succeeded else "yet"
            add("overdue", f"no success {since}, past expect_success_every", f"recur why {name}")
        if schedule.provider_error:
            add("provider", schedule.provider_error, "mend the provider; it is asked again within 15 minutes")
        if schedule.touched > now + CLOCK_TOLERANCE:
            add(
                "clock",
                f"a wrong clock left it in the future, at {local(schedule.touched, schedule.zone)}",
                f"recur reevaluate {name}",
            )
        if (
            self._keepers
            and state == "active"
            and schedule.cursor is not None
            and schedule.cursor < now - LATE
        ):
            due = schedule.slot_due
            if (
                due is not None
                and max(due, schedule.touched, *(one.started for one in self._keepers)) < now - LATE
            ):
                add("late", f"was due {relative(due, now)}, and no runner has taken it", "recur doctor")
        for queue in {run.queue for run in unfinished if run.state == "pending"}:
            if self._keepers and not any(one.takes(queue) for one in self._keepers):
                add("unserved", f"no runner serves its queue, {queue}", f"recur run --queue {queue}")
        return found
